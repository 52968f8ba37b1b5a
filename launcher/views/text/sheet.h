/* A headline, a table and remarks: a comparison or the summary of repeats, before it is laid out
 * as text or as Markdown. All text in it is safe to show. Starts zeroed, but for `columns`. */
#ifndef VIEWS_TEXT_SHEET_H
#define VIEWS_TEXT_SHEET_H

#include "views/text/style.h"

#define SHEET_COLUMNS_MAX 12

/* The first column has the names. Any other with an empty heading continues the one before it, as
 * "± 2 ms" does; a column with no cells is left out. */
struct sheet {
    struct buffer headline;
    size_t columns;
    struct buffer cells;   /* char *, row by row, starting with the headings */
    struct buffer remarks; /* whole lines */
};

void sheet_add(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);
void sheet_add_empty(struct sheet *sheet);

static inline size_t sheet_rows(const struct sheet *sheet)
{
    return sheet->columns ? BUFFER_COUNT(&sheet->cells, char *) / sheet->columns : 0;
}

static inline const char *sheet_cell(const struct sheet *sheet, size_t row, size_t column)
{
    return BUFFER_ITEMS(&sheet->cells, char *)[row * sheet->columns + column];
}

static inline bool sheet_continues(const struct sheet *sheet, size_t column)
{
    return column > 0 && !sheet_cell(sheet, 0, column)[0];
}

bool sheet_has_cells(const struct sheet *sheet, size_t column);

void sheet_write(struct buffer *out, const struct sheet *sheet, const struct style *style);
void sheet_free(struct sheet *sheet);

#endif
