/* What sleeping threads are waiting for, and where descriptors lead, in words. */
#ifndef INSPECT_WAITS_H
#define INSPECT_WAITS_H

#include <limits.h>

#include "inspect/snapshot.h"

struct descriptor {
    char target[PATH_MAX]; /* as /proc names it; empty if closed or hidden */
    const char *kind;      /* "a pipe", "a file" and so on; "closed" or "hidden" */
    int64_t queued_bytes;  /* in a pipe that the process writes to */
    bool full;
    bool no_reader;
};

void descriptor_inspect(struct descriptor *descriptor, pid_t pid, int fd);
void descriptor_describe(struct buffer *out, const struct descriptor *descriptor);

/* Starts zeroed. */
struct waits {
    struct map kinds; /* the number of threads, as int64_t, by description */
    bool refused;     /* some thread's system call was hidden, so its description is rough */
};

void waits_collect(struct waits *waits, const struct snapshot *snapshot);

/* Appends the description of one value of `kinds`. */
void waits_describe(struct buffer *out, const int64_t *threads);
void waits_free(struct waits *waits);

#endif
