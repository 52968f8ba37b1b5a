/* A comparison's document, and the rows that it shares with the summary of repeats. */
#ifndef VIEWS_RUNS_COMPARISON_H
#define VIEWS_RUNS_COMPARISON_H

#include "analysis/compare/compare.h"
#include "views/table.h"

/* These take the first of a list. */
void comparison_build(struct document *document, const struct comparison *first);

/* The headline, with no newline: a failure, or else the change in speed and in memory. */
void comparison_explain(struct buffer *out, const struct comparison *first);

/* The labelled lines under it: the commands, the causes and the gate. */
void comparison_put_lines(struct buffer *out, const struct comparison *first,
                          const struct style *style);

/* The command with its --each and --what-if, and without `skipped` arguments after the program.
 * Returns the number of characters. */
size_t put_side(struct buffer *out, const struct run_event *run, size_t skipped);

/* Whole lines about one pair of sides, safe to show; perhaps none. */
void causes_put(struct buffer *out, const struct comparison *comparison);
void judged_put(struct buffer *out, const struct comparison *comparison);

/* There was a gate, and it judged no result of a harness. */
bool judged_lack_results(const struct comparison *first);

/* rows.c */

/* A value in the row's unit. The second puts a plus before a positive one. */
struct label row_label(const struct row *row, double value);
struct label row_signed_label(const struct row *row, double value);

/* "mean of 1, then of 8" */
struct label row_count_label(const struct row *row);

/* Three or four digits: 1.004, 12.5. */
struct label label_ratio(double ratio);

/* Adds the rows that are worth showing. `add_cells` adds the cells that follow each name. */
typedef void row_cells(struct table *table, const struct row *row);
void rows_add(struct table *table, const struct comparison *comparison, row_cells *add_cells);

/* Two cells: the median, and "± spread" if there is one. */
void figure_cells(struct table *table, const struct row *row, struct figure figure);

/* A warning for each way in which some runs' figures are incomplete. Each starts with `side`. */
void rows_put_gaps(struct buffer *out, const char *side, struct runs runs,
                   const struct style *style);

/* A warning if a series could not pass its stdin on. */
void rows_put_input(struct buffer *out, struct runs runs, const struct style *style);

/* A note that --from or --to has cut the runs, if so. */
void rows_put_window(struct buffer *out, const char *side, struct runs runs);

#endif
