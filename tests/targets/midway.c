/* Preloaded into benchline: the first look at a file that has grown to a MiB or more finds it at
 * 4 KiB, as it is on ext4 in the middle of a fallocate. */
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *status)
{
    static int looks;
    int result = (int)syscall(SYS_statx, folder, path, flags, mask, status);
    if (result == 0 && status->stx_size >= 1 << 20 && !looks++)
        status->stx_size = 4096;
    return result;
}
