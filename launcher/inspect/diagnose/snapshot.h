/* Every thread of the tree at one moment. Two of them make an observation for a verdict. */
#ifndef INSPECT_DIAGNOSE_SNAPSHOT_H
#define INSPECT_DIAGNOSE_SNAPSHOT_H

#include "inspect/diagnose/verdict.h"
#include "inspect/job/tree.h"

struct thread_reading {
    pid_t pid;
    pid_t tid;
    char name[PROC_NAME_MAX]; /* of its process */
    char state;
    int64_t cpu_ns;
    int64_t queued_ns;
    const char *gpu_call;   /* in words, if it is in one that waits for the GPU */
    int64_t gpu_call_since; /* the clock */
};

/* Starts zeroed. */
struct snapshot {
    int64_t at;                /* the clock */
    struct map threads;        /* struct thread_reading, by tid */
    struct observation totals; /* since each process began */
};

/* Replaces what the snapshot held. */
void snapshot_take(struct snapshot *snapshot, const struct tree *tree);
struct observation snapshot_compare(const struct snapshot *before, const struct snapshot *after);
void snapshot_free(struct snapshot *snapshot);

#endif
