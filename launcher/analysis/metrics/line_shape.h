/* Heavy output repeats one line with other numbers. Such a line has its values where the one before
 * had, so it need not be searched, which costs several times as much. A zeroed struct is ready. */
#ifndef ANALYSIS_METRICS_LINE_SHAPE_H
#define ANALYSIS_METRICS_LINE_SHAPE_H

#include "analysis/metrics/quantity.h"
#include "base/buffer.h"

#define SHAPE_VALUES_MAX 16

struct line_shape {
    struct buffer line; /* the latest that was searched */
    bool known;
    bool in_number[128]; /* by position: digits that were found to be no part of a name */
    size_t count;
    struct shape_value {
        size_t start;
        size_t found_at; /* in the line being read */
        struct metric *metric;
        char unit[UNIT_MAX];
    } values[SHAPE_VALUES_MAX];
};

/* Before a line is searched, and for each value found in it, from left to right. A value that did
 * not simply go to one metric has NULL, and makes the shape unknown. */
void shape_start(struct line_shape *shape, struct text line);
void shape_add(struct line_shape *shape, size_t start, struct metric *metric,
               const struct quantity *quantity);

static inline void shape_forget(struct line_shape *shape)
{
    shape->known = false;
}

/* If the line has that shape, adds its values to their metrics and returns true. */
bool shape_read(struct line_shape *shape, struct text line);

#endif
