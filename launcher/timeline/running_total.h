/* The part of a running total that falls between two times. */
#ifndef TIMELINE_RUNNING_TOTAL_H
#define TIMELINE_RUNNING_TOTAL_H

#include "base/core.h"

/* A running total, such as CPU time, and its values at those two times. */
struct running_total {
    int64_t t_ns; /* of the latest reading */
    int64_t value;
    int64_t at_from;
    int64_t at_to;
};

/* One that was 0 at this time. */
struct running_total total_from(int64_t t_ns);

void total_add(struct running_total *total, int64_t from_ns, int64_t to_ns, int64_t t_ns,
               int64_t value);

/* What has been added between the two times so far. */
int64_t total_within(const struct running_total *total);

#endif
