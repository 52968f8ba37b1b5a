/* The totals of glibc's heaps, as --heap last heard of them. A zeroed struct is ready. */
#ifndef SOURCES_WIRE_HEAPS_H
#define SOURCES_WIRE_HEAPS_H

#include "sources/watch/samples.h"
#include "sources/wire/inbox.h"

struct heaps {
    struct map by_pid; /* struct process_heap */
    uint64_t dropped;  /* the page's, when it was last looked at */
};

/* For WIRE_HEAP. */
void heaps_hear(struct heaps *heaps, struct emitter *emitter, const struct message *message);
void heaps_forget(struct heaps *heaps, pid_t pid);

/* After the processes have been read. Writes the totals that have moved. */
void heaps_emit(struct heaps *heaps, const struct samples *samples, int64_t t_ns);

#endif
