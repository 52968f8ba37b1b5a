/* A value over the whole run, coarsely and in fixed space. A zeroed struct is ready. */
#ifndef ANALYSIS_TREND_H
#define ANALYSIS_TREND_H

#include "base/core.h"

#define TREND_BUCKETS 256

struct range {
    int64_t low;
    int64_t high;
};

struct trend {
    int64_t last;
    int doublings; /* of a bucket's width, from a millisecond */
    size_t used;
    struct range buckets[TREND_BUCKETS];
};

void trend_add(struct trend *trend, int64_t value, int64_t t_ns);

/* Carries the last value, if there is one, on to the end of the run. */
void trend_finish(struct trend *trend, int64_t t_ns);

/* The lowest and highest value between two fractions of the run. Needs a value. */
struct range trend_between(const struct trend *trend, double from, double to);

#endif
