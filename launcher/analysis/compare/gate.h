/* --fail-over: whether a comparison stays within its limits. */
#ifndef ANALYSIS_COMPARE_GATE_H
#define ANALYSIS_COMPARE_GATE_H

#include "analysis/compare/compare.h"

struct limit {
    struct text name; /* may have a *; empty for wall time, peak RSS and all results */
    double percent;   /* of the value before; never negative */
    bool on_fall;     /* otherwise on whichever way is worse, or else on growth */
};

/* In the order in which they are shown. */
enum outcome {
    OUTCOME_FAILED,
    OUTCOME_INCONCLUSIVE,
    OUTCOME_PASSED,
    OUTCOME_NOT_JUDGED,
    OUTCOME_COUNT
};

extern const char *const OUTCOME_NAMES[OUTCOME_COUNT];

struct judgement {
    enum outcome outcome;
    const struct row *row; /* NULL if it is about something else, which `name` then says */
    struct text name;
    double limit;       /* a percentage, below 0 for a fall; MISSING if no limit is involved */
    const char *reason; /* why the figures were not used; NULL if they were */
    size_t runs_needed; /* a side, to settle one that is inconclusive; 0 if unknown */
};

/* Fills in the comparison's `judged`, and returns whether it passed. `limits` has struct limit. */
bool gate_judge(struct comparison *comparison, const struct buffer *limits, bool series_stopped);

bool gate_has_passed(const struct comparison *comparison);

/* The name of what was judged, as a limit would name it. Not yet safe to show. */
void judgement_put_name(struct buffer *out, const struct judgement *judgement);

#endif
