/* What is kept of one run for drawing, thinned so as to stay within a budget. */
#ifndef VIEWS_CHART_DATA_H
#define VIEWS_CHART_DATA_H

#include "analysis/processes.h"
#include "analysis/spans.h"
#include "views/chart/lines.h"

/* Sizes are in KiB, CPU in thousandths of a core. */
enum series_kind {
    SERIES_RSS,
    SERIES_ANON,
    SERIES_FILE,
    SERIES_SHMEM,
    SERIES_SWAP,
    SERIES_PINNED,
    SERIES_LARGEST,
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

#define CHART_VALUE_MAX ((1LL << 40) - 1) /* files can hold any number */

#define GAP (-1)

/* The values of one slot of time. `last` holds until the next point. It is GAP where the value is
 * not known, and if that is so for the whole slot, so are the other two. */
struct point {
    int64_t t_ns;
    int64_t low;
    int64_t high;
    int64_t last;
};

void point_merge(struct point *into, const struct point *later);

struct series {
    struct buffer points; /* struct point */
    int shift;            /* a slot is 2^shift ns wide; 0 until the series has been thinned */
    bool is_coarse;       /* one of many, which get fewer points */
    int64_t peak;
};

struct bar {
    int64_t start_ns;
    int64_t end_ns;
    int64_t bytes; /* of a timed function: the change in RSS */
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

struct process_curve {
    struct series series;
    int64_t pid;
    char label[PROCESS_LABEL_MAX];
    bool exited;
    bool replaced;        /* its pid is now that of another program */
    size_t place_at_peak; /* in the highest sample, from 1; or 0 */
};

/* Whose the memory was. */
struct holders {
    struct buffer curves; /* struct process_curve: the largest so far */
    bool several;         /* some sample had more than one process */
    struct bars leaders;  /* who was the largest when; `bytes` is its most, and `tid` its pid */
    struct bar leader;    /* the present one, if its `bytes` are not 0 */
};

/* Set `share` in a zeroed struct: the chart gets that fraction of the budget, 1 for all of it. */
struct chart {
    size_t share;
    struct series series[SERIES_KINDS];
    /* struct series of the microseconds so far in each function of --time, and in waits for the
     * GPU. The keys are safe to show. */
    struct map timed;
    struct holders holders;
    struct bars bars[SPAN_KINDS];
    struct kept_lines lines;
    int64_t cpu_t_ns; /* the latest reading of the CPU time */
    int64_t cpu_ns;
};

/* NULL if there are too many. The next two pass over that. */
struct series *chart_timed(struct chart *chart, const char *name);

/* Times must not fall. ABSENT is passed over. */
void chart_add_value(struct chart *chart, struct series *series, int64_t t_ns, int64_t value);

/* For a running total, which rose to this between the two times. Its points are joined by slopes.
 */
void chart_add_total(struct chart *chart, struct series *series, int64_t from_ns, int64_t to_ns,
                     int64_t total);
/* From now on the value is not known. */
void chart_add_gap(struct chart *chart, struct series *series, int64_t t_ns);
void chart_add_leader(struct chart *chart, const struct bar *leader);
void chart_add_span(struct chart *chart, const struct span *span);

/* Once its run has ended: fits all but the lines into a share that is no larger than before, and
 * sorts the bars. */
void chart_thin(struct chart *chart, size_t share);
void chart_thin_lines(struct chart *chart, size_t budget);
void chart_free(struct chart *chart);

/* The name given to --time, or NULL for any other op. */
const char *op_function(const struct op *op);

#endif
