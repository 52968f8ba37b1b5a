/* The shim runs inside other people's programs: before their main, in any thread, between fork
 * and exec, under sanitizers, on glibc and on musl. Its rules:
 *
 * - No heap, lock, thread or stdio on the event path, and no cancellation point.
 * - Only --profile installs a signal handler, only --time patches code, and only --heap takes a
 *   lock.
 * - errno and dlerror come out as the real function left them.
 * - It never kills, hangs or talks over the program. Without a launcher it only passes calls on.
 * - Its system calls go through sys_call, and are listed in seccomp.c.
 * - A hook that a signal handler may call takes only a few hundred bytes of stack.
 * - It exports its hooks and nothing else. It imports nothing that is newer than glibc 2.28, and
 *   nothing that musl lacks, or only weakly. */
#ifndef PRELOAD_CORE_SHIM_H
#define PRELOAD_CORE_SHIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
/* The other TLS models allocate on first use. */
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* Sanitizers call dlsym before their own strcmp and strlen work, so the shim brings its own. */

/* What follows `prefix` in `string`, or NULL if it does not start so. */
static inline const char *string_after(const char *string, const char *prefix)
{
    for (; *prefix; string++, prefix++)
        if (*string != *prefix)
            return NULL;
    return string;
}

static inline bool string_equal(const char *a, const char *b)
{
    const char *rest = string_after(a, b);
    return rest && !*rest;
}

static inline const char *string_base_name(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    return name;
}

/* Appends as much of `tail` as fits to the `size` bytes in `buffer`; returns the new size. */
static inline size_t string_append(char *buffer, size_t size, size_t capacity, const char *tail)
{
    while (*tail && size + 1 < capacity)
        buffer[size++] = *tail++;
    buffer[size] = '\0';
    return size;
}

#define UTF8_MAX 4

/* Writes one character, and returns its length. */
static inline size_t utf8_put(char *to, uint32_t c)
{
    c &= 0x1fffff;
    int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
    size_t size = 0;
    to[size++] = (char)((more ? 0xff80U >> more : 0) | c >> 6 * more);
    while (more--)
        to[size++] = (char)(0x80 | (c >> 6 * more & 0x3f));
    return size;
}

/* getenv on any environment. */
static inline const char *environment_get(char *const *environment, const char *name)
{
    for (; environment && *environment; environment++) {
        const char *rest = string_after(*environment, name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

#endif
