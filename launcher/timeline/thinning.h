/* Keeps the samples of a long run within a budget of bytes. It stands between the emitter and every
 * consumer of events, so a run and its saved file still give the analysis the same events. */
#ifndef TIMELINE_THINNING_H
#define TIMELINE_THINNING_H

#include "timeline/event_copy.h"
#include "timeline/patterns.h"

#define THINNING_FROM (120 * SECOND)

struct thinning {
    struct sink sink;
    bool wanted;  /* not with --interval */
    bool is_live; /* someone is watching, so lines are never delayed */
    struct patterns phase_lines;

    int64_t budget_bytes; /* grows with time, and may be overdrawn */
    int64_t earned_bytes; /* since the start */
    struct event highest; /* a sample with the highest values that have been passed on */
    int64_t hwm_bytes;    /* these two are of the latest sample that was kept or dropped */
    int64_t sample_t_ns;

    struct buffer queue; /* struct queued */
    struct pool copies;  /* of what the queued events point to */
    bool segment_has_sample;
    struct buffer scratch;
};

/* Returns where to send events, of which the run must be the first and the exit the last. The
 * struct must not move. */
struct sink thinning_init(struct thinning *thinning, struct sink sink, bool is_live);

/* Passes on what has waited long enough. `t_ns` is the time in the run. */
void thinning_tend(struct thinning *thinning, int64_t t_ns);

void thinning_free(struct thinning *thinning);

#endif
