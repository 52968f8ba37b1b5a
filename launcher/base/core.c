/* Allocation, clocks and messages. */
#include "base/core.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/fd.h"
#include "base/utf8.h"

static void *checked(void *memory)
{
    static const char MESSAGE[] = "benchline: out of memory\n";
    if (!memory) {
        fd_write_all(STDERR_FILENO, MESSAGE, sizeof MESSAGE - 1);
        abort();
    }
    return memory;
}

void *allocate(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *reallocate(void *memory, size_t size)
{
    return checked(realloc(memory, size ? size : 1));
}

char *text_copy(struct text text)
{
    char *copy = allocate(text.size + 1);
    if (text.size)
        memcpy(copy, text.data, text.size);
    return copy;
}

int64_t clock_read(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? now.tv_sec * SECOND + now.tv_nsec : ABSENT;
}

int64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

int64_t clock_cpu_used(void)
{
    return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

void complain(const char *format, ...)
{
    int saved_errno = errno;
    struct buffer raw = {0};
    BUFFER_FORMAT(&raw, format);

    struct buffer line = {0};
    buffer_puts(&line, "benchline: ");
    utf8_show(&line, buffer_text(&raw));
    buffer_putc(&line, '\n');
    fd_write_all(STDERR_FILENO, line.data, line.size);
    buffer_free(&raw);
    buffer_free(&line);
    errno = saved_errno;
}
