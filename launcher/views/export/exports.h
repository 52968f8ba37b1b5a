/* The --export-* files. They follow the events as those pass, so that they work for a run whose
 * timeline is not kept and for a report from a pipe.
 *
 * Call exports_open, exports_begin once the work is sure to start, exports_event after the analysis
 * has seen each event, and exports_finish. */
#ifndef VIEWS_EXPORT_EXPORTS_H
#define VIEWS_EXPORT_EXPORTS_H

#include "analysis/compare.h"
#include "base/output.h"

enum export_kind { EXPORT_JSON, EXPORT_CSV, EXPORT_TRACE, EXPORT_HTML, EXPORT_SVG, EXPORT_KINDS };

struct trace;
struct charts;

struct exports {
    struct output files[EXPORT_KINDS];
    bool on_stdout;
    struct trace *trace;
    struct charts *charts;
};

/* A NULL path is not wanted, and "-" is stdout. Complains and returns false if one cannot be
 * written, leaving no file behind. */
bool exports_open(struct exports *exports, char *const paths[EXPORT_KINDS]);
bool exports_any(const struct exports *exports);

/* What is known of the runs before they are read. */
struct export_plan {
    size_t runs;              /* at least; a file may hold several */
    int64_t earliest_unix_us; /* where the time axis starts; ABSENT to start each run at 0 */
};

void exports_begin(struct exports *exports, struct export_plan plan);
void exports_event(struct exports *exports, const struct analysis *run, const struct event *event);

/* The runs must be finished. `comparison` may be NULL. Returns false if something was not written.
 */
bool exports_finish(struct exports *exports, struct runs runs, const struct comparison *comparison);

/* Gives up, removing the files that were made. */
void exports_discard(struct exports *exports);

#endif
