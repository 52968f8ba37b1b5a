/* The one door through which the events of a live run pass.
 *
 * Sources emit in program order; the merge makes times agree with that order, and gives each event
 * the form that it will have when read back. So the analysis of a run and of its file see the same.
 */
#ifndef TIMELINE_MERGE_H
#define TIMELINE_MERGE_H

#include "base/buffer.h"
#include "timeline/event.h"

struct merge {
    struct sink sink;
    int64_t origin_ns; /* the monotonic clock at the start of the run */
    int64_t last_t_ns;
    int64_t end_t_ns; /* no time goes past this */
};

void merge_init(struct merge *merge, struct sink sink, int64_t origin_ns);

/* A monotonic clock reading as a time in the run. */
static inline int64_t merge_time(const struct merge *merge, int64_t clock_ns)
{
    return clock_ns > merge->origin_ns ? min64(clock_ns - merge->origin_ns, merge->end_t_ns) : 0;
}

static inline int64_t merge_now(const struct merge *merge)
{
    return merge_time(merge, clock_now());
}

/* Stops the clock: what is still collected after the command has ended belongs to that moment. */
void merge_stop_clock(struct merge *merge);

/* May change the event, whose texts must not be used afterwards. */
void merge_emit(struct merge *merge, struct event *event);

void merge_note(struct merge *merge, const char *code, const char *format, ...) PRINTF_LIKE(3);

#endif
