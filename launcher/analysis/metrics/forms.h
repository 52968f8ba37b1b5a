/* The forms of line that metrics are read from. forms.c has their table. */
#ifndef ANALYSIS_METRICS_FORMS_H
#define ANALYSIS_METRICS_FORMS_H

#include "analysis/metrics/metrics.h"

/* Each returns whether the line is its harness's own, so that no other form need look at it. */
bool read_google_benchmark(struct metrics *metrics, struct text line);
bool read_go_benchmark(struct metrics *metrics, struct text line);
bool read_cargo_bench(struct metrics *metrics, struct text line);
bool read_criterion(struct metrics *metrics, struct text line);

/* Whether a harness prints this line about the machine or its own progress. */
bool is_harness_chatter(struct metrics *metrics, struct text line);

/* Keeps a line that no harness has claimed, in case the next one is its result. */
void remember_line(struct metrics *metrics, struct text line);

#endif
