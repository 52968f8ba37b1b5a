/* The GPU's time in kernels, by name. A zeroed map or struct is ready. */
#ifndef ANALYSIS_CALLS_KERNELS_H
#define ANALYSIS_CALLS_KERNELS_H

#include "analysis/calls/overlap.h"
#include "base/map.h"
#include "timeline/event.h"

struct kernel {
    int64_t count;
    int64_t total_ns;
    int64_t max_ns;
};

struct kernels {
    struct map by_name;  /* struct kernel */
    struct overlap busy; /* the time in which at least one ran */
};

/* Adds to a map of struct kernel. */
void kernels_add(struct map *by_name, struct text name, struct kernel more);

/* Pointers to the values of such a map, the most time first. Free the array. */
void **kernels_ranked(const struct map *by_name);

#endif
