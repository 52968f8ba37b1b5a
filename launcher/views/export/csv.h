/* --export-csv: a row for each sample. */
#ifndef VIEWS_EXPORT_CSV_H
#define VIEWS_EXPORT_CSV_H

#include "analysis/analysis.h"

void csv_begin(struct buffer *out);
void csv_event(struct buffer *out, const struct analysis *run, const struct event *event);

#endif
