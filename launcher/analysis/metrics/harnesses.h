/* The output of benchmark harnesses. harnesses.c has their table. */
#ifndef ANALYSIS_METRICS_HARNESSES_H
#define ANALYSIS_METRICS_HARNESSES_H

#include "analysis/metrics/metrics.h"

/* Returns whether the line is a harness's own, so that no other form need look at it. */
bool harnesses_read(struct metrics *metrics, struct text line);
void harnesses_free(struct harness_state *state);

/* For the readers of each harness. */

#define NO_TEXT text_of("")

static inline void keep(struct buffer *buffer, struct text text)
{
    buffer->size = 0;
    buffer_put(buffer, text);
}

/* Adds a figure of the latest benchmark, or counts it as lost. It has the benchmark's name,
 * followed by `what` if that is not empty, as in "BM_Sum cpu". */
void add_figure(struct metrics *metrics, enum origin origin, struct text what,
                enum quantity_status status, const struct quantity *figure);

/* The same for a number and a unit that are given apart. The unit may be empty. */
void read_figure(struct metrics *metrics, enum origin origin, struct text what, struct text number,
                 struct text unit);

bool read_google_row(struct metrics *metrics, struct text line);
bool read_google_json(struct metrics *metrics, struct text line);

#endif
