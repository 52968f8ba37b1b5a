/* Slow or stuck: a verdict from what all the job's threads did during one short window. */
#ifndef INSPECT_DIAGNOSE_VERDICT_H
#define INSPECT_DIAGNOSE_VERDICT_H

#include "base/buffer.h"
#include "timeline/event.h"

/* Times and counts are those within the window. What the kernel does not tell is ABSENT. */
struct observation {
    int64_t window_ns;
    int64_t processes;
    int64_t threads;
    int64_t stopped;  /* threads, at the end */
    int64_t runnable; /* at both ends */
    int64_t in_disk_wait;
    int64_t on_gpu;    /* in a call that waits for the GPU, at the end */
    int64_t on_gpu_ns; /* the longest of those calls so far */
    int64_t cpu_ns;
    int64_t queued_ns; /* runnable, but waiting for a CPU */
    int64_t wakeups;
    int64_t throttled_ns;
    int64_t allowed_cpus;
    int64_t major_faults;
    int64_t swap_bytes;
    int64_t memory_pressure_ns;
};

enum verdict verdict_judge(const struct observation *seen);

/* Whether it is the GPU that the job is blocked on, or spins for. */
bool verdict_is_gpu_wait(enum verdict verdict, const struct observation *seen);

/* Whether a server that uses little CPU time is at work, rather than idle. */
bool verdict_wakes_often(const struct observation *seen);

/* Appends a sentence on such a server. */
void verdict_explain_server(struct buffer *out, const struct observation *seen);

/* Appends the evidence, as sentences. */
void verdict_explain(struct buffer *out, enum verdict verdict, const struct observation *seen);

#endif
