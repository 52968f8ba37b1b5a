/* System calls without libc's wrappers, which are cancellation points and which sanitizers and
 * other preloaded libraries intercept. They do set errno. */
#ifndef COMMON_SYS_H
#define COMMON_SYS_H

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "common/wire.h"

#ifdef BENCHLINE_SHIM
#include "common/shim_syscall.h"
#define sys_call(...) WITH_SIX_ARGUMENTS(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define WITH_SIX_ARGUMENTS(number, a, b, c, d, e, f, ...) \
    shim_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#else
#define sys_call syscall
#endif

static inline int sys_open(const char *path, int flags)
{
    return (int)sys_call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, 0);
}

static inline void sys_close(int fd)
{
    sys_call(SYS_close, fd);
}

/* Read-write memory, or NULL. The later arguments travel on the stack, so their width matters. */
static inline void *sys_map(size_t size, long flags, long fd)
{
    void *memory =
        (void *)sys_call(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE), flags, fd, 0L);
    return memory == MAP_FAILED ? NULL : memory;
}

static inline int32_t sys_getpid(void)
{
    return (int32_t)sys_call(SYS_getpid);
}

static inline int32_t sys_gettid(void)
{
    return (int32_t)sys_call(SYS_gettid);
}

static inline bool sys_fd_is_regular(int fd)
{
    struct stat status;
    return sys_call(SYS_fstat, fd, &status) == 0 && S_ISREG(status.st_mode);
}

/* Not inlined, so that its buffer is on the stack only for a moment. */
static __attribute__((noinline, unused)) bool sys_fd_is(int fd,
                                                        const struct wire_identity *identity)
{
    struct stat status;
    return sys_call(SYS_fstat, fd, &status) == 0 && status.st_ino == identity->inode &&
           status.st_dev == identity->device;
}

static inline bool sys_statx_is(const struct wire_identity *identity, const struct statx *status)
{
    return status->stx_ino == identity->inode &&
           makedev(status->stx_dev_major, status->stx_dev_minor) == identity->device;
}

/* Reads the start of a small file as a string. False if it is unreadable or empty. */
static inline bool sys_read_file(const char *path, char *text, size_t capacity)
{
    int fd = sys_open(path, O_RDONLY);
    if (fd < 0)
        return false;
    long size = sys_call(SYS_read, fd, text, capacity - 1);
    sys_close(fd);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

/* The launcher's monotonic clock, whatever the program's own may show. Each side defines it. */
int64_t sys_now(void);

/* CLOCK_REALTIME at which the monotonic clock was 0, or WIRE_UNKNOWN. A time namespace shifts only
 * the latter, so two processes can tell from this how far their clocks are apart. */
static inline int64_t sys_epoch(int64_t (*read_clock)(clockid_t))
{
    enum { TRIES = 4, UNDISTURBED_NS = 100000 };
    for (int i = 0; i < TRIES; i++) {
        int64_t before = read_clock(CLOCK_MONOTONIC);
        int64_t epoch = read_clock(CLOCK_REALTIME) - before;
        if (read_clock(CLOCK_MONOTONIC) - before < UNDISTURBED_NS)
            return epoch;
    }
    return WIRE_UNKNOWN;
}

#endif
