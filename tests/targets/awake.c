/* Preloaded into benchline: makes a sleeping thread look as if it had just woken, at a moment that
 * the test picks by creating a file.
 *
 *   awake-once  The next look finds the thread awake, and removes the file.
 *   awake-late  Every look does, and the clock is an hour ahead, so that a timeout is due.
 *   late        Only the clock is ahead. */
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int is_late(void)
{
    return access("awake-late", F_OK) == 0;
}

int open(const char *path, int flags, ...)
{
    if (strstr(path, "/syscall") && (is_late() || unlink("awake-once") == 0)) {
        static const char RUNNING[] = "running\n";
        int fd = memfd_create("syscall", MFD_CLOEXEC);
        return pwrite(fd, RUNNING, strlen(RUNNING), 0) > 0 ? fd : -1;
    }
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    return openat(AT_FDCWD, path, flags, mode);
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (result == 0 && clock == CLOCK_MONOTONIC && (is_late() || access("late", F_OK) == 0))
        time->tv_sec += 3600;
    return result;
}
