/* Builds tables. */
#include "views/table.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/utf8.h"

#define FRAMES_MAX 48
#define FRAME_WIDTH 160
#define STACK_BYTES_MAX ((size_t)200 * 1024) /* of one table; later rows have no stack */
#define NO_SHARE (-1)

struct table *document_table(struct document *document, const char *id, const char *title)
{
    struct table *table = map_obtain(&document->tables, text_of(id), sizeof *table, SIZE_MAX);
    if (!table->title)
        *table = (struct table){title, document->text.size, document->style.is_full,
                                .room = SIZE_MAX, .rest = "more"};
    return table;
}

void document_free(struct document *document)
{
    map_each (struct table, table, &document->tables) {
        buffer_each (struct table_row, row, &table->rows) {
            buffer_each (struct cell, cell, &row->cells)
                free(cell->text);
            buffer_free(&row->cells);
            buffer_free(&row->stack);
        }
        buffer_free(&table->rows);
        buffer_free(&table->columns);
        buffer_free(&table->caption);
    }
    map_free(&document->tables);
    buffer_free(&document->headline);
    buffer_free(&document->text);
}

void table_set_columns(struct table *table, const struct column *columns, size_t count)
{
    table->columns.size = 0;
    buffer_append(&table->columns, columns, count * sizeof *columns);
}

static struct table_row *last_row(const struct table *table)
{
    size_t count = BUFFER_COUNT(&table->rows, struct table_row);
    return &BUFFER_ITEMS(&table->rows, struct table_row)[count - 1];
}

static void add_cell(struct table *table, struct text text, double share)
{
    struct buffer shown = {0};
    utf8_show(&shown, text);
    struct cell cell = {buffer_string(&shown), share};
    buffer_append(&last_row(table)->cells, &cell, sizeof cell);
}

struct table_row *table_add_row(struct table *table, struct text name)
{
    if (!table->room) {
        table->left_out++;
        return NULL;
    }
    table->room--;
    struct table_row row = {.run = table->run};
    buffer_append(&table->rows, &row, sizeof row);
    cell_text(table, name);
    return last_row(table);
}

static void put_stack(struct buffer *out, const struct sites *sites, int64_t stack)
{
    int depth;
    stack_each (frame, depth, sites, stack) {
        if (depth == FRAMES_MAX) {
            buffer_puts(out, "…");
            break;
        }
        frame_show(out, frame, true, FRAME_WIDTH);
        buffer_putc(out, '\n');
    }
}

struct table_row *table_add_frame(struct table *table, const struct sites *sites,
                                  const struct stack_frame *frame, int64_t stack)
{
    struct buffer name = {0};
    frame_put(&name, frame, false);
    struct table_row *row = table_add_row(table, buffer_text(&name));
    buffer_free(&name);
    if (!row)
        return NULL;
    row->is_frame = true;
    if (table->is_full && table->stack_bytes < STACK_BYTES_MAX)
        put_stack(&row->stack, sites, stack);
    table->stack_bytes += row->stack.size;
    return row;
}

void table_add_note(struct table *table, bool is_nested, const char *format, ...)
{
    struct table_row row = {.is_nested = is_nested, .is_note = true, .run = table->run};
    buffer_append(&table->rows, &row, sizeof row);
    struct buffer text = {0};
    BUFFER_FORMAT(&text, format);
    cell_text(table, buffer_text(&text));
    buffer_free(&text);
}

void cell_printf(struct table *table, const char *format, ...)
{
    struct buffer text = {0};
    BUFFER_FORMAT(&text, format);
    cell_text(table, buffer_text(&text));
    buffer_free(&text);
}

void cell_text(struct table *table, struct text text)
{
    add_cell(table, text, NO_SHARE);
}

void cell_empty(struct table *table)
{
    cell_text(table, text_of(""));
}

void cell_count(struct table *table, int64_t count)
{
    if (count == ABSENT)
        cell_printf(table, "-");
    else
        cell_printf(table, "%" PRId64, count);
}

void cell_duration(struct table *table, int64_t ns)
{
    cell_text(table, text_of(label_duration(ns).s));
}

void cell_bytes(struct table *table, int64_t bytes)
{
    cell_text(table, text_of(label_bytes(bytes).s));
}

void cell_share(struct table *table, int64_t part, int64_t whole)
{
    if (part == ABSENT || whole == ABSENT)
        cell_printf(table, "-");
    else
        add_cell(table, text_of(label_percent(ratio(part, whole)).s), ratio(part, whole));
}

struct cell row_cell(const struct table_row *row, size_t column)
{
    return column < BUFFER_COUNT(&row->cells, struct cell)
               ? BUFFER_ITEMS(&row->cells, struct cell)[column]
               : (struct cell){"", NO_SHARE};
}

bool column_is_shown(const struct table *table, size_t column)
{
    buffer_each (const struct table_row, row, &table->rows)
        if (row_cell(row, column).text[0])
            return true;
    return false;
}

void table_put_left_out(struct buffer *out, const struct table *table)
{
    if (table->left_out)
        buffer_printf(out, "and %zu %s, in --export-json", table->left_out, table->rest);
}
