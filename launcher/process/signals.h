/* Signals as data: read from a descriptor, and passed to the command exactly once. */
#ifndef PROCESS_SIGNALS_H
#define PROCESS_SIGNALS_H

#include "process/keeper.h"

#define FIRST_QUEUED_SIGNAL 32 /* those below merge while they are pending */

/* Those that may mean a crash of the launcher, up to a 0. A fault kills a process that blocks its
 * signal, so these have a handler. */
extern const int CRASH_SIGNALS[];

struct signals {
    int fd; /* readable when signals_read has work */
    sigset_t handled;
    pid_t command; /* 0 once it has ended */
    struct keeper *keeper;
    bool stop_requested; /* a stop signal has come, and no SIGCONT since */
    bool gave_terminal;
    struct {
        bool pending; /* it came again before the keeper had answered */
        pid_t sender;
    } repeats[FIRST_QUEUED_SIGNAL];
    siginfo_t caught[FIRST_QUEUED_SIGNAL]; /* by a handler, and not yet read; else si_signo is 0 */
};

/* What signals_read saw. */
struct signal_news {
    bool child;
    bool continued;
    bool resized;
    int ending; /* SIGINT, SIGTERM, SIGHUP or SIGQUIT */
};

/* From now on, these signals come through signals_read. Complains and returns false if they cannot.
 */
bool signals_block(struct signals *signals, struct keeper *keeper, const sigset_t *handled);

/* For a handler: leaves the signal to signals_read, and wakes whoever polls for that. */
void signals_defer(struct signals *signals, const siginfo_t *info);

/* Forwards what has come. Async-signal-safe. */
struct signal_news signals_read(struct signals *signals);

/* Whether the launcher should stop because the command has, so that a shell sees its job stop. */
bool signals_should_mirror(const struct signals *signals, int stop_signal, bool has_timeout);

/* Stops the launcher. Returns when it is continued. */
void signals_stop_self(struct signals *signals, int stop_signal);

/* For a command that made its own process group, as `timeout` does, and has a stopped process.
 * Without benchline it would have led the shell's foreground group and kept the terminal. Returns
 * whether it was given the terminal and continued. */
bool signals_offer_terminal(struct signals *signals);
void signals_reclaim_terminal(struct signals *signals);

#endif
