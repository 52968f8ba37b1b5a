/* The state that the set-up of a run (run.c), its loop (loop.c) and its end (finish.c) share. -p
 * (attach.c) turns the same loop, with no command, keeper, output or event pipe. */
#ifndef MODES_RUN_RUN_H
#define MODES_RUN_RUN_H

#include "inspect/job/oom.h"
#include "modes/following.h"
#include "modes/run/timeout.h"
#include "process/crash.h"
#include "sources/output/kept_files.h"

/* While the output or the event pipe is busy, it is read once a millisecond rather than at each
 * write: waking the launcher costs the writer more than its write does. */
struct pause {
    int64_t window_start;
    int64_t count_at_start;
    int64_t until; /* the clock; 0 when the source has been read since the last pause */
};

/* Times in which someone stopped the launcher, as by SIGSTOP, and the job may have run on. A
 * process is not told that it was stopped, so a stop is a gap between two turns that ends with
 * SIGCONT. All but the total are readings of the clock. */
struct absence {
    int64_t seen_at;
    int64_t gap_from; /* the latest long gap, if it has not been counted yet */
    int64_t gap_to;
    int64_t last_from; /* the latest stop */
    int64_t last_to;
    int64_t total_ns;
};

struct run {
    const struct options *options;
    struct inheritance inheritance;
    struct recording recording;
    struct workspace workspace;
    struct relay relay;
    struct keeper keeper;
    struct signals signals;
    struct children children;
    struct gpu gpu;
    struct oom oom;

    struct watch watch;
    struct sources sources;
    struct logs logs;

    struct absence absence;
    struct pause output_pause;
    struct pause event_pause;
    struct timeout timeout;
    struct kept_files kept_files;
    int64_t sizes_due;
    int64_t paused_ns;

    bool told_to_end;          /* by a signal, at any time */
    int64_t files_given_up_at; /* the clock; 0 while their readers are waited for */
    bool readers_too_late;     /* something was given up at the timeout */
    int ending_signal;         /* one that came after the command had ended */
    bool reaped;               /* some child ended during the last turn */
};

/* Starts the timeline and its sources. `children` is NULL if the job is not the launcher's own. */
void run_begin(struct run *run, int64_t origin_ns, pid_t root, struct children *children,
               struct lifecycle_setting coverage);

/* Waits for something to happen, but not past `deadline`, and deals with it. */
void run_turn(struct run *run, int64_t deadline);

/* Starts the keeper, or another in place of one that has died. */
void run_start_keeper(struct run *run);

/* Turns the loop until the job is over, and sums up. Returns the exit status, unless it dies of the
 * command's signal. */
int run_finish(struct run *run);

/* For struct patience. */
bool run_await_room(void *run, int fd);

/* Ends the helpers and frees everything. */
void run_clean_up(struct run *run, bool keeper_stays);

#endif
