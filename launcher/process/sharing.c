/* Looks at the standard descriptors of the processes around the launcher. */
#include "process/sharing.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/proc.h"
#include "common/sys.h"

bool descriptor_leads_to(pid_t pid, int fd, struct wire_identity file)
{
    struct statx status = proc_fd_status(pid, fd);
    return status.stx_mask && sys_statx_is(&file, &status);
}

static bool writes_to(pid_t pid, struct wire_identity file)
{
    return descriptor_leads_to(pid, STDOUT_FILENO, file) ||
           descriptor_leads_to(pid, STDERR_FILENO, file);
}

static bool is_benchline(pid_t pid)
{
    struct proc_stat stat;
    return proc_read_stat(pid, &stat) && proc_is_benchline(stat.name);
}

/* The kernel lists each child under the thread that started it. The helpers of an outer benchline
 * have inherited the file, but do not write to it. */
static pid_t other_child_that_writes(pid_t parent, pid_t known_child, struct wire_identity file)
{
    pid_t found = 0;
    struct buffer children = {0};
    DIR *threads = folder_open("/proc/%d/task", parent);
    for (pid_t tid; !found && (tid = folder_next_number(threads)) >= 0;) {
        proc_read_whole(parent, path_of("task/%d/children", tid).s, &children);
        char *next = buffer_string(&children);
        for (pid_t child; !found && (child = (pid_t)strtol(next, &next, 10)) > 0;)
            if (child != known_child && writes_to(child, file) &&
                !(is_benchline(parent) && is_benchline(child)))
                found = child;
    }
    folder_close(threads);
    buffer_free(&children);
    return found;
}

pid_t sharing_sibling(struct wire_identity file)
{
    struct proc_stat stat;
    for (pid_t pid = getpid(); proc_read_stat(pid, &stat) && stat.ppid > 0; pid = stat.ppid) {
        pid_t sibling = other_child_that_writes(stat.ppid, pid, file);
        if (sibling || !writes_to(stat.ppid, file))
            return sibling;
    }
    return 0;
}

/* A shell without job control starts its background commands with these two signals ignored. */
bool sharing_with_script(struct wire_identity file)
{
    return signal_is_ignored(SIGINT) && signal_is_ignored(SIGQUIT) && writes_to(getppid(), file);
}
