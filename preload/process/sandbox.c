/* Watches for the installation of seccomp filters.
 *
 * prctl and syscall are hooked, and libseccomp uses those. A new filter is tried on each system
 * call that the shim makes. Most filters, like a container's, allow them all and change nothing.
 * Otherwise the process is confined, and notes in the shared page how many filters it has, for the
 * programs that it starts. */
#include <errno.h>
#include <stdarg.h>
#include <sys/prctl.h>

#include "common/sys.h"
#include "preload/core/channel.h"
#include "preload/core/libc.h"
#include "preload/core/parts.h"
#include "preload/core/self.h"
#include "preload/core/shim.h"
#include "preload/process/process.h"

/* A system call has up to six arguments, and reading more than were passed is harmless. */
#define TAKE_ARGUMENTS(array, last)              \
    long array[6];                               \
    va_list rest;                                \
    va_start(rest, last);                        \
    for (size_t i = 0; i < COUNT_OF(array); i++) \
        array[i] = va_arg(rest, long);           \
    va_end(rest)

struct request {
    bool confines;
    struct wire_page *page;
    int32_t pid;
    uint32_t filters; /* with the new one */
};

static struct request before_seccomp(bool strict, const void *filter)
{
    bool allowed = !strict && seccomp_allows_shim(filter);
    bool restricts = allowed && (!seccomp_allows_extras(filter) ||
                                 (profile_stop && !seccomp_allows_sampling(filter)));
    if (restricts && channel_page())
        channel_page()->restricted = true;
    if ((restricts || !allowed) && heap_stop)
        heap_stop();
    if ((restricts || !allowed) && profile_stop)
        profile_stop("its seccomp filter forbids sampling");
    int saved_errno = errno;
    int64_t count = self_field("/proc/thread-self/status", "Seccomp_filters:");
    uint32_t if_unknown = allowed ? WIRE_MANY_FILTERS : 1;
    struct request request = {!allowed, channel_page(), channel_page() ? channel_ids().pid : 0,
                              count < 0 ? if_unknown : (uint32_t)count + 1};
    confined += request.confines;
    errno = saved_errno;
    return request;
}

static long after_seccomp(struct request request, long result)
{
    if (result < 0) {
        if (request.confines)
            confined--;
    } else if (request.page && request.confines) {
        _Atomic uint32_t *unsafe = &request.page->filters.unsafe;
        uint32_t known = *unsafe;
        while ((!known || request.filters < known) &&
               !atomic_compare_exchange_weak(unsafe, &known, request.filters))
            continue;
        request.page->confined_pid = request.pid;
    } else if (request.page) {
        _Atomic uint32_t *vetted = &request.page->filters.vetted;
        uint32_t known = *vetted;
        while (request.filters > known &&
               !atomic_compare_exchange_weak(vetted, &known, request.filters))
            continue;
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
    if (number == SYS_execve || number == SYS_execveat)
        return exec_by_syscall(number, a);
    struct request request = {0};
    if (number == SYS_prctl && (int)a[0] == PR_SET_SECCOMP)
        request = before_seccomp((int)a[1] == SECCOMP_MODE_STRICT, (const void *)a[2]);
    else if (number == SYS_seccomp && (unsigned)a[0] <= SECCOMP_SET_MODE_FILTER)
        request = before_seccomp((int)a[0] == SECCOMP_SET_MODE_STRICT, (const void *)a[2]);
    return after_seccomp(request, NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]));
}
