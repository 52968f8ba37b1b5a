/* The rows of a comparison or of repeats: which are shown, and their names and values. */
#ifndef VIEWS_TEXT_ROWS_H
#define VIEWS_TEXT_ROWS_H

#include "analysis/compare/compare.h"
#include "base/units.h"
#include "views/text/sheet.h"

#define ROW_NAME_MAX 44

/* A value in the row's unit; the second gives one above 0 a plus. */
struct label row_label(const struct row *row, double value);
struct label row_signed_label(const struct row *row, double value);

/* Three or four digits: 1.004, 12.5. */
struct label label_ratio(double ratio);

/* Starts a row of the sheet with its name for each row that fits the screen, and calls `finish`
 * for the other cells. */
void rows_add(struct sheet *sheet, const struct comparison *comparison,
              void (*finish)(struct sheet *sheet, const struct row *row));

/* The median, and "± spread" if there is one: two cells. */
void rows_add_figure(struct sheet *sheet, const struct row *row, struct figure figure);

/* A warning for each way in which some runs' figures are not whole. Each starts with `side`. */
void rows_put_gaps(struct buffer *out, const char *side, struct runs runs,
                   const struct style *style);

#endif
