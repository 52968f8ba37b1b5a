/* Spans: the calls, phases and marks of one run as intervals of time, for views that draw them. */
#ifndef ANALYSIS_SPANS_H
#define ANALYSIS_SPANS_H

#include "analysis/phases/phases.h"

/* Phases that are open at once are drawn in separate rows, or lanes. If none is free, the phase
 * is only counted. */
#define PHASE_LANES 64

enum span_kind { SPAN_CALL, SPAN_PHASE, SPAN_MARK, SPAN_KINDS };

/* Valid only during the call that passes it. 0 <= start_ns <= end_ns. */
struct span {
    enum span_kind kind;
    struct text name;
    int64_t start_ns;
    int64_t end_ns;
    int64_t pid;
    int64_t tid;
    int lane;                /* of a phase; those of one lane never overlap */
    bool unfinished;         /* a call that never returned */
    const struct call *call; /* of a call */
};

enum phase_source { SOURCE_MARK, SOURCE_LINE, SOURCE_UNNAMED };

struct open_phase {
    char name[PHASE_NAME_MAX + 1];
    size_t name_size;
    bool open;
    enum phase_source source;
    int64_t order;
    int64_t start_ns;
    int64_t pid;
    int64_t tid;
    int64_t id;
};

/* Where spans go. With none, they are not made. */
struct span_sink {
    void (*accept)(void *context, const struct span *span);
    void *context;
};

/* Set `sink` in a zeroed struct. */
struct spans {
    struct span_sink sink;
    struct open_phase phases[PHASE_LANES];
    int64_t phases_begun;
    int64_t phases_left_out;
};

/* Each passes on the spans that it ends. */
void spans_call(struct spans *spans, const struct call *call);
void spans_mark(struct spans *spans, const struct mark_event *mark, int64_t t_ns);

/* A line has ended the phase that the last matching line started. `next` may be NULL. */
void spans_line_phase(struct spans *spans, const struct phase *next, int64_t t_ns);

/* For --phase-end: attributes the time since this was last called to `ended`, or drops it if that
 * is NULL. */
void spans_name_phase(struct spans *spans, const struct phase *ended, int64_t t_ns);

/* Ends the calls that a process never returned from; or with ABSENT, those of all. */
void spans_abandon(struct spans *spans, struct accounts *accounts, int64_t pid, int64_t t_ns);

/* Ends all that are still open. */
void spans_finish(struct spans *spans, struct accounts *accounts, int64_t t_ns);

/* A file can have any number. Two results of this can be added without overflow. */
static inline int64_t bounded_time(int64_t ns)
{
    return min64(max64(ns, 0), INT64_MAX / 4);
}

#endif
