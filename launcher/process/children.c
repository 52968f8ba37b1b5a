/* Reaping, and the totals that the kernel hands over with it. */
#include "process/children.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/proc.h"

bool children_any(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void children_init(struct children *children)
{
    *children = (struct children){0};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!children_any())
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
            /* Only the stop is taken: the child may have ended since, and is due its last look. */
            pid_t pid = info.si_pid;
            info.si_pid = 0;
            waitid(P_PID, (id_t)pid, &info, WSTOPPED | WNOHANG);
            if (info.si_pid == children->command)
                children->stop_signal = info.si_status;
        } else {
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

void children_exit_as(int status)
{
    if (!WIFSIGNALED(status))
        _exit(WEXITSTATUS(status));
    int signal_number = WTERMSIG(status);
    prctl(PR_SET_DUMPABLE, 0); /* a limit of 0 would not stop a core that is piped */
    signal(signal_number, SIG_DFL);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal_number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    kill(getpid(), signal_number);
    _exit(128 + signal_number); /* process 1 of a container cannot signal itself */
}
