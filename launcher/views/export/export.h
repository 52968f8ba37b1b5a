/* What an export format is. To add one, write a file that defines its struct export_format, and add
 * a row here.
 *
 * Exports are fed the events as they arrive, so that they work for a run whose timeline is not kept
 * and for a report from a pipe. */
#ifndef VIEWS_EXPORT_EXPORT_H
#define VIEWS_EXPORT_EXPORT_H

#include "analysis/compare/compare.h"
#include "base/output.h"

/* X(ID, the option's name after "export-", its help) */
#define EXPORT_TABLE(X)                                        \
    X(JSON, "json", "the same facts as JSON")                  \
    X(MARKDOWN, "markdown", "the summary, for a pull request") \
    X(CSV, "csv", "the samples as CSV")                        \
    X(TRACE, "trace", "a trace for Perfetto")                  \
    X(FOLDED, "folded", "the profile as folded stacks")        \
    X(HTML, "html", "an interactive chart in one file")        \
    X(SVG, "svg", "the chart as a picture")

#define EXPORT_ID(id, ...) EXPORT_##id,
enum export_kind { EXPORT_TABLE(EXPORT_ID) EXPORT_KINDS };

#define CLOCK_CAVEAT "Runs are aligned by wall clock, and hosts' clocks may differ."

/* What is known of the runs before they are read. */
struct export_plan {
    size_t runs;              /* at least; a file may hold several */
    int64_t earliest_unix_us; /* where the time axis starts; ABSENT to start each run at 0 */
    bool by_rank;             /* their files start with the ranks of one job */
    bool repeats;             /* they come from a folder, and are not ranks */
};

struct export_file {
    struct output output;
    struct export_plan plan;
    void *state; /* the format's own, zeroed at first */
};

/* Any of the functions may be NULL. */
struct export_format {
    size_t state_size;
    /* After the analysis has seen the event. A run record starts the next run. */
    void (*event)(struct export_file *file, const struct analysis *run, const struct event *event);
    void (*span)(struct export_file *file, const struct span *span);
    /* The runs are finished, and in the order in which they came. `comparison` may be NULL. */
    void (*finish)(struct export_file *file, struct runs runs, const struct comparison *comparison);
    void (*free)(struct export_file *file);
};

#define EXPORT_DECLARATION(id, ...) extern const struct export_format id##_EXPORT;
EXPORT_TABLE(EXPORT_DECLARATION)

/* Where a run starts on an axis that begins at `origin_unix_us`; 0 if either is unknown. */
static inline int64_t run_offset_ns(const struct analysis *run, int64_t origin_unix_us)
{
    int64_t us = max64(difference64(run->run.start_unix_us, origin_unix_us), 0);
    return min64(us, bounded_time(INT64_MAX) / MICROSECOND) * MICROSECOND;
}

#endif
