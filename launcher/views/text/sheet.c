/* Lays a sheet out as text, with each column as wide as its cells need. */
#include "views/text/sheet.h"

#include <stdlib.h>

#include "base/utf8.h"

void sheet_add(struct sheet *sheet, const char *format, ...)
{
    struct buffer text = {0};
    BUFFER_FORMAT(&text, format);
    buffer_string(&text);
    buffer_append(&sheet->cells, &text.data, sizeof text.data);
}

void sheet_add_empty(struct sheet *sheet)
{
    sheet_add(sheet, "%s", "");
}

bool sheet_has_cells(const struct sheet *sheet, size_t column)
{
    for (size_t row = 1; row < sheet_rows(sheet); row++)
        if (sheet_cell(sheet, row, column)[0])
            return true;
    return false;
}

static int characters_in(const char *string)
{
    struct text text = text_of(string);
    int count = 0;
    for (size_t at = 0; at < text.size; count++)
        at += (size_t)max64((int64_t)utf8_length_at(text, at), 1);
    return count;
}

static int width_of(const struct sheet *sheet, size_t column)
{
    int width = 0;
    for (size_t row = 0; row < sheet_rows(sheet); row++)
        width = (int)max64(width, characters_in(sheet_cell(sheet, row, column)));
    return sheet_has_cells(sheet, column) ? width : 0;
}

static void put_row(struct buffer *out, const struct sheet *sheet, size_t row, const int *widths)
{
    int owed = 0; /* spaces, which are written only if something follows them */
    for (size_t column = 0; column < sheet->columns; column++) {
        if (!widths[column])
            continue;
        const char *cell = sheet_cell(sheet, row, column);
        int padding = widths[column] - characters_in(cell);
        bool to_the_left = !column || sheet_continues(sheet, column);
        owed += !column ? 0 : to_the_left ? 1 : 2 + padding;
        if (cell[0])
            buffer_printf(out, "%*s%s", owed, "", cell);
        owed = (cell[0] ? 0 : owed) + (to_the_left ? padding : 0);
    }
}

void sheet_write(struct buffer *out, const struct sheet *sheet, const struct style *style)
{
    int widths[SHEET_COLUMNS_MAX] = {0};
    for (size_t column = 0; column < sheet->columns; column++)
        widths[column] = width_of(sheet, column);
    buffer_printf(out, "%sbenchline:%s %.*s\n", style->bold, style->plain,
                  TEXT_ARGS(buffer_text(&sheet->headline)));
    for (size_t row = 0; row < sheet_rows(sheet); row++) {
        buffer_puts(out, row ? "" : style->bold);
        put_row(out, sheet, row, widths);
        buffer_printf(out, "%s\n", row ? "" : style->plain);
    }
    buffer_put(out, buffer_text(&sheet->remarks));
}

void sheet_free(struct sheet *sheet)
{
    buffer_each (char *, cell, &sheet->cells)
        free(*cell);
    buffer_free(&sheet->cells);
    buffer_free(&sheet->headline);
    buffer_free(&sheet->remarks);
}
