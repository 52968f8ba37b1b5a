/* Run mode: the state that its set-up (run.c) and its loop (run_loop.c) share. */
#ifndef MODES_RUN_RUN_H
#define MODES_RUN_RUN_H

#include "inspect/oom.h"
#include "modes/recording.h"
#include "process/crash.h"
#include "sources/order.h"

/* While a source is busy it is read once a millisecond: each wake-up costs the writer more than its
 * write does. */
struct pause {
    int64_t window_start;
    int64_t count_at_start;
    int64_t until;
};

enum timeout_stage { TIMEOUT_AHEAD, TIMEOUT_OBSERVING, TIMEOUT_TERMINATING, TIMEOUT_KILLING };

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
    bool oom_watched; /* from the first sample on, which spares the shortest runs the cost */
    struct patterns phases;
    struct watch watch;
    struct order order;

    struct pause output_pause;
    struct pause event_pause;
    int64_t no_records_until; /* the clock, when a poll last found the event pipe empty */
    bool lane_dropped[WIRE_STREAMS];
    int64_t sizes_due;
    int64_t paused_ns;
    enum timeout_stage timeout_stage;
    int64_t timeout_due; /* INT64_MAX without a timeout */
    int ending_signal;   /* one that came after the command had ended */
    bool reaped;         /* some child ended during the last turn */
};

/* Waits for something to happen, but not past `deadline`, and deals with it. */
void run_turn(struct run *run, int64_t deadline);

/* Waits until up to three outlets are empty, at the end of the run. Returns false if a signal to
 * end cut that short, or if the run has timed out and the reader is still not reading. */
bool run_deliver(struct run *run, struct outlet *const *outlets, size_t count);

#endif
