/* The signal handlers of the launcher. They need the only global that it has. */
#include "process/crash.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "process/limits.h"

#define THEN "; the command runs on, but the timeline ends here\n"
#define CRASHED "benchline: crashed" THEN

static struct {
    struct signals *signals;
    struct relay *relay;
    struct workspace *workspace;
    const struct children *children;
    volatile sig_atomic_t requested;
    int64_t cpu_allowance;
    int64_t terminate_at; /* 0 without a timeout */
    int64_t kill_at;
    int timeout_status;
    _Alignas(16) char stack[64 * KIB];
} guarded;

static int wait_for_command(void)
{
    struct signals *signals = guarded.signals;
    const struct children *children = guarded.children;
    int status = children->status;
    bool timed_out = false;
    for (bool ended = children->ended; !ended;) {
        signals_read(signals);
        if (guarded.terminate_at &&
            clock_now() >= (timed_out ? guarded.kill_at : guarded.terminate_at)) {
            kill(children->command, timed_out ? SIGKILL : SIGTERM);
            timed_out = true;
        }
        pid_t pid = waitpid(-1, &status, WNOHANG | WUNTRACED);
        if (pid == 0)
            poll(&(struct pollfd){.fd = signals->fd, .events = POLLIN}, 1, 100);
        else if (pid != children->command || !WIFSTOPPED(status))
            ended = pid < 0 || pid == children->command;
        else if (signals_should_mirror(signals, WSTOPSIG(status), false))
            signals_stop_self(signals, WSTOPSIG(status));
    }
    return timed_out ? W_EXITCODE(guarded.timeout_status, 0) : status;
}

static _Noreturn void fall_back(const char *message)
{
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
    fd_write_all(STDERR_FILENO, message, strlen(message));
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
        fall_back(CRASHED);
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
    guarded.cpu_allowance = limits_cpu_allowance();
    sigaltstack(&(stack_t){.ss_sp = guarded.stack, .ss_size = sizeof guarded.stack}, NULL);
    for (const int *number = CRASH_SIGNALS; *number; number++)
        handle(*number, on_crash);
    handle(OUTLET_TIMER_SIGNAL, on_timer);
    sigprocmask(SIG_SETMASK, &signals->handled, NULL);
}

void crash_keep_timeout(int64_t terminate_at, int64_t kill_at, int status)
{
    guarded.terminate_at = terminate_at;
    guarded.kill_at = kill_at;
    guarded.timeout_status = status;
}

void crash_check(void (*last_words)(void *context), void *context)
{
    if (guarded.requested)
        fall_back(CRASHED);
    if (!guarded.children->ended && limits_cpu_is_spent(guarded.cpu_allowance)) {
        last_words(context);
        fall_back("benchline: near its own limit on CPU time (ulimit -t)" THEN);
    }
}
