/* Writes a document as text, with its tables in aligned columns. On a terminal, other lines wrap
 * between words. */
#include <ctype.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "views/table.h"

#define GAP 2 /* between columns; a suffix has one space */
#define INDENT_STEP 2
#define FRAME_NAME_WIDTH 72
#define WRAP_WIDTH_MIN 40

static bool starts_character(char c)
{
    return ((unsigned char)c & 0xc0) != 0x80;
}

static int characters_in(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += starts_character(*text);
    return count;
}

/* The length in bytes of the start of a line that fits `room` columns and ends with a word. A word
 * that is longer stays whole, as it may be a path. A number stays with its unit. Colour takes no
 * room. */
static size_t fitting_part(struct text line, int room)
{
    size_t fits = 0;
    bool in_colour = false;
    for (size_t at = 0; at < line.size; at++) {
        char c = line.data[at];
        if (c == ' ' && at && line.data[at - 1] != ' ' &&
            !isdigit((unsigned char)line.data[at - 1]))
            fits = at;
        in_colour |= c == '\x1b';
        room -= !in_colour && starts_character(c);
        in_colour &= c != 'm';
        if (room < 0 && fits)
            return fits;
    }
    return line.size;
}

/* Lines after the first start with `indent` spaces. */
static void put_wrapped(struct buffer *out, struct text line, int indent, const struct style *style)
{
    int room = style->width;
    while (style->width >= WRAP_WIDTH_MIN) {
        size_t size = fitting_part(line, room);
        buffer_append(out, line.data, size);
        while (size < line.size && line.data[size] == ' ')
            size++;
        line = (struct text){line.data + size, line.size - size};
        if (!line.size)
            break;
        buffer_printf(out, "\n%*s", indent, "");
        room = style->width - indent;
    }
    buffer_put(out, line);
    buffer_putc(out, '\n');
}

/* Figures continue under their labels, and sentences a little indented. A command is never broken,
 * so that it can be pasted. */
static void put_lines(struct buffer *out, const struct document *document, size_t from, size_t to)
{
    while (from < to) {
        const char *start = document->text.data + from;
        struct text line = {start, strcspn(start, "\n")};
        bool is_sentence = document->sentences_from && from >= document->sentences_from;
        if (command_in_line(line).size)
            buffer_printf(out, "%.*s\n", TEXT_ARGS(line));
        else
            put_wrapped(out, line, is_sentence ? INDENT_STEP : (int)strlen(INDENT),
                        &document->style);
        from += line.size + 1;
    }
}

static int gap_before(const struct table *table, size_t column)
{
    return !column ? 0 : column_is_suffix(table, column) ? 1 : GAP;
}

static int width_of(const struct table *table, size_t column)
{
    const struct column *heading = table_column(table, column);
    if (!column_is_shown(table, column))
        return 0;
    if (heading->width)
        return heading->width;
    int widest = characters_in(heading->heading);
    buffer_each (const struct table_row, row, &table->rows)
        if (!row->is_note)
            widest = (int)max64(widest, characters_in(row_cell(row, column).text));
    return gap_before(table, column) + widest;
}

/* A name that is too long loses its middle, since those of benchmarks often differ only at the end.
 * Returns the number of characters written. */
static int put_shortened(struct buffer *out, const char *name, int width)
{
    if (characters_in(name) <= width)
        return (int)utf8_show_short(out, text_of(name), (size_t)width);
    const char *tail = name + strlen(name);
    for (int left = width / 2; left > 0;)
        left -= starts_character(*--tail);
    utf8_show_short(out, text_of(name), (size_t)(width - width / 2));
    buffer_puts(out, tail);
    return width;
}

/* Rows are indented under a first column of names that has a fixed width. */
static int indent_of(const struct table *table, bool is_nested)
{
    const struct column *first = table_column(table, 0);
    return INDENT_STEP * ((first->is_text && first->width) + is_nested);
}

/* The first cell, if that is text. Returns the number of characters written. */
static int put_name(struct buffer *out, const struct table *table, const struct table_row *row,
                    int width)
{
    const char *name = row_cell(row, 0).text;
    int indent = indent_of(table, row->is_nested);
    buffer_printf(out, "%*s", indent, "");
    if (row->is_frame)
        return indent + (int)utf8_show_short(out, text_of(name), FRAME_NAME_WIDTH);
    return indent + put_shortened(out, name, width - indent);
}

/* Without a row, writes the headings. */
static void put_cells(struct buffer *out, const struct table *table, const struct table_row *row,
                      const int *widths)
{
    int written = 0;
    for (size_t column = 0, start = 0; column < table_columns(table);
         start += (size_t)widths[column++]) {
        const struct column *heading = table_column(table, column);
        const char *text = row ? row_cell(row, column).text : heading->heading;
        if (!widths[column] || !text[0])
            continue;
        if (row && !column && heading->is_text) {
            written = put_name(out, table, row, widths[0]);
            continue;
        }
        int length = characters_in(text);
        int gap = text[0] == ',' ? 0 : gap_before(table, column);
        bool to_the_left = heading->is_text || column_is_suffix(table, column);
        int at = (int)start + (to_the_left ? gap : widths[column] - length);
        if (row && row->is_frame && column == 1 && at <= written) {
            buffer_putc(out, '\n');
            written = 0;
        }
        int spaces = (int)max64(at - written, gap > 0);
        buffer_printf(out, "%*s%s", spaces, "", text);
        written += spaces + length;
    }
}

static bool has_figures(const struct table *table)
{
    buffer_each (const struct table_row, row, &table->rows)
        if (!row->is_note)
            return true;
    return false;
}

static void put_note(struct buffer *out, const struct table *table, const struct table_row *row,
                     const struct style *style)
{
    int indent = indent_of(table, row->is_nested);
    struct buffer line = {0};
    buffer_printf(&line, "%*s%s", indent, "", row_cell(row, 0).text);
    put_wrapped(out, buffer_text(&line), indent, style);
    buffer_free(&line);
}

static void put_table(struct buffer *out, const struct table *table, const struct style *style)
{
    int *widths = allocate(table_columns(table) * sizeof *widths);
    for (size_t column = 0; column < table_columns(table); column++)
        widths[column] = width_of(table, column);
    if (has_figures(table)) {
        buffer_puts(out, style->bold);
        put_cells(out, table, NULL, widths);
        buffer_printf(out, "%s%s%.*s\n", style->plain, table->caption.size ? "   " : "",
                      TEXT_ARGS(buffer_text(&table->caption)));
    }
    buffer_each (const struct table_row, row, &table->rows) {
        if (row->is_note) {
            put_note(out, table, row, style);
            continue;
        }
        put_cells(out, table, row, widths);
        buffer_putc(out, '\n');
    }
    if (table->left_out) {
        buffer_printf(out, "%*s", indent_of(table, false), "");
        table_put_left_out(out, table);
        buffer_putc(out, '\n');
    }
    free(widths);
}

void document_write(struct buffer *out, struct document *document)
{
    const struct style *style = &document->style;
    struct buffer headline = {0};
    buffer_printf(&headline, "%sbenchline:%s %s", style->bold, style->plain,
                  buffer_string(&document->headline));
    put_wrapped(out, buffer_text(&headline), (int)strlen(INDENT), style);
    buffer_free(&headline);
    buffer_string(&document->text); /* put_lines relies on the closing NUL */
    size_t written = 0;
    map_each (const struct table, table, &document->tables) {
        put_lines(out, document, written, table->position);
        written = table->position;
        if (table->rows.size)
            put_table(out, table, style);
    }
    put_lines(out, document, written, document->text.size);
    document_free(document);
}
