/* The launcher's signal handlers, and what it still does after a crash. */
#include "process/crash.h"

#include <poll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "process/limits.h"

#define THEN "; the command runs on, but the timeline ends here\n"

static struct {
    struct signals *signals;
    struct relay *relay;
    struct workspace *workspace;
    const struct children *children;
    int64_t cpu_allowance;
    int64_t terminate_at; /* 0 without a timeout */
    int64_t kill_at;
    int timeout_status;
    int lost_status;
    int late_status; /* to leave with if the keeper is not done in time */
    bool timed_out;
    bool told_to_end;
    bool handed_over;
    struct writer message;
    _Alignas(16) char stack[64 * KIB];
} guarded;

/* A keeper that has renewed itself is an orphan, and known only by its name. */
static bool signal_job(int number)
{
    return children_signal_all(guarded.children, guarded.signals->command, "bl-keeper", number);
}

/* Returns whether the timeout has passed and there is still a process to wait for. */
static bool tend_timeout(void)
{
    int64_t now = clock_now();
    if (!guarded.terminate_at || now < guarded.terminate_at)
        return false;
    if (!guarded.timed_out) {
        guarded.timed_out = true;
        signal_job(SIGTERM);
        return signal_job(SIGCONT);
    }
    return signal_job(now >= guarded.kill_at ? SIGKILL : 0) && now < guarded.kill_at + SECOND;
}

/* The keeper takes over when the bytes already read, and then the message, have gone out. Until
 * then this returns the descriptor to wait for, and after that -1. */
static int hand_over(void)
{
    struct relay_stream *streams = guarded.relay->streams;
    struct writer *const writers[] = {&streams[0].writer, &streams[1].writer, &guarded.message};
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        writer_send(writers[i]);
        if (writer_pending(writers[i]))
            return writers[i]->fd;
    }
    if (!guarded.handed_over)
        keeper_take_over(guarded.signals->keeper);
    guarded.handed_over = true;
    return -1;
}

static int wait_for_command(void)
{
    struct signals *signals = guarded.signals;
    int result = guarded.children->status;
    for (;;) {
        int ending = signals_read(signals).ending;
        guarded.told_to_end |= ending != 0;
        int stalled = hand_over();
        bool in_time = !signals->command && !guarded.timed_out; /* its survivors are spared */
        bool terminating = !in_time && tend_timeout();
        if (!signals->command && !terminating) {
            if (guarded.timed_out)
                return W_EXITCODE(guarded.timeout_status, 0);
            if (stalled < 0 || (guarded.told_to_end && WIFSIGNALED(result)))
                return result;
            if (ending)
                return ending;
            if (guarded.terminate_at && clock_now() >= guarded.terminate_at)
                return W_EXITCODE(guarded.timeout_status, 0);
        }
        int status;
        pid_t pid = waitpid(-1, &status, WNOHANG | WUNTRACED);
        if (pid <= 0)
            poll((struct pollfd[]){{signals->fd, POLLIN, 0}, {stalled, POLLOUT, 0}}, 2, 100);
        if (pid < 0)
            signals->command = 0;
        if (pid <= 0 || pid != signals->command)
            continue;
        if (!WIFSTOPPED(status)) {
            result = status;
            signals->command = 0;
        } else if (signals_should_mirror(signals, WSTOPSIG(status), false)) {
            signals_stop_self(signals, WSTOPSIG(status));
        }
    }
}

static void on_alarm(int number)
{
    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler): it makes only system calls */
    children_exit_as(guarded.late_status);
}

void crash_set_alarm(int64_t after_ns)
{
    int64_t us = max64(after_ns, 0) / MICROSECOND + 1;
    signal_mask(SIG_UNBLOCK, SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100000}, {us / 1000000, us % 1000000}}, NULL);
}

/* The keeper may be waiting for a reader. It goes on with that if the launcher is made to leave. */
static void await_keeper(int status)
{
    bool briefly = guarded.told_to_end && WIFSIGNALED(status);
    guarded.late_status = briefly ? status : W_EXITCODE(guarded.timeout_status, 0);
    signal_mask(SIG_UNBLOCK, SIGINT);
    signal_mask(SIG_UNBLOCK, SIGTERM);
    signal_mask(SIG_UNBLOCK, SIGHUP);
    signal_mask(SIG_UNBLOCK, SIGQUIT);
    signal(SIGALRM, SIG_IGN); /* drops one that is pending */
    signal(SIGALRM, on_alarm);
    if (briefly || guarded.terminate_at)
        crash_set_alarm(briefly ? SECOND : max64(guarded.terminate_at - clock_now(), SECOND));
    keeper_flush(guarded.signals->keeper);
}

static _Noreturn void fall_back(const char *message)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, WRITER_TIMER_SIGNAL);
    sigprocmask(SIG_SETMASK, &all, NULL);
    workspace_close(guarded.workspace);
    for (int i = 0; i < WIRE_STREAMS; i++) {
        struct relay_stream *stream = &guarded.relay->streams[i];
        fd_close(&stream->source);
        fd_close(&stream->command_end);
    }
    writer_init(&guarded.message, STDERR_FILENO);
    guarded.message.data = (struct buffer){.data = (char *)message, .size = strlen(message)};
    if (guarded.children->ended)
        guarded.signals->command = 0;
    int status = wait_for_command();
    if (guarded.handed_over)
        await_keeper(status);
    children_exit_as(status == 0 && relay_lost_output(guarded.relay)
                         ? W_EXITCODE(guarded.lost_status, 0)
                         : status);
}

/* A fault has a positive code, and abort() sends its signal from this very process. */
static void on_crash(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    if (info->si_code > 0 || info->si_pid == getpid())
        fall_back("benchline: crashed" THEN);
    signals_defer(guarded.signals, info);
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
    signal_mask(SIG_UNBLOCK, number);
}

void crash_guard(struct signals *signals, struct relay *relay, struct workspace *workspace,
                 const struct children *children, int lost_status)
{
    guarded.lost_status = lost_status;
    guarded.signals = signals;
    guarded.relay = relay;
    guarded.workspace = workspace;
    guarded.children = children;
    guarded.cpu_allowance = limits_cpu_allowance();
    sigaltstack(&(stack_t){.ss_sp = guarded.stack, .ss_size = sizeof guarded.stack}, NULL);
    for (const int *number = CRASH_SIGNALS; *number; number++)
        handle(*number, on_crash);
    handle(WRITER_TIMER_SIGNAL, on_timer);
}

void crash_keep_timeout(int64_t terminate_at, int64_t kill_at, int status)
{
    guarded.terminate_at = terminate_at;
    guarded.kill_at = kill_at;
    guarded.timeout_status = status;
}

void crash_check(void (*before)(void *context), void *context)
{
    if (guarded.children && !guarded.children->ended &&
        limits_cpu_is_spent(guarded.cpu_allowance)) {
        before(context);
        fall_back("benchline: near its own limit on CPU time (ulimit -t)" THEN);
    }
}
