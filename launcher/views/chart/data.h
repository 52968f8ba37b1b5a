/* What is kept of one run for drawing, thinned so as to stay within a budget. */
#ifndef VIEWS_CHART_DATA_H
#define VIEWS_CHART_DATA_H

#include "analysis/spans.h"

/* Sizes are in KiB, CPU in thousandths of a core. */
enum series_kind {
    SERIES_RSS,
    SERIES_ANON,
    SERIES_FILE,
    SERIES_SHMEM,
    SERIES_SWAP,
    SERIES_PINNED,
    SERIES_HEAP_IN_USE,
    SERIES_HEAP_HELD,
    SERIES_CPU,
    SERIES_GPU_MEMORY,
    SERIES_GPU_OWN,
    SERIES_GPU_BUSY,
    SERIES_COPIED_PINNED,
    SERIES_COPIED_PAGEABLE,
    SERIES_KINDS,
};

/* The values of one slot of time. `last` holds until the next point. */
struct point {
    int64_t t_ns;
    int64_t low;
    int64_t high;
    int64_t last;
};

struct series {
    struct buffer points; /* struct point */
    int shift;            /* a slot is 2^shift ns wide; 0 until the series has been thinned */
    int64_t peak;
};

struct bar {
    int64_t start_ns;
    int64_t end_ns;
    int64_t bytes;
    int64_t tid;
    int64_t stack;
    const struct op *op; /* of a call */
    int lane;            /* of a phase */
    bool unfinished;
    bool failed;
    char name[66];
};

struct bars {
    struct buffer items; /* struct bar; by start after chart_thin */
    int64_t seen;
};

struct kept_line {
    int64_t t_ns;
    int64_t number; /* from 1 */
    char *text;     /* safe to show */
    size_t cost;    /* its bytes in the page */
    int priority;   /* those with the lowest are dropped first */
    bool is_error;
};

struct lines {
    struct buffer items; /* struct kept_line */
    int64_t seen;
    int64_t shortened;
    int64_t last_t_ns;
    size_t cost;
    int least_priority;
};

/* Set `share` in a zeroed struct: the chart gets that fraction of the budget, 1 for all of it. */
struct chart {
    size_t share;
    struct series series[SERIES_KINDS];
    struct bars bars[SPAN_KINDS];
    struct lines lines;
};

#define CHART_LINE_WIDTH 400

/* Times must not fall. ABSENT is passed over. */
void chart_add_value(struct chart *chart, enum series_kind kind, int64_t t_ns, int64_t value);
void chart_add_span(struct chart *chart, const struct span *span);
void chart_add_line(struct chart *chart, const struct line_event *line, int64_t t_ns,
                    bool starts_phase);

/* Fits the chart into a share that is no larger than before, and sorts its bars. */
void chart_thin(struct chart *chart, size_t share);
void chart_free(struct chart *chart);

#endif
