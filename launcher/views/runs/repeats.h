/* The summaries of several runs, and the choice among all the summaries. */
#ifndef VIEWS_RUNS_REPEATS_H
#define VIEWS_RUNS_REPEATS_H

#include "views/runs/comparison.h"

/* The comparison, unless that is NULL; the summary of a single run; medians, if `repeats` is set
 * and the runs are alike; or else a row for each run. */
void runs_build(struct document *document, struct runs runs, bool repeats,
                const struct comparison *comparison);
void runs_write(struct buffer *out, struct runs runs, bool repeats,
                const struct comparison *comparison, const struct style *style);

#endif
