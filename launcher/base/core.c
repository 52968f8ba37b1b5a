/* Allocation, clocks, signals and messages. */
#include "base/core.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/fd.h"
#include "base/utf8.h"
#include "common/sys.h"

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

int64_t text_count(struct text text, unsigned char low, unsigned char high)
{
    /* Compilers make vector instructions of a loop whose length is fixed. */
    enum { BLOCK = 128 };
    int64_t count = 0;
    size_t at = 0;
    for (; at + BLOCK <= text.size; at += BLOCK) {
        const char *block = text.data + at;
        unsigned char in_block = 0;
        for (size_t i = 0; i < BLOCK; i++)
            if ((unsigned char)(block[i] - low) <= (unsigned char)(high - low))
                in_block++;
        count += in_block;
    }
    for (; at < text.size; at++)
        count += (unsigned char)(text.data[at] - low) <= high - low;
    return count;
}

int64_t clock_read(clockid_t clock)
{
    /* Asking by version passes over a preloaded libfaketime, which is meant for the job. */
    static __typeof__(clock_gettime) *true_clock;
    if (!true_clock && !(true_clock = dlvsym(RTLD_DEFAULT, "clock_gettime", "GLIBC_2.17")))
        true_clock = clock_gettime;
    struct timespec now;
    return true_clock(clock, &now) == 0 ? now.tv_sec * SECOND + now.tv_nsec : ABSENT;
}

int64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

int64_t sys_now(void)
{
    return clock_now();
}

int64_t clock_cpu_used(void)
{
    return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

bool signal_is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void signal_mask(int how, int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    sigprocmask(how, &one, NULL);
}

static void do_nothing(int number)
{
    (void)number;
}

void signal_interrupts(int number)
{
    sigaction(number, &(struct sigaction){.sa_handler = do_nothing}, NULL);
}

static struct {
    bool on;
    struct buffer text;
} deferred;

void complaints_defer(bool on)
{
    deferred.on = on;
    if (on)
        return;
    fd_write_all(STDERR_FILENO, deferred.text.data, deferred.text.size);
    buffer_free(&deferred.text);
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
    if (deferred.on)
        buffer_put(&deferred.text, buffer_text(&line));
    else
        fd_write_all(STDERR_FILENO, line.data, line.size);
    buffer_free(&raw);
    buffer_free(&line);
    errno = saved_errno;
}
