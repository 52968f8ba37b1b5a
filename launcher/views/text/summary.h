/* The summary of one run. */
#ifndef VIEWS_TEXT_SUMMARY_H
#define VIEWS_TEXT_SUMMARY_H

#include "views/table.h"

void summary_build(struct document *document, const struct analysis *run);
void summary_write(struct buffer *out, const struct analysis *run, const struct style *style);

/* Adds only the tables, for a page of `runs` runs that share them. `label` names the rows' run. */
void summary_add_tables(struct document *document, const struct analysis *run, const char *label,
                        size_t runs);

/* The sections that are in calls.c and memory.c. */
void no_calls_line(struct buffer *out, const struct analysis *run, const struct style *style);
void calls_table(struct table *table, const struct analysis *run);
void kernels_table(struct table *table, const struct analysis *run);
void put_phase_gpu(struct buffer *out, const struct phase *phase);
void functions_table(struct table *table, const struct analysis *run);
void memory_lines(struct buffer *out, const struct analysis *run, const struct style *style);
void peak_processes_table(struct table *table, const struct analysis *run);
void largest_processes_table(struct table *table, const struct analysis *run);
void holders_table(struct table *table, const struct analysis *run);
void no_holders_line(struct buffer *out, const struct analysis *run, const struct style *style);
void profile_table(struct table *table, const struct analysis *run);
void no_profile_line(struct buffer *out, const struct analysis *run, const struct style *style);

#endif
