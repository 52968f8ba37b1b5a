/* --export-markdown, in GitHub's dialect. It has the headline, the aligned figures as a block of
 * code, the tables, and a paragraph for each warning and note, with any command as code.
 *
 * GitHub links @name and #12 even after a backslash, but not inside code. So each word that
 * could mean something in Markdown or HTML is written as code. */
#include <ctype.h>

#include "views/export/export.h"
#include "views/runs/repeats.h"

#define HARMLESS_PUNCTUATION "+-.,;%()/'="
#define CLOSING_PUNCTUATION ".,;:"
#define BLOCK_FENCE 3

/* More backticks than any run of them in the text. */
static void put_fence(struct buffer *out, struct text text, size_t length)
{
    for (size_t at = 0, run = 0; at < text.size; at++) {
        run = text.data[at] == '`' ? run + 1 : 0;
        length += run >= length;
    }
    while (length--)
        buffer_putc(out, '`');
}

static bool is_harmless(struct text word)
{
    for (size_t at = 0; at < word.size; at++) {
        unsigned char c = (unsigned char)word.data[at];
        if (isascii(c) && !isalnum(c) && !strchr(HARMLESS_PUNCTUATION, c))
            return false;
    }
    return !memmem(word.data, word.size, "www.", strlen("www."));
}

static void put_code(struct buffer *out, struct text word, bool in_table)
{
    const char *padding = memchr(word.data, '`', word.size) ? " " : "";
    put_fence(out, word, 1);
    buffer_puts(out, padding);
    for (size_t at = 0; at < word.size; at++) {
        buffer_puts(out, in_table && word.data[at] == '|' ? "\\" : "");
        buffer_putc(out, word.data[at]);
    }
    buffer_puts(out, padding);
    put_fence(out, word, 1);
}

/* Recorded text must not come first on a line, where it could start a list. */
static void put_words(struct buffer *out, struct text text, bool in_table)
{
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        const char *space = memchr(at, ' ', (size_t)(end - at));
        const char *next = space ? space + 1 : end;
        struct text word = {at, (size_t)((space ? space : end) - at)};
        word.size -= word.size && strchr(CLOSING_PUNCTUATION, at[word.size - 1]);
        if (is_harmless(word))
            buffer_put(out, word);
        else
            put_code(out, word, in_table);
        buffer_append(out, at + word.size, (size_t)(next - at) - word.size);
        at = next;
    }
}

static bool starts_cell(const struct table *table, size_t column)
{
    return !column_is_suffix(table, column) && column_is_shown(table, column);
}

/* Without a row, writes the headings. A suffix joins the cell before it. */
static void put_table_row(struct buffer *out, const struct table *table,
                          const struct table_row *row)
{
    for (size_t column = 0; column < table_columns(table); column++) {
        if (!column_is_shown(table, column))
            continue;
        const char *text = row ? row_cell(row, column).text : table_column(table, column)->heading;
        if (starts_cell(table, column))
            buffer_puts(out, column ? " |" : row && row->is_nested ? "| ↳" : "|");
        buffer_puts(out, text[0] == ' ' ? ";" : text[0] && text[0] != ',' ? " " : "");
        put_words(out, text_of(text), true);
    }
    buffer_puts(out, " |\n");
}

static void put_table(struct buffer *out, const struct table *table)
{
    buffer_putc(out, '\n');
    put_table_row(out, table, NULL);
    for (size_t column = 0; column < table_columns(table); column++)
        if (starts_cell(table, column))
            buffer_puts(out, table_column(table, column)->is_text ? "|:--" : "|--:");
    buffer_puts(out, "|\n");
    buffer_each (const struct table_row, row, &table->rows)
        put_table_row(out, table, row);
    if (!table->caption.size && !table->left_out)
        return;
    buffer_putc(out, '\n');
    put_words(out, buffer_text(&table->caption), false);
    table_put_left_out(out, table);
    buffer_putc(out, '\n');
}

static void put_block(struct buffer *out, struct text lines)
{
    buffer_putc(out, '\n');
    put_fence(out, lines, BLOCK_FENCE);
    buffer_printf(out, "text\n%.*s", TEXT_ARGS(lines));
    put_fence(out, lines, BLOCK_FENCE);
    buffer_putc(out, '\n');
}

static void put_paragraphs(struct buffer *out, struct text lines)
{
    for (const char *at = lines.data, *end = at + lines.size, *next; at < end; at = next + 1) {
        next = memchr(at, '\n', (size_t)(end - at));
        struct text command = command_in_line((struct text){at, (size_t)(next - at)});
        if (command.size) {
            put_block(out, (struct text){command.data, command.size + strlen("\n")});
            continue;
        }
        bool warning = *at == '!';
        buffer_puts(out, warning ? "\n**Warning:**" : "\n");
        put_words(out, (struct text){at + warning, (size_t)(next - at) - warning}, false);
        buffer_putc(out, '\n');
    }
}

static void markdown_finish(struct export_file *file, struct runs runs,
                            const struct comparison *comparison)
{
    struct buffer *out = &file->output.buffer;
    struct document document = {.style = style_for(-1)};
    runs_build(&document, runs, file->plan.repeats, comparison);
    const char *text = buffer_string(&document.text);
    buffer_puts(out, "**benchline:** ");
    put_words(out, buffer_text(&document.headline), false);
    buffer_putc(out, '\n');
    if (document.sentences_from)
        put_block(out, (struct text){text, document.sentences_from});
    map_each (const struct table, table, &document.tables)
        if (table->rows.size)
            put_table(out, table);
    put_paragraphs(out, text_of(text + document.sentences_from));
    document_free(&document);
}

const struct export_format MARKDOWN_EXPORT = {.finish = markdown_finish};
