/* Splits a call's time into its own work, and waiting for the GPU or for another thread's pin. */
#ifndef ANALYSIS_CALLS_WORK_H
#define ANALYSIS_CALLS_WORK_H

#include "analysis/calls/accounts.h"

#define RECENT_PINS 64

/* What the split needs to know of earlier calls. A zeroed struct is ready. */
struct work {
    struct recent_pin {
        int64_t pid;
        int64_t tid;
        int64_t end_ns;
        int64_t work_ns;
    } pins[RECENT_PINS];
    size_t pins_seen;
};

/* For a call that has returned, or counts. An unpin must have its size already. */
void work_split(struct work *work, struct call *call);

#endif
