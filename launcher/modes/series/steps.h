/* The child processes of a series, one at a time, and the signals that end it. */
#ifndef MODES_SERIES_STEPS_H
#define MODES_SERIES_STEPS_H

#include <signal.h>

#include "process/children.h"

struct steps {
    struct children children; /* `command` is the present step, and `status` how it ended */
    sigset_t awaited;
    sigset_t given_mask;
    struct sigaction given_child_action;
    int ending_signal; /* the first that came, or 0 */
    bool from_terminal;
};

/* From now on, signals to end are only noted. */
void steps_begin(struct steps *steps);

/* Starts `body` in a child that writes to `log`. Its input is the series' own stdin if it `reads`,
 * and otherwise empty. False with errno set. */
bool steps_start(struct steps *steps, bool reads, int log, int (*body)(const void *),
                 const void *argument);

/* Returns whether the step is still running after this long, and no signal to end has come. */
bool steps_wait(struct steps *steps, int64_t ns);

/* After a signal to end: gives the step time to act on it, then ends all that any step started. */
void steps_stop(struct steps *steps, int64_t kill_after_ns);

/* Gives signals their usual effect again. */
void steps_end(struct steps *steps);

#endif
