/* Reaping, and the totals that the kernel hands over with it. */
#include "process/children.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/proc.h"

#define CHAIN_AT_MOST 256

static bool has_any(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void children_init(struct children *children)
{
    *children = (struct children){0};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!has_any())
        return;
    /* As after `helper & exec benchline ...`, or with a shell's >(...). */
    DIR *all = folder_open("/proc");
    struct proc_stat stat;
    for (pid_t pid; (pid = folder_next_number(all)) >= 0;)
        if (proc_read_stat(pid, &stat) && stat.ppid == getpid())
            children_exclude(children, pid);
    folder_close(all);
}

void children_exclude(struct children *children, pid_t pid)
{
    if (pid > 0)
        buffer_append(&children->excluded, &pid, sizeof pid);
}

static pid_t *find_excluded(const struct children *children, pid_t pid)
{
    buffer_each (pid_t, excluded, &children->excluded)
        if (*excluded == pid)
            return excluded;
    return NULL;
}

bool children_is_excluded(const struct children *children, pid_t pid)
{
    return find_excluded(children, pid);
}

static int64_t nanoseconds(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
}

static void collect(struct children *children, pid_t pid)
{
    int status;
    struct rusage usage;
    pid_t result;
    while ((result = wait4(pid, &status, 0, &usage)) < 0 && errno == EINTR)
        continue;
    if (result != pid)
        return;
    int64_t cpu_ns = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
    pid_t *excluded = find_excluded(children, pid);
    if (excluded) {
        *excluded = -1;
        children->tracer_cpu_ns += pid == children->tracer ? cpu_ns : 0;
        return;
    }
    children->cpu_ns += cpu_ns;
    children->system_cpu_ns += nanoseconds(usage.ru_stime);
    children->faults += usage.ru_minflt + usage.ru_majflt;
    children->major_faults += usage.ru_majflt;
    children->max_rss_bytes = max64(children->max_rss_bytes, usage.ru_maxrss * KIB);
    if (pid == children->command && !children->ended) {
        children->ended = true;
        children->status = status;
    }
}

void children_reap(struct children *children, void (*final_reading)(void *context, pid_t pid),
                   void *context)
{
    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0 || !info.si_pid)
            return;
        bool stopped = info.si_code == CLD_STOPPED || info.si_code == CLD_TRAPPED;
        if (stopped) {
            /* Only the stop is taken: the child may have ended since, and must be read before it is
             * reaped. */
            pid_t pid = info.si_pid;
            info.si_pid = 0;
            waitid(P_PID, (id_t)pid, &info, WSTOPPED | WNOHANG);
            if (info.si_pid == children->command)
                children->stop_signal = info.si_status;
        } else {
            if (final_reading)
                final_reading(context, info.si_pid);
            collect(children, info.si_pid);
        }
    }
}

void children_await(struct children *children, pid_t pid)
{
    if (pid > 0 &&
        (children_is_excluded(children, pid) || (pid == children->command && !children->ended)))
        collect(children, pid);
}

static bool is_descendant(const struct children *children, pid_t pid, const char *spared)
{
    struct proc_stat stat;
    for (int depth = 0; depth < CHAIN_AT_MOST && proc_read_stat(pid, &stat); depth++) {
        if (stat.state == 'Z' && stat.threads <= 1)
            return false;
        if (stat.ppid == getpid())
            return !children_is_excluded(children, pid) && !(spared && !strcmp(stat.name, spared));
        pid = stat.ppid;
    }
    return false;
}

/* They are listed first, to spare those that a handler of the signal starts, and without the heap,
 * which a crash may have left in any state. */
bool children_signal_all(const struct children *children, pid_t command, const char *spared,
                         int number)
{
    static pid_t found[4096];
    static _Alignas(struct dirent64) char entries[4096];
    size_t count = 0;
    if (command)
        found[count++] = command;
    int folder = proc_usable() ? open("/proc", O_RDONLY | O_CLOEXEC) : -1;
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size && count < COUNT_OF(found);) {
            const struct dirent64 *entry = (const void *)(entries + at);
            pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
            if (pid > 0 && pid != command && is_descendant(children, pid, spared))
                found[count++] = pid;
            at += entry->d_reclen;
        }
    }
    fd_close(&folder);
    bool any = false;
    for (size_t i = 0; i < count; i++)
        any |= kill(found[i], number) == 0;
    return any;
}

void children_exit_as(int status)
{
    if (!WIFSIGNALED(status))
        _exit(WEXITSTATUS(status));
    int signal_number = WTERMSIG(status);
    prctl(PR_SET_DUMPABLE, 0); /* a limit of 0 would not stop a core that is piped */
    signal(signal_number, SIG_DFL);
    signal_mask(SIG_UNBLOCK, signal_number);
    kill(getpid(), signal_number);
    _exit(128 + signal_number); /* process 1 of a container cannot signal itself */
}
