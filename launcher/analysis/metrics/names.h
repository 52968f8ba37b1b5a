/* What a metric's name and unit say about it. */
#ifndef ANALYSIS_METRICS_NAMES_H
#define ANALYSIS_METRICS_NAMES_H

#include "analysis/metrics/metrics.h"

bool name_is_id(struct text name);          /* pid, port, request_id */
bool name_is_statistic(struct text name);   /* avg, max, p99: of whatever stands in front */
bool name_is_rate(struct text name);        /* IOPS, items_per_second */
bool name_is_of_failures(struct text name); /* errors/s, of which more is not better */

/* All metrics but the mixed ones, by kind, and the most telling of a kind first. Free the array. */
const struct metric **metrics_ranked(const struct metrics *metrics, size_t *count);

#endif
