/* Medians and spread. The rows are those of a comparison that has one side. */
#include "views/text/repeats.h"

#include "base/utf8.h"
#include "views/text/ranks.h"
#include "views/text/rows.h"
#include "views/text/summary.h"

#define COMMAND_WIDTH 48

static void finish_row(struct sheet *sheet, const struct row *row)
{
    const struct figure *figure = &row->before;
    bool known = figure->runs && !row->units_differ;
    rows_add_figure(sheet, row, known ? *figure : (struct figure){0});
    sheet_add(sheet, "%s", known ? row_label(row, figure->min).s : "");
    sheet_add(sheet, "%s", known ? row_label(row, figure->max).s : "");
    sheet_add(sheet, "%s", row->units_differ ? "units differ" : "");
}

/* Those that every run has, in the words of the first. */
static void put_shared_notes(struct buffer *out, struct runs runs)
{
    map_each (const struct note, note, &runs.items[0]->notes) {
        size_t having = 0;
        while (having < runs.count && map_find(&runs.items[having]->notes, map_key(note)))
            having++;
        if (having < runs.count || text_is(map_key(note), "window"))
            continue;
        buffer_puts(out, "note: ");
        utf8_show(out, text_of(note->text));
        buffer_putc(out, '\n');
    }
}

struct sheet repeats_sheet(struct runs runs, const struct style *style)
{
    static const char *const HEADINGS[] = {"", "median", "", "min", "max", ""};
    struct sheet sheet = {.columns = COUNT_OF(HEADINGS)};
    for (size_t i = 0; i < sheet.columns; i++)
        sheet_add(&sheet, "%s", HEADINGS[i]);
    const struct analysis *first = runs.items[0];
    buffer_printf(&sheet.headline, "%zu runs of ", runs.count);
    put_command(&sheet.headline, first, COMMAND_WIDTH);
    buffer_puts(&sheet.headline, first->run.what_if.size ? " with --what-if " : "");
    utf8_show_short(&sheet.headline, first->run.what_if, COMMAND_WIDTH);

    struct comparison alone;
    compare_runs(&alone, runs, (struct runs){0});
    rows_add(&sheet, &alone, finish_row);
    compare_free(&alone);
    rows_put_gaps(&sheet.remarks, "", runs, style);
    ranks_put_findings(&sheet.remarks, runs, style);
    put_shared_notes(&sheet.remarks, runs);
    ranks_put_window(&sheet.remarks, "", runs);
    return sheet;
}

void runs_write(struct buffer *out, struct runs runs, bool repeats, const struct style *style)
{
    if (runs.count == 1) {
        summary_write(out, runs.items[0], style);
    } else if (repeats && runs_are_alike(runs)) {
        struct sheet sheet = repeats_sheet(runs, style);
        sheet_write(out, &sheet, style);
        sheet_free(&sheet);
    } else {
        ranks_write(out, runs, style);
    }
}

void repeats_put_folder(struct buffer *out, const char *folder)
{
    if (!folder)
        return;
    buffer_puts(out, "timelines: ");
    utf8_show(out, text_of(folder));
    buffer_putc(out, '\n');
}
