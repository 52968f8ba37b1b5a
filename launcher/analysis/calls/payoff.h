/* What pinning cost and bought, for the ranges whose copies are known. */
#ifndef ANALYSIS_CALLS_PAYOFF_H
#define ANALYSIS_CALLS_PAYOFF_H

#include "base/core.h"

struct payoff {
    int64_t bytes;
    int64_t cost_ns; /* the work of the pins and their unpins */
    int64_t cold_ns; /* the parts of that which `struct pins` has too */
    int64_t repeat_ns;
    int64_t copied_bytes;
    int64_t copies;
};

/* Each range is judged alone, since one helper function often pins them all. */
struct payoffs {
    struct payoff all;
    struct payoff unpaid; /* those that cost clearly more than they can have saved */
};

void payoffs_add(struct payoffs *payoffs, const struct payoff *range);
void payoff_join(struct payoff *payoff, const struct payoff *more);

/* The most time that these copies would have taken longer from pageable memory. */
int64_t payoff_saved_ns(const struct payoff *payoff);

#endif
