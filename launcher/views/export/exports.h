/* The --export-* files of one invocation.
 *
 * Call exports_open, exports_begin once the work is sure to start, exports_event after the analysis
 * has seen each event, and exports_finish. */
#ifndef VIEWS_EXPORT_EXPORTS_H
#define VIEWS_EXPORT_EXPORTS_H

#include "views/export/export.h"

struct exports {
    struct export_file files[EXPORT_KINDS];
    bool any;
    bool on_stdout;
};

/* A NULL path is not wanted, and "-" is stdout. Complains and returns false if one cannot be
 * written, leaving no file behind. */
bool exports_open(struct exports *exports, char *const paths[EXPORT_KINDS]);

void exports_begin(struct exports *exports, struct export_plan plan);
/* For analysis_new. */
struct span_sink exports_span_sink(struct exports *exports);
void exports_event(struct exports *exports, const struct analysis *run, const struct event *event);

/* The runs must be finished. `comparison` may be NULL. Returns false if something was not written.
 */
bool exports_finish(struct exports *exports, struct runs runs, const struct comparison *comparison);

/* Gives up, removing the files that were made. */
void exports_discard(struct exports *exports);

#endif
