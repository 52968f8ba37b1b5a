/* The time covered by a set of intervals, with overlaps counted once. It is fastest when they come
 * in the order of their ends. Memory is bounded: past about two thousand, old ones are merged in
 * pairs, which matters only to a later interval that starts inside a merged one. A zeroed struct is
 * empty. */
#ifndef ANALYSIS_CALLS_OVERLAP_H
#define ANALYSIS_CALLS_OVERLAP_H

#include "base/buffer.h"

struct overlap {
    struct buffer spans;
    int64_t covered_ns;
};

/* `covered_ns` is less than the length for an interval that stands for many short ones. Those are
 * taken to lie in the gaps that others have left, as far as there are any. */
void overlap_add(struct overlap *overlap, int64_t start_ns, int64_t end_ns, int64_t covered_ns);
void overlap_free(struct overlap *overlap);

#endif
