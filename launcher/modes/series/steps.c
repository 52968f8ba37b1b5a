/* Steps stay in benchline's process group, so Ctrl-C and Ctrl-Z reach them from the terminal. The
 * series is a subreaper, so whatever a step leaves running remains its descendant and can be found.
 */
#include "modes/series/steps.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/fd.h"
#include "options.h"

#define CLEAN_UP_WITHIN (2 * SECOND)
#define LOOK_EVERY (20 * MILLISECOND)
#define KILLED_WITHIN SECOND

void steps_begin(struct steps *steps)
{
    static const int ENDING[] = {SIGINT,  SIGTERM, SIGHUP, SIGQUIT, SIGABRT,
                                 SIGSEGV, SIGBUS,  SIGFPE, SIGILL,  SIGSYS};
    *steps = (struct steps){0};
    sigemptyset(&steps->awaited);
    sigaddset(&steps->awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(ENDING); i++)
        if (!signal_is_ignored(ENDING[i])) /* as under nohup */
            sigaddset(&steps->awaited, ENDING[i]);
    sigprocmask(SIG_BLOCK, &steps->awaited, &steps->given_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &steps->given_child_action);
    children_init(&steps->children);
}

static void restore_signals(const struct steps *steps)
{
    sigaction(SIGCHLD, &steps->given_child_action, NULL);
    sigprocmask(SIG_SETMASK, &steps->given_mask, NULL);
}

static void empty_input(void)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0)
        fd_retire(STDIN_FILENO);
    fd_close(&nothing);
}

static void connect_output(int log)
{
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    close(log);
}

bool steps_start(struct steps *steps, bool reads, int log, int (*body)(const void *),
                 const void *argument)
{
    pid_t series = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (!reads)
            empty_input();
        connect_output(log);
        restore_signals(steps);
        _exit(getppid() == series ? body(argument) : STATUS_FAILED);
    }
    steps->children.command = pid;
    steps->children.ended = pid < 0;
    return pid > 0;
}

/* Waits for any signal, and reaps. Returns whether one to end came. */
static bool take_signals(struct steps *steps, int64_t ns)
{
    bool told_to_end = false;
    struct timespec wait = {ns / SECOND, ns % SECOND};
    for (siginfo_t info; sigtimedwait(&steps->awaited, &info, &wait) > 0;) {
        if (info.si_signo != SIGCHLD && !steps->ending_signal) {
            steps->ending_signal = info.si_signo;
            steps->from_terminal = info.si_code == SI_KERNEL && info.si_signo != SIGHUP;
        }
        told_to_end |= info.si_signo != SIGCHLD;
        children_reap(&steps->children, NULL, NULL);
        wait = (struct timespec){0};
    }
    return told_to_end;
}

bool steps_wait(struct steps *steps, int64_t ns)
{
    take_signals(steps, ns);
    return !steps->children.ended && !steps->ending_signal;
}

/* Returns whether there was any such process. Signal 0 only asks that. */
static bool signal_descendants(const struct steps *steps, int number)
{
    const struct children *children = &steps->children;
    return children_signal_all(children, children->ended ? 0 : children->command, NULL, number);
}

/* Each wait ends early at one more signal from the user. */
void steps_stop(struct steps *steps, int64_t kill_after_ns)
{
    if (!steps->children.ended && !steps->from_terminal)
        kill(steps->children.command, steps->ending_signal);
    int64_t deadline = clock_now() + CLEAN_UP_WITHIN;
    while (!steps->children.ended && clock_now() < deadline && !take_signals(steps, LOOK_EVERY))
        continue;
    signal_descendants(steps, SIGTERM);
    deadline = clock_now() + kill_after_ns;
    while (signal_descendants(steps, 0) && clock_now() < deadline &&
           !take_signals(steps, LOOK_EVERY))
        continue;
    deadline = clock_now() + KILLED_WITHIN;
    while (signal_descendants(steps, SIGKILL) && clock_now() < deadline)
        take_signals(steps, LOOK_EVERY);
}

void steps_end(struct steps *steps)
{
    restore_signals(steps);
    buffer_free(&steps->children.excluded);
}
