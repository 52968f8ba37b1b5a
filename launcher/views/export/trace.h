/* --export-trace: trace-event JSON for Perfetto, written as the events pass. */
#ifndef VIEWS_EXPORT_TRACE_H
#define VIEWS_EXPORT_TRACE_H

#include "views/export/exports.h"

/* The output must outlive the trace. */
struct trace *trace_new(struct output *output, struct export_plan plan);

/* A run record starts the next run. */
void trace_event(struct trace *trace, const struct analysis *run, const struct event *event);
void trace_finish(struct trace *trace);
void trace_free(struct trace *trace);

#endif
