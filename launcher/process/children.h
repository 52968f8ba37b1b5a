/* The launcher's children, and the one place that waits for them: the command, the orphans that
 * fall to the launcher as their subreaper, and children that are no part of the run. */
#ifndef PROCESS_CHILDREN_H
#define PROCESS_CHILDREN_H

#include <sys/types.h>

#include "base/buffer.h"

struct children {
    pid_t command;
    bool ended;
    int status;             /* the command's, as waitpid gives it */
    int stop_signal;        /* set when the command stops; the caller clears it */
    struct buffer excluded; /* pid_t: helpers, and children from before benchline's exec */

    /* Of all that were reaped, with the descendants that they reaped. */
    int64_t cpu_ns;
    int64_t system_cpu_ns;
    int64_t faults;
    int64_t major_faults;
    int64_t max_rss_bytes;

    pid_t tracer; /* an excluded child whose CPU time is part of benchline's cost */
    int64_t tracer_cpu_ns;
};

/* Becomes a subreaper and notes the children that are there already. */
void children_init(struct children *children);

void children_exclude(struct children *children, pid_t pid);
bool children_is_excluded(const struct children *children, pid_t pid);

/* Reaps all that have ended. `final_reading`, unless NULL, is called for each while it can still be
 * read. */
void children_reap(struct children *children, void (*final_reading)(void *context, pid_t pid),
                   void *context);

/* Waits for one child to end, unless it has been reaped already. */
void children_await(struct children *children, pid_t pid);

/* Signals `command`, unless that is 0, and every descendant but the excluded children, those named
 * `spared` (which may be NULL), and theirs. Returns whether any got it. Async-signal-safe. */
bool children_signal_all(const struct children *children, pid_t command, const char *spared,
                         int number);

/* Leaves with a status that waitpid gave: by the same signal, without a core, or the same code.
 * Async-signal-safe. */
_Noreturn void children_exit_as(int status);

#endif
