/* The blocks that --heap has sampled and that are not yet freed, and readings of how much of them
 * is resident. Set `stacks` and `samples` in a zeroed struct. */
#ifndef SOURCES_WIRE_BLOCKS_H
#define SOURCES_WIRE_BLOCKS_H

#include "sources/watch/samples.h"
#include "sources/wire/heaps.h"
#include "sources/wire/stacks.h"

struct blocks {
    struct stacks *stacks;
    struct samples *samples;
    struct map by_pid; /* struct process_blocks */
    struct heaps heaps;
    size_t count;
    uint64_t dropped; /* the page's, when they were last looked at */
    pid_t confined_pid;
    bool has_changed; /* since the last reading */
    int64_t last_rss;
    int64_t highest_rss; /* of the readings */
    int64_t due_ns;      /* the next reading that is not for a new peak */
    int64_t rests_until_ns;
    bool pagemap_noted;
};

/* For WIRE_ALLOCATED, WIRE_FREED and WIRE_HEAP. */
void blocks_hear(struct blocks *blocks, const struct message *message);

/* The process is about to run another program, or does. */
void blocks_forget(struct blocks *blocks, pid_t pid);

/* For WIRE_HEAP_PEAK, while its sender waits. */
void blocks_read_peak(struct blocks *blocks, int64_t t_ns);

/* After the processes have been read. Takes a reading if one is due. */
void blocks_tick(struct blocks *blocks, int64_t t_ns);
void blocks_free(struct blocks *blocks);

#endif
