/* Opens the export files and feeds their writers. */
#include "views/export/exports.h"

#include <errno.h>

#include "timeline/reader.h"
#include "views/chart/chart.h"
#include "views/export/csv.h"
#include "views/export/json.h"
#include "views/export/trace.h"

static bool open_one(struct exports *exports, struct output *file, const char *path)
{
    for (const struct output *earlier = exports->files; earlier < file; earlier++) {
        if (output_is_path(earlier, path) || (exports->on_stdout && !strcmp(path, "-"))) {
            complain("two exports cannot both go to %s", path);
            return false;
        }
    }
    if (!strcmp(path, "-")) {
        output_use_stdout(file);
        exports->on_stdout = true;
    } else if (reader_peek(path, NULL)) { /* as in --export-html run.*.jsonl */
        complain("cannot export to %s: it is a timeline. Is the export's own name missing?", path);
        return false;
    } else if (!output_open(file, path, OUTPUT_REPLACE)) {
        output_complain(path);
        return false;
    }
    return true;
}

bool exports_open(struct exports *exports, char *const paths[EXPORT_KINDS])
{
    *exports = (struct exports){0};
    for (int kind = 0; kind < EXPORT_KINDS; kind++) {
        if (paths[kind] && !open_one(exports, &exports->files[kind], paths[kind])) {
            exports_discard(exports);
            return false;
        }
    }
    return true;
}

bool exports_any(const struct exports *exports)
{
    for (int kind = 0; kind < EXPORT_KINDS; kind++)
        if (exports->files[kind].path)
            return true;
    return false;
}

void exports_begin(struct exports *exports, struct export_plan plan)
{
    struct output *files = exports->files;
    for (int kind = 0; kind < EXPORT_KINDS; kind++)
        output_begin(&files[kind]);
    if (files[EXPORT_CSV].path)
        csv_begin(&files[EXPORT_CSV].buffer);
    if (files[EXPORT_TRACE].path)
        exports->trace = trace_new(&files[EXPORT_TRACE], plan);
    if (files[EXPORT_HTML].path || files[EXPORT_SVG].path)
        exports->charts = charts_new(plan);
}

void exports_event(struct exports *exports, const struct analysis *run, const struct event *event)
{
    if (exports->files[EXPORT_CSV].path) {
        csv_event(&exports->files[EXPORT_CSV].buffer, run, event);
        output_spill(&exports->files[EXPORT_CSV]);
    }
    if (exports->trace)
        trace_event(exports->trace, run, event);
    if (exports->charts)
        charts_event(exports->charts, run, event);
}

static void free_writers(struct exports *exports)
{
    if (exports->trace)
        trace_free(exports->trace);
    if (exports->charts)
        charts_free(exports->charts);
}

bool exports_finish(struct exports *exports, struct runs runs, const struct comparison *comparison)
{
    struct output *files = exports->files;
    if (files[EXPORT_JSON].path)
        json_write_runs(&files[EXPORT_JSON].buffer, runs, comparison);
    if (exports->trace)
        trace_finish(exports->trace);
    if (files[EXPORT_HTML].path)
        html_write(&files[EXPORT_HTML], exports->charts, runs, comparison);
    if (files[EXPORT_SVG].path)
        svg_write(&files[EXPORT_SVG], exports->charts, runs, comparison);
    free_writers(exports);
    bool whole = true;
    for (int kind = 0; kind < EXPORT_KINDS; kind++)
        whole &= output_close(&files[kind]);
    return whole;
}

void exports_discard(struct exports *exports)
{
    free_writers(exports);
    for (int kind = 0; kind < EXPORT_KINDS; kind++)
        output_discard(&exports->files[kind]);
}
