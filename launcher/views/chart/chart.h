/* The data behind --export-html and --export-svg, gathered in bounded memory as the events pass. */
#ifndef VIEWS_CHART_CHART_H
#define VIEWS_CHART_CHART_H

#include "views/chart/data.h"
#include "views/export/export.h"

/* The state of both formats, for the functions below. */
struct charts {
    struct buffer items; /* struct chart, for each run */
    size_t share;
    size_t line_budget; /* of each run */
};

/* `line_budget` is the most that the format could use of one run's lines, in bytes. */
void charts_event(struct export_file *file, const struct analysis *run, const struct event *event,
                  size_t line_budget);
void charts_span(struct export_file *file, const struct span *span);
void charts_free(struct export_file *file);

#endif
