/* What sleeping threads are waiting for, and where descriptors lead, in words. */
#ifndef INSPECT_DIAGNOSE_WAITS_H
#define INSPECT_DIAGNOSE_WAITS_H

#include <limits.h>

#include "inspect/diagnose/snapshot.h"

struct descriptor {
    char target[PATH_MAX]; /* as /proc names it; empty if closed or hidden */
    const char *kind;      /* "a pipe", "a file" and so on; "closed" or "hidden" */
    int64_t queued_bytes;  /* in a pipe that the process writes to */
    bool full;
    char words[PATH_MAX + 128]; /* all of this, for a person */
};

void descriptor_inspect(struct descriptor *descriptor, pid_t pid, int fd);

/* The later ones say more about why a job is stuck. */
enum wait_kind {
    WAIT_UNKNOWN,
    WAIT_OTHERS, /* for a child or another thread to do the work, or for a signal */
    WAIT_SLEEP,
    WAIT_FUTEX,
    WAIT_EVENTS, /* in accept, poll or the like */
    WAIT_READ,
    WAIT_STUCK, /* for what does not take long in a healthy job: a write, a lock, a disk */
};

struct process_waits {
    pid_t pid;
    enum wait_kind main; /* of its first thread */
    unsigned all;        /* a bit for each kind that some thread has */
};

/* Starts zeroed. */
struct waits {
    struct map kinds;     /* descriptions, as keys; threads that wait for the same share one */
    struct text telling;  /* the one of those that says most, if there are any */
    struct map processes; /* struct process_waits, by pid */
    bool refused;         /* some thread's system call was hidden, so its description is rough */
    bool missed;          /* some thread of the job was awake, if only for a timer's tick */
};

void waits_collect(struct waits *waits, const struct snapshot *snapshot);

void waits_free(struct waits *waits);

#endif
