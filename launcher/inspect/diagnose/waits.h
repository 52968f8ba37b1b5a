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

/* In rising order of what they say about why a job is stuck. */
enum wait_kind {
    WAIT_UNKNOWN,
    WAIT_OTHERS, /* for a child or another thread to do the work, or for a signal */
    WAIT_SLEEP,
    WAIT_FUTEX,
    WAIT_EVENTS, /* in accept, poll or the like */
    WAIT_READ,
    WAIT_STUCK, /* for what does not take long in a healthy job: a write, a lock, a disk */
};

struct wait {
    enum wait_kind kind;
    bool awake;
    bool refused;  /* its system call is hidden, so the description is rough */
    bool timed;    /* it has a time limit; known only where `for_tid` is */
    pid_t for_tid; /* the thread that must act for the wait to end, or 0 */
    uint64_t sp;   /* these two are 0 if they are not known */
    uint64_t pc;
};

/* Appends what the thread waits for, unless it is awake outside a call to the GPU. */
struct wait wait_read(struct buffer *out, struct snapshot *snapshot,
                      const struct thread_reading *thread);

struct process_waits {
    pid_t pid;
    enum wait_kind main; /* of its first thread */
    unsigned all;        /* a bit for each kind that some thread has */
};

/* Starts zeroed. */
struct waits {
    struct map kinds;     /* descriptions, as keys; threads that wait for the same share one */
    struct text telling;  /* the most informative of those, if there are any */
    struct map processes; /* struct process_waits, by pid */
    bool refused;         /* some thread's system call was hidden */
    bool missed;          /* some thread of the job was awake, if only for a timer's tick */
};

void waits_collect(struct waits *waits, struct snapshot *snapshot);

/* What would give the right to read a process, as a sentence with no full stop. */
const char *waits_permission_needed(pid_t pid);

void waits_free(struct waits *waits);

#endif
