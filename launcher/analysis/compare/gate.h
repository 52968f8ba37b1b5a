/* --fail-over: whether a comparison stays within its limits. */
#ifndef ANALYSIS_COMPARE_GATE_H
#define ANALYSIS_COMPARE_GATE_H

#include "analysis/compare/compare.h"

struct limit {
    struct text metric; /* empty for wall time, peak RSS and the results of a harness */
    double share;       /* of the value before; never negative */
    bool on_fall;
};

/* Sets the comparison's `gate` and `gate_reasons`. `limits` holds struct limit. */
void gate_judge(struct comparison *comparison, const struct buffer *limits);

#endif
