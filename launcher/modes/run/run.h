/* Run mode: the state that its set-up (run.c), its loop (loop.c) and its end (finish.c) share. */
#ifndef MODES_RUN_RUN_H
#define MODES_RUN_RUN_H

#include "inspect/job/oom.h"
#include "modes/following.h"
#include "modes/run/absence.h"
#include "modes/run/pacing.h"
#include "modes/run/timeout.h"
#include "process/crash.h"
#include "sources/output/kept_files.h"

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
    struct pacing pacing;
    struct timeout timeout;
    struct kept_files kept_files;
    int64_t no_records_until; /* the clock, when a poll last found the event pipe empty */
    int64_t sizes_due;
    int64_t paused_ns;

    bool told_to_end;          /* by a signal, at any time */
    int64_t files_given_up_at; /* the clock; 0 while their readers are waited for */
    bool readers_too_late;     /* something was given up at the timeout */
    int ending_signal;         /* one that came after the command had ended */
    bool reaped;               /* some child ended during the last turn */
};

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
