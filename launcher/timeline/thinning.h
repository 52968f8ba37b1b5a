/* Keeps the samples of a long run within a budget of bytes. It stands between the emitter and all
 * that takes events, so the analysis of a run and of its file still see the same. */
#ifndef TIMELINE_THINNING_H
#define TIMELINE_THINNING_H

#include "timeline/event.h"
#include "timeline/patterns.h"

#define THINNING_FROM (120 * SECOND)

struct thinning {
    struct sink sink;
    bool wanted;            /* not with --interval */
    bool lines_are_awaited; /* by someone who watches, so they are never held back */
    struct patterns phase_lines;

    int64_t budget_bytes; /* grows with time, and may be overdrawn */
    int64_t earned_bytes; /* since the start */
    struct event highest; /* a sample with the highest values that have been passed on */
    int64_t hwm_bytes;    /* these two are of the latest sample that was judged */
    int64_t sample_t_ns;

    struct buffer queue;  /* struct queued */
    struct buffer copies; /* pointers to what the queued events borrow */
    size_t copied_bytes;
    bool segment_has_sample;
    struct buffer scratch;
};

/* Returns where to send events, of which the run must be the first and the exit the last. The
 * struct must not move. */
struct sink thinning_init(struct thinning *thinning, struct sink sink, bool lines_are_awaited);

/* Passes on what has waited long enough. `t_ns` is the time in the run. */
void thinning_tend(struct thinning *thinning, int64_t t_ns);

void thinning_free(struct thinning *thinning);

#endif
