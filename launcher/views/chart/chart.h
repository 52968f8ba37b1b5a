/* The data behind --export-html and --export-svg, gathered in bounded memory as the events pass. */
#ifndef VIEWS_CHART_CHART_H
#define VIEWS_CHART_CHART_H

#include "views/export/exports.h"

struct charts *charts_new(struct export_plan plan);

/* A run record starts the next run. */
void charts_event(struct charts *charts, const struct analysis *run, const struct event *event);
void charts_free(struct charts *charts);

/* `runs` are the finished runs, in the order in which their events came. */
void html_write(struct output *output, struct charts *charts, struct runs runs,
                const struct comparison *comparison);
void svg_write(struct output *output, struct charts *charts, struct runs runs,
               const struct comparison *comparison);

#endif
