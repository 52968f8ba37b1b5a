/* Memory by process, from the samples' lists of the largest. */
#ifndef VIEWS_CHART_HOLDERS_H
#define VIEWS_CHART_HOLDERS_H

#include "analysis/analysis.h"
#include "views/chart/data.h"

/* Of each sample. Only the highest ones list more. */
#define HOLDERS_FOLLOWED 8

/* Of the highest sample. These are drawn even if others were larger at other times. */
#define HOLDERS_OF_PEAK 3

void holders_event(struct chart *chart, const struct analysis *run, const struct event *event,
                   int64_t t_ns);

/* For qsort of pointers to struct process_curve: the one that most deserves drawing first. */
int holders_by_interest(const void *first, const void *second);

#endif
