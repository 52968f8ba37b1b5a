/* The data behind --export-html and --export-svg. It is collected as the events pass, and thinned
 * to stay within a memory budget. */
#ifndef VIEWS_CHART_DATA_H
#define VIEWS_CHART_DATA_H

#include "views/chart/lines.h"
#include "views/export/export.h"

/* Sizes are in KiB, CPU in thousandths of a core. */
enum series_kind {
    SERIES_RSS,
    SERIES_UNIQUE,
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

/* The values of one slot of time. `last` stays the value until the next point. It is GAP where the
 * value is not known, and if that is so for the whole slot, so are the other two. */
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

/* Memory by process, from the samples' lists of the largest. */
struct process_curves {
    struct buffer curves; /* struct process_curve: the largest so far */
    bool several;         /* some sample had more than one process */
    struct bars leaders;  /* when each was the largest; `bytes` is its peak, `tid` its pid */
    struct bar leader;    /* the present one, if its `bytes` are not 0 */
};

/* One run. Set `divisor` in a zeroed struct: the chart gets 1/divisor of the budget. */
struct chart {
    size_t divisor;
    struct series series[SERIES_KINDS];
    /* struct series of the microseconds so far in each function of --time, and in waits for the
     * GPU. The keys are safe to show. */
    struct map timed;
    struct process_curves processes;
    struct bars bars[SPAN_KINDS];
    struct kept_lines lines;
    int64_t cpu_t_ns; /* the latest reading of the CPU time */
    int64_t cpu_ns;
};

/* The state of both export formats. */
struct charts {
    struct buffer items; /* struct chart, for each run */
    size_t divisor;      /* for the next chart */
    size_t line_budget;  /* of each run */
};

/* collect.c */

/* `line_budget` is the most that the format could use of one run's lines, in bytes. */
void charts_event(struct export_file *file, const struct analysis *run, const struct event *event,
                  size_t line_budget);
void charts_span(struct export_file *file, const struct span *span);
void charts_free(struct export_file *file);

/* processes.c */

#define PROCESSES_FOLLOWED 8 /* in each sample; only the highest samples list more */

void chart_follow_processes(struct chart *chart, const struct analysis *run,
                            const struct event *event, int64_t t_ns);

/* For qsort of pointers to struct process_curve: those of the peak first, then the largest. */
int process_curves_by_interest(const void *first, const void *second);

/* data.c */

/* NULL if there are too many. The next two functions ignore a NULL series. */
struct series *chart_timed(struct chart *chart, const char *name);

/* Times must not decrease. ABSENT is ignored. */
void chart_add_value(struct chart *chart, struct series *series, int64_t t_ns, int64_t value);

/* For a running total that rose to `total` between the two times. It is drawn with slopes.
 */
void chart_add_total(struct chart *chart, struct series *series, int64_t from_ns, int64_t to_ns,
                     int64_t total);
/* From now on the value is not known. */
void chart_add_gap(struct chart *chart, struct series *series, int64_t t_ns);
void chart_add_leader(struct chart *chart, const struct bar *leader);
void chart_add_span(struct chart *chart, const struct span *span);

/* For a run that has ended: thins all but the lines to 1/divisor of the budget, unless the chart
 * has less already, and sorts the bars. */
void chart_thin(struct chart *chart, size_t divisor);
void chart_thin_lines(struct chart *chart, size_t budget);
void chart_free(struct chart *chart);

/* The name given to --time, or NULL for any other op. */
const char *op_function(const struct op *op);

#endif
