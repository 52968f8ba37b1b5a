/* The fork and the exec. */
#include "process/spawn.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"

void spawn_save_inheritance(struct inheritance *inheritance)
{
    sigprocmask(SIG_BLOCK, NULL, &inheritance->mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->child_action);
    limits_lift(&inheritance->limits);
    for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++)
        setitimer((__itimer_which_t)which, &(struct itimerval){0}, &inheritance->timers[which]);
}

static void restore(const struct inheritance *inheritance)
{
    limits_restore(&inheritance->limits);
    sigaction(SIGCHLD, &inheritance->child_action, NULL);
    for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++)
        if (timerisset(&inheritance->timers[which].it_value))
            setitimer((__itimer_which_t)which, &inheritance->timers[which], NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
}

/* Under Yama, only an ancestor may trace a process unless it names another. */
static void wait_at_gate(int channel)
{
    pid_t tracer;
    while (read(channel, &tracer, sizeof tracer) == sizeof tracer) {
        prctl(PR_SET_PTRACER, tracer);
        fd_write_all(channel, &tracer, sizeof tracer);
    }
}

void spawn_prepare(struct spawn *spawn)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        ends[0] = ends[1] = -1;
    *spawn = (struct spawn){.launcher = getpid(), .channel = ends[0], .child_end = ends[1]};
}

/* After a vfork this runs in the launcher's memory, so it changes nothing there. It returns only
 * if the command cannot be started. */
static __attribute__((noinline)) void become_command(const struct spawn *spawn, char *const *argv,
                                                     const struct inheritance *inheritance,
                                                     const struct relay *relay, bool gated)
{
    /* benchline stands for the command: whoever sends it SIGKILL means the command. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != spawn->launcher)
        return;
    close(spawn->channel);
    if (gated)
        wait_at_gate(spawn->child_end);
    relay_connect(relay);
    restore(inheritance);
    execvp(argv[0], argv);
    int error = errno;
    fd_write_all(spawn->child_end, &error, sizeof error);
}

bool spawn_start(struct spawn *spawn, char *const *argv, const struct inheritance *inheritance,
                 const struct relay *relay, bool gated)
{
    if (spawn->channel < 0) {
        errno = EMFILE;
        return false;
    }
    /* vfork saves a tenth of the start-up. No signal has a handler yet. */
    // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t pid = gated ? fork() : vfork();
    if (pid == 0) {
        become_command(spawn, argv, inheritance, relay, gated); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(127);
    }
    spawn->pid = pid;
    int saved_errno = errno;
    fd_close(&spawn->child_end);
    if (spawn->pid < 0)
        fd_close(&spawn->channel);
    errno = saved_errno;
    return spawn->pid > 0;
}

void spawn_allow_tracer(struct spawn *spawn, pid_t tracer)
{
    if (send(spawn->channel, &tracer, sizeof tracer, MSG_NOSIGNAL) == sizeof tracer)
        recv(spawn->channel, &tracer, sizeof tracer, MSG_WAITALL);
}

int spawn_finish(struct spawn *spawn)
{
    shutdown(spawn->channel, SHUT_WR);
    int error = 0;
    while (recv(spawn->channel, &error, sizeof error, MSG_WAITALL) < 0 && errno == EINTR)
        continue;
    fd_close(&spawn->channel);
    return error;
}
