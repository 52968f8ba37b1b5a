/* The parts of --export-html. */
#ifndef VIEWS_CHART_HTML_H
#define VIEWS_CHART_HTML_H

#include "views/chart/scene.h"
#include "views/text/sheet.h"

/* Calls, sites, copies, the heap and so on: a table for each that the runs have. */
void html_put_tables(struct buffer *out, const struct scene *scene);

/* A comparison or the summary of repeats, but for its headline. Frees the sheet. */
void html_put_sheet(struct buffer *out, struct sheet sheet);

/* The chart's data, in about `room` bytes: the lines get what the rest leaves. */
void html_put_data(struct output *output, struct scene *scene, size_t room);

#endif
