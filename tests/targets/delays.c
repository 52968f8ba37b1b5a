/* A library that holds up its process: for 400 ms of loading, or with -DSTOP_IN_PREAD by stopping
 * it at its first pread after a file named "stop" has appeared. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef STOP_IN_PREAD
ssize_t pread(int fd, void *data, size_t size, off_t offset)
{
    if (unlink("stop") == 0)
        raise(SIGSTOP);
    return syscall(SYS_pread64, fd, data, size, offset);
}
#else
__attribute__((constructor)) static void load_slowly(void)
{
    usleep(400000);
}
#endif
