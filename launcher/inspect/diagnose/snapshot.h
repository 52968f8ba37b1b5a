/* Every thread of the tree at one moment. Two of them make an observation for a verdict. */
#ifndef INSPECT_DIAGNOSE_SNAPSHOT_H
#define INSPECT_DIAGNOSE_SNAPSHOT_H

#include "inspect/diagnose/verdict.h"
#include "inspect/job/tree.h"

struct thread_reading {
    pid_t pid;
    pid_t tid;
    char name[PROC_NAME_MAX]; /* of its process */
    char thread_name[PROC_NAME_MAX];
    pid_t own_tid; /* in its pid namespace; 0 until it is needed */
    char state;
    int64_t cpu_ns;
    int64_t queued_ns;
    int64_t wakeups;               /* times that it got a CPU */
    const char *gpu_call;          /* in words, if it is in one that waits for the GPU */
    int64_t gpu_call_since;        /* the clock */
    struct wire_caller gpu_caller; /* of that call; zeroed if it is not known */
};

/* Starts zeroed. */
struct snapshot {
    int64_t at;                /* the clock */
    struct map threads;        /* struct thread_reading, by tid */
    struct observation totals; /* since each process began */
    struct buffer file_locks;  /* for locks.h */
};

/* Replaces what the snapshot held. */
void snapshot_take(struct snapshot *snapshot, const struct tree *tree);
struct observation snapshot_compare(const struct snapshot *before, const struct snapshot *after);

/* A count that stays the same for as long as the thread sleeps. ABSENT if it is running now. */
int64_t snapshot_switches(const struct thread_reading *thread);

/* The thread that `asker` knows by this id or by this pthread_t, or NULL. */
const struct thread_reading *snapshot_find(struct snapshot *snapshot,
                                           const struct thread_reading *asker, pid_t tid);
const struct thread_reading *snapshot_find_pthread(struct snapshot *snapshot,
                                                   const struct thread_reading *asker,
                                                   uint64_t pthread);

void snapshot_free(struct snapshot *snapshot);

#endif
