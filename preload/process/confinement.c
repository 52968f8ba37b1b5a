/* Watches for seccomp filters, and is the one way out for the shim's system calls.
 *
 * prctl and syscall are hooked, and libseccomp uses those. A new filter is run on each system call
 * that the shim makes. Most, like a container's, allow them all, and change nothing. Otherwise the
 * process is confined, and notes in the page how many filters it has.
 *
 * Filters outlive an exec. So a new program first reads that note and, if there is one, its own
 * count, using only the system calls with which the loader has just loaded it. */
#include "preload/process/confinement.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/prctl.h>

#include "common/sys.h"
#include "preload/channel.h"
#include "preload/heap.h"
#include "preload/libc.h"
#include "preload/process/seccomp.h"
#include "preload/self.h"
#include "preload/shim.h"

#define STATUS "/proc/thread-self/status"
#define MANY_FILTERS UINT32_MAX

static atomic_int confined; /* how many such filters have been installed, or are about to be */

bool confinement_applies(void)
{
    return confined;
}

/* A system call has up to six arguments, and reading more than were passed is harmless. */
#define TAKE_ARGUMENTS(array, last)              \
    long array[6];                               \
    va_list rest;                                \
    va_start(rest, last);                        \
    for (size_t i = 0; i < COUNT_OF(array); i++) \
        array[i] = va_arg(rest, long);           \
    va_end(rest)

long shim_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (!confined)
        return NEXT(syscall)(number, a, b, c, d, e, f);
    errno = EPERM;
    return -1;
}

/* Linux before 5.9 tells only whether there are any. */
static uint32_t count_filters(void)
{
    int64_t count = self_field(STATUS, "Seccomp_filters:");
    return count >= 0 ? (uint32_t)count : self_field(STATUS, "Seccomp:") ? MANY_FILTERS : 0;
}

void confinement_start(void)
{
    static atomic_bool started;
    if (started || !environ)
        return;
    started = true;
    uint32_t unsafe = 1; /* with no page to tell, any filter is */
    int fd = channel_open_page(O_RDONLY);
    if (fd >= 0) {
        sys_call(SYS_read, fd, &unsafe, sizeof unsafe);
        sys_close(fd);
    }
    if (unsafe && count_filters() >= unsafe)
        confined++;
}

struct request {
    bool confines;
    struct wire_page *page;
    int32_t pid;
    uint32_t unsafe_filters;
};

static struct request before_seccomp(bool strict, const void *filter)
{
    bool allowed = !strict && seccomp_allows_shim(filter);
    bool restricts = allowed && !seccomp_allows_extras(filter);
    if (restricts && channel_page())
        channel_page()->restricted = true;
    if (restricts || !allowed)
        heap_stop();
    if (allowed)
        return (struct request){0};
    int saved_errno = errno;
    struct request request = {true, channel_page(), sys_getpid(), count_filters()};
    request.unsafe_filters =
        request.unsafe_filters == MANY_FILTERS ? 1 : request.unsafe_filters + 1;
    confined++;
    errno = saved_errno;
    return request;
}

static long after_seccomp(struct request request, long result)
{
    if (request.confines && result < 0) {
        confined--;
    } else if (request.page) {
        uint32_t known = request.page->unsafe_filters;
        while ((!known || request.unsafe_filters < known) &&
               !atomic_compare_exchange_weak(&request.page->unsafe_filters, &known,
                                             request.unsafe_filters))
            continue;
        request.page->confined_pid = request.pid;
    }
    return result;
}

EXPORT int prctl(int option, ...)
{
    TAKE_ARGUMENTS(a, option);
    struct request request = {0};
    if (option == PR_SET_SECCOMP)
        request = before_seccomp((int)a[0] == SECCOMP_MODE_STRICT, (const void *)a[1]);
    return (int)after_seccomp(request, NEXT(prctl)(option, a[0], a[1], a[2], a[3]));
}

EXPORT long syscall(long number, ...)
{
    TAKE_ARGUMENTS(a, number);
    struct request request = {0};
    if (number == SYS_prctl && (int)a[0] == PR_SET_SECCOMP)
        request = before_seccomp((int)a[1] == SECCOMP_MODE_STRICT, (const void *)a[2]);
    else if (number == SYS_seccomp && (unsigned)a[0] <= SECCOMP_SET_MODE_FILTER)
        request = before_seccomp((int)a[0] == SECCOMP_SET_MODE_STRICT, (const void *)a[2]);
    return after_seccomp(request, NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]));
}
