/* The signal handlers of the launcher. They need the only global that it has. */
#include "process/crash.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"

static struct {
    struct signals *signals;
    struct relay *relay;
    struct workspace *workspace;
    const struct children *children;
    volatile sig_atomic_t requested;
    _Alignas(16) char stack[64 * KIB];
} guarded;

static int wait_for_command(void)
{
    struct signals *signals = guarded.signals;
    const struct children *children = guarded.children;
    int status = children->status;
    for (bool ended = children->ended; !ended;) {
        signals_read(signals);
        pid_t pid = waitpid(-1, &status, WNOHANG | WUNTRACED);
        if (pid == 0)
            poll(&(struct pollfd){.fd = signals->fd, .events = POLLIN}, 1, 100);
        else if (pid != children->command || !WIFSTOPPED(status))
            ended = pid < 0 || pid == children->command;
        else if (signals_should_mirror(signals, WSTOPSIG(status), false))
            signals_stop_self(signals, WSTOPSIG(status));
    }
    return status;
}

static _Noreturn void fall_back(void)
{
    static const char MESSAGE[] =
        "benchline: crashed; the command runs on, but the timeline ends here\n";
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    workspace_close(guarded.workspace);
    for (int i = 0; i < WIRE_STREAMS; i++) {
        struct lane *lane = &guarded.relay->lanes[i];
        if (outlet_pending(&lane->outlet))
            fd_write_all(lane->outlet.fd, lane->outlet.data.data + lane->outlet.sent,
                         outlet_pending(&lane->outlet));
        fd_close(&lane->source);
        fd_close(&lane->command_end);
    }
    fd_write_all(STDERR_FILENO, MESSAGE, sizeof MESSAGE - 1);
    keeper_take_over(guarded.signals->keeper);
    int status = wait_for_command();
    keeper_flush(guarded.signals->keeper);
    children_exit_as(status);
}

static void on_crash(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    if (info->si_code > 0 || info->si_pid == getpid() || guarded.requested)
        fall_back();
    guarded.requested = 1;
    raise(SIGCHLD); /* wakes the loop */
}

/* The timer only has to interrupt a write. The same signal from anyone else is the command's. */
static void on_timer(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (info->si_code != SI_TIMER && guarded.signals->command)
        kill(guarded.signals->command, number);
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(number, &action, NULL);
}

void crash_guard(struct signals *signals, struct relay *relay, struct workspace *workspace,
                 const struct children *children)
{
    guarded.signals = signals;
    guarded.relay = relay;
    guarded.workspace = workspace;
    guarded.children = children;
    sigaltstack(&(stack_t){.ss_sp = guarded.stack, .ss_size = sizeof guarded.stack}, NULL);
    for (const int *number = CRASH_SIGNALS; *number; number++)
        handle(*number, on_crash);
    handle(OUTLET_TIMER_SIGNAL, on_timer);
    sigprocmask(SIG_SETMASK, &signals->handled, NULL);
}

void crash_check(void)
{
    if (guarded.requested)
        fall_back();
}
