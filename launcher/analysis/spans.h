/* Turns the events of one run into stretches of time, for the charts and the trace. */
#ifndef ANALYSIS_SPANS_H
#define ANALYSIS_SPANS_H

#include "analysis/analysis.h"

/* Phases that are open at once each take a lane. Those that find none are counted only. */
#define PHASE_LANES 64

#define CLOCK_CAVEAT "Runs are aligned by wall clock, and hosts' clocks may differ."

enum span_kind { SPAN_CALL, SPAN_PHASE, SPAN_MARK, SPAN_KINDS };

/* Valid only during the call that passes it. 0 <= start_ns <= end_ns. */
struct span {
    enum span_kind kind;
    struct text name;
    int64_t start_ns;
    int64_t end_ns;
    int64_t pid;
    int64_t tid;
    int lane;                      /* of a phase; those of one lane never overlap */
    bool unfinished;               /* a call that never returned */
    const struct call_event *call; /* of a call */
};

struct open_phase {
    struct buffer name;
    bool open;
    bool from_line;
    int64_t order;
    int64_t start_ns;
    int64_t pid;
    int64_t tid;
    int64_t id;
};

/* Set `accept` and `context` in a zeroed struct. */
struct spans {
    void (*accept)(void *context, const struct span *span);
    void *context;
    struct map calls; /* entered and not returned */
    struct open_phase phases[PHASE_LANES];
    int64_t phases_begun;
    int64_t phases_left_out;
    int64_t now_ns;
};

/* Passes on the spans that this event ends. */
void spans_event(struct spans *spans, const struct analysis *run, const struct event *event);

/* Ends those still open at the time of the last event, and is then ready for another run. */
void spans_finish(struct spans *spans);

/* Frees without passing anything on. */
void spans_free(struct spans *spans);

/* CPU use between samples. A zeroed struct is ready. */
struct cpu_rate {
    bool started;
    int64_t t_ns;
    int64_t cpu_ns;
};

/* Thousandths of a core from *since_ns up to now, or ABSENT while that is too short to tell. */
int64_t cpu_rate_next(struct cpu_rate *rate, int64_t t_ns, int64_t cpu_ns, int64_t *since_ns);

/* Files can hold any number. Two of these can be added safely. */
static inline int64_t bounded_time(int64_t ns)
{
    return min64(max64(ns, 0), INT64_MAX / 4);
}

/* Where a run starts on an axis that begins at `origin_unix_us`; 0 if either is unknown. */
static inline int64_t run_offset_ns(const struct analysis *run, int64_t origin_unix_us)
{
    int64_t us = max64(difference64(run->run.start_unix_us, origin_unix_us), 0);
    return min64(us, INT64_MAX / 4 / MICROSECOND) * MICROSECOND;
}

#endif
