/* Reads the kernel's clock through the vDSO, since a library such as libfaketime may stand in front
 * of libc's function, and takes off what a time namespace adds. */
#include "preload/core/clock.h"

#include <errno.h>

#include "common/sys.h"
#include "preload/core/symbols.h"

#if defined(__x86_64__)
#define VDSO_FUNCTION "__vdso_clock_gettime"
#else
#define VDSO_FUNCTION "__kernel_clock_gettime"
#endif

#define SAME_WITHIN_NS 1000000

typedef int clock_fn(clockid_t clock, struct timespec *time);

static clock_fn *_Atomic kernel_clock;
_Atomic int64_t clock_offset_ns;

/* For an emulator that has no vDSO. */
static int by_system_call(clockid_t clock, struct timespec *time)
{
    int saved_errno = errno;
    long result = sys_call(SYS_clock_gettime, clock, time);
    errno = saved_errno;
    return (int)result;
}

static inline int64_t read_clock(clockid_t clock)
{
    if (!kernel_clock) {
        clock_fn *found = (clock_fn *)symbols_in_vdso(VDSO_FUNCTION);
        kernel_clock = found ? found : by_system_call;
    }
    struct timespec now = {0};
    kernel_clock(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int64_t sys_now(void)
{
    return read_clock(CLOCK_MONOTONIC) + clock_offset_ns;
}

int64_t clock_align(const struct wire_page *page)
{
    int64_t own = sys_epoch(read_clock);
    int64_t launchers = page->epoch_ns;
    int64_t change = own - launchers - clock_offset_ns;
    if (own == WIRE_UNKNOWN || launchers == WIRE_UNKNOWN ||
        (change > -SAME_WITHIN_NS && change < SAME_WITHIN_NS))
        return 0;
    clock_offset_ns = own - launchers;
    return change;
}
