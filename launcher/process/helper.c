/* Starts a helper process. */
#include "process/helper.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/proc.h"

void helper_rename(const char *name)
{
    prctl(PR_SET_NAME, name);
    /* What ps shows is the memory of the arguments, which lie one after another from argv[0] on. */
    struct buffer shown = {0};
    if (proc_read_whole(getpid(), "cmdline", &shown) &&
        strcmp(shown.data, program_invocation_name) == 0) {
        memset(program_invocation_name, 0, shown.size);
        memcpy(program_invocation_name, name, min_size(strlen(name), shown.size - 1));
    }
    buffer_free(&shown);
}

pid_t helper_fork(const int *kept, size_t kept_count)
{
    pid_t pid = fork();
    if (pid == 0)
        fd_close_all_but(kept, kept_count);
    return pid;
}
