/* Reads saved timelines into analyses, for --report and --compare. */
#ifndef MODES_LOADING_H
#define MODES_LOADING_H

#include "options.h"
#include "timeline/window.h"
#include "views/export/exports.h"
#include "views/text/listing.h"

struct loading {
    const struct options *options;
    struct exports exports;
    struct export_plan plan;
    struct output text; /* stdout, unless it is silenced or taken by an export */
    struct listing listing;
    struct buffer runs;   /* struct analysis * */
    struct analysis *run; /* the one being read */
    struct window window;
    int64_t total_bytes;
    int64_t done_bytes;
    int64_t progress_due; /* INT64_MAX when no progress is shown */
    bool progress_shown;
};

/* Checks the files and opens the exports. Returns 0 or the exit status, having complained. With
 * `by_wall_clock`, exports put the runs on one time axis. */
int loading_start(struct loading *loading, const struct options *options, char *const *paths,
                  size_t count, bool by_wall_clock);

/* Adds the runs of one file. Complains and returns false if it cannot be read. */
bool loading_read(struct loading *loading, const char *path);

struct runs loading_runs(const struct loading *loading);

/* Writes the text and the exports unless `status` is a failure to read, and frees everything.
 * Returns the exit status. */
int loading_finish(struct loading *loading, const struct comparison *comparison, int status);

#endif
