/* A comparison's document, and the rows that it shares with the summary of repeats. */
#ifndef VIEWS_TEXT_COMPARISON_H
#define VIEWS_TEXT_COMPARISON_H

#include "analysis/compare/compare.h"
#include "views/table.h"

void comparison_build(struct document *document, const struct comparison *comparison);
void comparison_write(struct buffer *out, const struct comparison *comparison,
                      const struct style *style);

/* The headline, with no newline: any failure, the commands, what changed most, and how much of the
 * change in wall time the timed calls account for. */
void comparison_explain(struct buffer *out, const struct comparison *comparison);

/* rows.c */

/* A value in the row's unit. The second puts a plus before a positive one. */
struct label row_label(const struct row *row, double value);
struct label row_signed_label(const struct row *row, double value);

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

/* A note that --from or --to has cut the runs, if so. */
void rows_put_window(struct buffer *out, const char *side, struct runs runs);

#endif
