/* What became of the memory that trims released. A zeroed struct is ready. */
#ifndef ANALYSIS_CALLS_TRIMS_H
#define ANALYSIS_CALLS_TRIMS_H

#include "analysis/calls/accounts.h"
#include "analysis/memory.h"

/* Trims during which the job's CPU use fell, as it does when other threads wait for the heap. */
struct held_up {
    int64_t count;
    int64_t total_ns;
    int64_t millicores_before; /* of the last of them */
    int64_t millicores_during;
};

struct trims {
    struct map processes;  /* by pid */
    int64_t faults_before; /* the job's, at the first trim that released memory */
    int64_t millicores;    /* the job's latest */
    int64_t entered_ns;    /* these three are of the latest trim */
    int64_t millicores_before;
    int64_t millicores_during;

    int64_t last_end_ns; /* of the latest that returned, or 0 */
    int64_t released_bytes;
    int64_t cheapest_mib_ns; /* the least work for which a trim released a MiB */
    struct held_up held_up;
    /* These are estimates, and valid after trims_finish. */
    int64_t refault_bytes; /* ABSENT if the timeline cannot tell */
    int64_t refault_ns;    /* likewise */
    int64_t peak_saved_bytes;
    int64_t spared_at_exit_ns; /* what the exit saved by not having to free what stayed released */
    bool rough;                /* the memory came back in huge pages */
};

/* For an entry or call record of any op. */
void trims_call(struct trims *trims, const struct call *call, const struct memory *memory);

/* After memory_sample. */
void trims_sample(struct trims *trims, const struct sample_event *sample,
                  const struct memory *memory);
void trims_usage(struct trims *trims, const struct usage_event *usage);

/* The process has ended, or runs another program. */
void trims_release(struct trims *trims, int64_t pid);
void trims_finish(struct trims *trims, const struct run_event *run, const struct exit_event *exit);

/* Appends two sentences: what came back and at what cost, and what the peak did. */
void trims_describe(struct buffer *out, const struct trims *trims);

#endif
