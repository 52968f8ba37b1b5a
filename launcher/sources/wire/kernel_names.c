/* Keeps a kernel's template arguments, without their namespaces. */
#include "sources/wire/kernel_names.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "symbols/names.h"

#define NAME_BYTES_MAX 64 /* with the hash, it fits a line of the summary */
#define ANONYMOUS "(anonymous namespace)::"

/* Where the list of parameters opens. */
static const char *find_parameters(const char *full)
{
    const char *at = full + strlen(full);
    for (int depth = 0; at > full;) {
        at--;
        depth += (*at == ')') - (*at == '(');
        if (!depth)
            break;
    }
    return at;
}

/* A kernel returns void and is in no class, so the first bracket is its own. */
static void put_arguments(struct buffer *name, const char *full)
{
    const char *end = find_parameters(full);
    for (const char *at = full + strcspn(full, "<"); at < end;) {
        size_t size = 0;
        while (is_in_word(at[size]))
            size++;
        if (starts_with(at, ANONYMOUS)) {
            at += strlen(ANONYMOUS);
        } else if (starts_with(at + size, "::") && size) {
            at += size + 2;
        } else {
            size += !size;
            if (!starts_with(at, " >"))
                buffer_append(name, at, size);
            at += size;
        }
    }
}

/* libstdc++ demangles no symbol of over 1 KiB. This reads the leading names, each after its size.
 */
static void put_outline(struct buffer *name, const char *symbol)
{
    char *at = (char *)symbol + strspn(symbol, "_ZNL");
    while (isdigit((unsigned char)*at)) {
        size_t size = strtoul(at, &at, 10);
        size = strnlen(at, size);
        buffer_puts(name, name->size ? "::" : "");
        buffer_append(name, at, size);
        at += size;
    }
}

/* FNV-1a. */
static uint32_t hash_of(const char *text)
{
    uint32_t hash = 2166136261U;
    while (*text)
        hash = (hash ^ (unsigned char)*text++) * 16777619U;
    return hash;
}

void kernel_name(struct buffer *name, struct text symbol, const struct map *taken)
{
    char *plain = text_copy(symbol);
    char *full = names_demangle(plain);
    bool is_outline = !full && starts_with(plain, "_Z");
    if (full) {
        names_readable(name, symbol);
        put_arguments(name, full);
    } else if (is_outline) {
        put_outline(name, plain);
    }
    if (!name->size)
        buffer_puts(name, *plain ? plain : "(unnamed)");
    bool is_cut = is_outline || name->size > NAME_BYTES_MAX;
    if (is_cut) {
        name->size = utf8_cut(buffer_text(name), NAME_BYTES_MAX).size;
        buffer_puts(name, "…");
    }
    /* The symbol of an anonymous namespace changes from build to build; its demangled form does
     * not. */
    if (is_cut || map_find(taken, buffer_text(name)))
        buffer_printf(name, " #%06x", hash_of(full ? full : plain) & 0xffffff);
    free(full);
    free(plain);
}
