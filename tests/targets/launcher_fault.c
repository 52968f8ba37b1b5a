/* Preloaded into the launcher, this makes it crash in its loop once a file SEGV or ABRT appears in
 * the current folder. It removes the file first. */
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *wait, const sigset_t *mask)
{
    if (!strcmp(program_invocation_short_name, "benchline")) {
        if (unlink("SEGV") == 0)
            *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
        if (unlink("ABRT") == 0)
            abort();
    }
    __typeof__(ppoll) *next = dlsym(RTLD_NEXT, "ppoll");
    return next(fds, count, wait, mask);
}
