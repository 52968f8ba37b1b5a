/* --export-markdown, in GitHub's dialect. A comparison or repeats become a table, and any other
 * summary a block of code.
 *
 * A backslash does not keep GitHub from linking @name or #12, and code does. So each word that
 * could mean something in Markdown or HTML is written as code. */
#include <ctype.h>

#include "views/export/export.h"
#include "views/text/comparison.h"
#include "views/text/repeats.h"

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

/* One line's text, which must not start a line of Markdown. */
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

static bool starts_cell(const struct sheet *sheet, size_t column)
{
    return !sheet_continues(sheet, column) && sheet_has_cells(sheet, column);
}

static void put_table_row(struct buffer *out, const struct sheet *sheet, size_t row)
{
    for (size_t column = 0; column < sheet->columns; column++) {
        const char *cell = sheet_has_cells(sheet, column) ? sheet_cell(sheet, row, column) : "";
        buffer_puts(out, starts_cell(sheet, column) ? "| " : "");
        put_words(out, text_of(cell), true);
        buffer_puts(out, cell[0] ? " " : "");
    }
    buffer_puts(out, "|\n");
}

static void put_remarks(struct buffer *out, struct text lines)
{
    for (const char *at = lines.data, *end = at + lines.size, *next; at < end; at = next + 1) {
        next = memchr(at, '\n', (size_t)(end - at));
        bool warning = *at == '!';
        buffer_puts(out, warning ? "\n**Warning:**" : "\n");
        put_words(out, (struct text){at + warning, (size_t)(next - at) - warning}, false);
        buffer_putc(out, '\n');
    }
}

static void put_sheet(struct buffer *out, struct sheet sheet)
{
    buffer_puts(out, "**benchline:** ");
    put_words(out, buffer_text(&sheet.headline), false);
    buffer_puts(out, "\n\n");
    put_table_row(out, &sheet, 0);
    for (size_t column = 0; column < sheet.columns; column++)
        buffer_puts(out, !starts_cell(&sheet, column) ? "" : column ? "|--:" : "|:--");
    buffer_puts(out, "|\n");
    for (size_t row = 1; row < sheet_rows(&sheet); row++)
        put_table_row(out, &sheet, row);
    put_remarks(out, buffer_text(&sheet.remarks));
    sheet_free(&sheet);
}

static void put_block(struct buffer *out, struct runs runs, const struct style *plain)
{
    struct buffer text = {0};
    runs_write(&text, runs, false, plain);
    put_fence(out, buffer_text(&text), BLOCK_FENCE);
    buffer_printf(out, "text\n%s", buffer_string(&text));
    put_fence(out, buffer_text(&text), BLOCK_FENCE);
    buffer_putc(out, '\n');
    buffer_free(&text);
}

static void markdown_finish(struct export_file *file, struct runs runs,
                            const struct comparison *comparison)
{
    struct buffer *out = &file->output.buffer;
    struct style plain = style_for(-1);
    if (comparison)
        put_sheet(out, comparison_sheet(comparison, &plain));
    else if (file->plan.repeats && runs.count > 1 && runs_are_alike(runs))
        put_sheet(out, repeats_sheet(runs, &plain));
    else
        put_block(out, runs, &plain);
}

const struct export_format MARKDOWN_EXPORT = {.finish = markdown_finish};
