/* glibc's heaps, as --heap read them, summed over the processes. A zeroed struct is ready. */
#ifndef ANALYSIS_HEAP_H
#define ANALYSIS_HEAP_H

#include "analysis/trend.h"
#include "base/map.h"
#include "timeline/event.h"

struct heap_sizes {
    int64_t in_use_bytes;
    int64_t held_bytes;
    bool is_stale;
};

struct heap {
    struct map by_pid;     /* struct heap_sizes */
    struct heap_sizes now; /* of the processes that are alive */
    int64_t peak_in_use_bytes;
    int64_t stale;       /* processes whose reading is out of date, which makes `now` unknown */
    bool last_is_stale;  /* as of the last record */
    struct trend in_use; /* as of each reading; unused if there was none */
    struct trend held;
};

void heap_reading(struct heap *heap, const struct heap_event *reading, int64_t t_ns);

/* The process has ended, or runs another program. */
void heap_release(struct heap *heap, int64_t pid);
void heap_finish(struct heap *heap, int64_t t_ns);

#endif
