/* Forwarding, mirrored stops, and the terminal's foreground group.
 *
 * The launcher shares the command's process group, so a signal for the group reaches both, and
 * passing it on would deliver it twice. The kernel does not say how a signal was addressed. The
 * keeper, a third process in the group, does: if it has the signal too, it was for the group.
 *
 * A shell sees only the launcher, so when the command stops the launcher stops itself with the same
 * signal. A command that makes its own group is handed the terminal, as it would have had it. */
#include "process/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/fd.h"

const int CRASH_SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGSYS, 0};

bool signals_block(struct signals *signals, struct keeper *keeper, const sigset_t *handled)
{
    *signals = (struct signals){.keeper = keeper, .handled = *handled};
    sigprocmask(SIG_BLOCK, handled, NULL);
    sigdelset(&signals->handled, WRITER_TIMER_SIGNAL);
    signals->fd = signalfd(-1, &signals->handled, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals->fd < 0)
        complain("cannot wait for signals: %s", strerror(errno));
    return signals->fd >= 0;
}

static bool is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* A terminal sends these to its whole foreground group. */
static bool is_from_terminal(const siginfo_t *info)
{
    int number = info->si_signo;
    return info->si_code == SI_KERNEL &&
           (number == SIGINT || number == SIGQUIT || number == SIGWINCH || is_stop(number));
}

/* A broken pipe or a limit that the launcher itself ran into, or the keeper's wake-up call. */
static bool concerns_only_launcher(const struct signals *signals, const siginfo_t *info)
{
    if (info->si_code == SI_KERNEL)
        return info->si_signo == SIGXCPU;
    return info->si_code == SI_USER && info->si_pid &&
           (info->si_pid == getpid() || info->si_pid == signals->keeper->pid);
}

/* A signal for the group has missed a command that left it. Without benchline, the group that the
 * command made might have been this very one, or the sender might have named the command too. */
static void forward_outside_group(pid_t command, const siginfo_t *info)
{
    bool leads = getpgrp() == getpid();
    if (getpgid(command) == getpgrp())
        return;
    if (leads && getpgid(command) == command)
        kill(-command, info->si_signo);
    else if (leads || !is_from_terminal(info))
        kill(command, info->si_signo);
}

/* The keeper also gets what is sent to the group. Two sendings in quick succession can be one for
 * the keeper and two for the launcher, so a sender's prompt repeat is taken to go the same way. */
static bool was_for_group(struct signals *signals, const siginfo_t *info)
{
    int number = info->si_signo;
    bool to_group =
        keeper_also_got(signals->keeper, number) == KEEPER_YES || is_from_terminal(info);
    if (number >= FIRST_QUEUED_SIGNAL)
        return to_group;
    to_group |= signals->repeats[number].pending && signals->repeats[number].sender == info->si_pid;
    sigset_t pending;
    sigpending(&pending);
    signals->repeats[number].pending =
        to_group && (sigismember(&pending, number) || signals->caught[number].si_signo);
    signals->repeats[number].sender = info->si_pid;
    return to_group;
}

static void forward(struct signals *signals, const siginfo_t *info)
{
    int number = info->si_signo;
    pid_t command = signals->command;
    bool to_group = was_for_group(signals, info);
    if (!command)
        return;
    if (info->si_code <= 0 && info->si_pid == command) {
        /* A parent that starts a server with SIGUSR1 ignored is asking to be told when it is ready.
         */
        if (!to_group && number == SIGUSR1 && signal_is_ignored(number))
            kill(getppid(), number);
    } else if (to_group) {
        forward_outside_group(command, info);
    } else if (info->si_code == SI_QUEUE) {
        sigqueue(command, number, info->si_value);
    } else {
        kill(command, number);
    }
}

void signals_defer(struct signals *signals, const siginfo_t *info)
{
    signals->caught[info->si_signo] = *info;
    kill(getpid(), SIGCHLD);
}

static bool take_next(struct signals *signals, siginfo_t *info)
{
    if (sigtimedwait(&signals->handled, info, &(struct timespec){0}) > 0)
        return true;
    for (const int *number = CRASH_SIGNALS; *number; number++) {
        if (signals->caught[*number].si_signo) {
            *info = signals->caught[*number];
            signals->caught[*number].si_signo = 0;
            return true;
        }
    }
    return false;
}

struct signal_news signals_read(struct signals *signals)
{
    struct signal_news news = {0};
    siginfo_t info;
    while (take_next(signals, &info)) {
        int number = info.si_signo;
        news.child |= number == SIGCHLD;
        if (number == SIGCHLD || concerns_only_launcher(signals, &info))
            continue;
        news.continued |= number == SIGCONT;
        news.resized |= number == SIGWINCH;
        if ((number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) &&
            !signal_is_ignored(number)) /* as under nohup */
            news.ending = number;
        if (is_stop(number) || number == SIGCONT)
            signals->stop_requested = is_stop(number);
        forward(signals, &info);
    }
    return news;
}

static bool in_foreground(pid_t group)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    bool found = terminal >= 0 && tcgetpgrp(terminal) == group;
    fd_close(&terminal);
    return found;
}

static void set_foreground(pid_t group)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (terminal >= 0)
        tcsetpgrp(terminal, group);
    fd_close(&terminal);
}

bool signals_should_mirror(const struct signals *signals, int stop_signal, bool has_timeout)
{
    /* A plain SIGSTOP with no shell waiting is something to record, not to join. */
    return is_stop(stop_signal) || signals->stop_requested ||
           (!has_timeout && (in_foreground(getpgrp()) || in_foreground(signals->command)));
}

void signals_stop_self(struct signals *signals, int stop_signal)
{
    signals->gave_terminal = false; /* the shell takes it, and fg gives it to this group */
    keeper_watch_stop(signals->keeper, signals->command != 0);
    signal(stop_signal, SIG_DFL);
    kill(getpid(), stop_signal);
    signal_mask(SIG_UNBLOCK, stop_signal);
    signal_mask(SIG_BLOCK, stop_signal);
    keeper_watch_stop(signals->keeper, false);
    signals->stop_requested = false;
}

bool signals_offer_terminal(struct signals *signals)
{
    pid_t command = signals->command;
    if (signals->gave_terminal || signals->stop_requested || !command || getpgrp() != getpid() ||
        getpgid(command) != command || getsid(command) != getsid(0) || !in_foreground(getpgrp()))
        return false;
    set_foreground(command);
    signals->gave_terminal = true;
    kill(-command, SIGCONT);
    return true;
}

void signals_reclaim_terminal(struct signals *signals)
{
    if (signals->gave_terminal)
        set_foreground(getpgrp());
    signals->gave_terminal = false;
}
