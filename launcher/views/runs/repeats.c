/* Repeats of one command are summarised by medians and spread, in the rows of a comparison that has
 * one side. Ranks, and runs that differ, get a row each. */
#include "views/runs/repeats.h"

#include <stdlib.h>

#include "analysis/findings/findings.h"
#include "base/utf8.h"
#include "views/text/summary.h"

#define COMMAND_WIDTH 48
#define RANKS_COMMAND_WIDTH 60
#define HOST_WIDTH 16
#define PAGE_RUNS_MAX 1024

/* Each kind of finding once, with the runs that have it. */
static void put_findings(struct buffer *out, struct runs runs, const struct style *style)
{
    bool by_rank;
    struct numbered_run *entries = runs_number(runs, &by_rank);
    struct map groups = runs_group_findings(entries, runs.count);
    map_each (const struct finding_group, group, &groups) {
        if (!group->repeats_code && group->others)
            put_warning(out, style, "%s (and %zu more): %s", group->first->label, group->others,
                        group->text);
        else if (!group->repeats_code)
            put_warning(out, style, "%s: %s", group->first->label, group->text);
    }
    map_free(&groups);
    free(entries);
}

static void repeats_cells(struct table *table, const struct row *row)
{
    const struct figure *figure = &row->before;
    bool known = figure->runs && !row->units_differ;
    figure_cells(table, row, known ? *figure : (struct figure){0});
    cell_printf(table, "%s", known ? row_label(row, figure->min).s : "");
    cell_printf(table, "%s", known ? row_label(row, figure->max).s : "");
    cell_printf(table, "%s", row->units_differ ? "units differ" : "");
}

/* The notes that every run has, in the words of the first. */
static void put_shared_notes(struct buffer *out, struct runs runs, bool is_full)
{
    map_each (const struct note, note, &runs.items[0]->notes) {
        size_t having = 0;
        while (having < runs.count && map_find(&runs.items[having]->notes, map_key(note)))
            having++;
        bool is_worth_it = is_full || !note_is_minor(runs.items[0], note);
        if (having == runs.count && is_worth_it && !text_is(map_key(note), "window"))
            put_line_of(out, "note: ", text_of(note->text));
    }
}

static void repeats_build(struct document *document, struct runs runs)
{
    static const struct column COLUMNS[] = {
        TEXT_COLUMN("", 0), COLUMN("median", 0), SUFFIX_COLUMN,
        COLUMN("min", 0),   COLUMN("max", 0),    SUFFIX_COLUMN,
    };
    buffer_printf(&document->headline, "%zu runs of ", runs.count);
    put_side(&document->headline, &runs.items[0]->run, 0);

    struct table *table = document_table(document, "repeats", "Repeats");
    table_set_columns(table, COLUMNS, COUNT_OF(COLUMNS));
    struct comparison alone;
    compare_runs(&alone, runs, (struct runs){0});
    rows_add(table, &alone, repeats_cells);
    compare_free(&alone);
    rows_put_gaps(&document->text, "", runs, &document->style);
    put_findings(&document->text, runs, &document->style);
    put_shared_notes(&document->text, runs, document->style.is_full);
    rows_put_window(&document->text, "", runs);
}

static void cause_cell(struct table *table, const struct analysis *run, enum cause cause)
{
    if (run->coverage == RUN_COVERED_NONE)
        cell_printf(table, "not seen");
    else
        cell_duration(table, run->accounts.by_cause[cause].covered_ns);
}

static void rank_row(struct table *table, const struct numbered_run *entry, bool by_rank,
                     bool names_command)
{
    const struct analysis *run = entry->run;
    if (!table_add_row(table, text_of(label_number((double)entry->number).s)))
        return;
    struct buffer text = {0};
    utf8_show_short(&text, run->run.host, HOST_WIDTH);
    cell_text(table, buffer_text(&text));
    cell_duration(table, run->wall_ns);
    cell_duration(table, run->cpu_ns);
    cell_bytes(table, run->peak_rss_bytes);
    cause_cell(table, run, CAUSE_PINNING);
    cause_cell(table, run, CAUSE_TRIMMING);
    text.size = 0;
    if (run->complete || run->running || run->goes_on)
        put_outcome(&text, run);
    else
        buffer_puts(&text, "incomplete");
    if (!by_rank)
        buffer_printf(&text, "  %.*s", TEXT_ARGS(run->run.output));
    if (names_command) {
        buffer_printf(&text, "  %.*s%s", TEXT_ARGS(run->run.each), run->run.each.size ? " " : "");
        put_command(&text, run, COMMAND_WIDTH);
    }
    if (run->run.what_if.size)
        buffer_printf(&text, "  --what-if %.*s", TEXT_ARGS(run->run.what_if));
    cell_text(table, buffer_text(&text));
    buffer_free(&text);
}

static void put_extreme(struct buffer *out, const struct numbered_run *entries, size_t count,
                        bool of_time)
{
    double *amounts = allocate(count * sizeof *amounts);
    size_t known = 0;
    int64_t highest = ABSENT;
    const char *who = NULL;
    for (const struct numbered_run *entry = entries; entry < entries + count; entry++) {
        int64_t amount = of_time ? entry->run->wall_ns : entry->run->peak_rss_bytes;
        if (amount != ABSENT)
            amounts[known++] = (double)amount;
        who = amount > highest ? entry->label : who;
        highest = max64(highest, amount);
    }
    struct label (*label)(int64_t) = of_time ? label_duration : label_bytes;
    if (who)
        buffer_printf(out, "%s: %s, %s; the median is %s\n", of_time ? "slowest" : "largest", who,
                      label(highest).s, label(round64(figure_of(amounts, known).median)).s);
    free(amounts);
}

static void ranks_build(struct document *document, struct runs runs)
{
    struct column columns[] = {
        COLUMN("run", 5),       TEXT_COLUMN("host", HOST_WIDTH + 2),
        COLUMN("wall", 10),     COLUMN("CPU", 11),
        COLUMN("peak RSS", 11), COLUMN("pinning", 11),
        COLUMN("trimming", 11), TEXT_COLUMN("end", 0),
    };
    bool by_rank;
    struct numbered_run *entries = runs_number(runs, &by_rank);
    buffer_printf(&document->headline, "%zu %ss, the first of ", runs.count, entries[0].noun);
    put_command(&document->headline, entries[0].run, RANKS_COMMAND_WIDTH);

    struct table *table = document_table(document, "runs", by_rank ? "Ranks" : "Runs");
    utf8_copy(columns[0].heading, sizeof columns[0].heading, text_of(entries[0].noun));
    table_set_columns(table, columns, COUNT_OF(columns));
    if (table->is_full)
        table->room = PAGE_RUNS_MAX;
    /* A median over different commands would mean nothing, unless they are parts of one job. */
    bool differ = false;
    for (size_t i = 0; i < runs.count && !by_rank; i++)
        differ |= !runs_are_repeats(runs.items[i], runs.items[0]);
    for (size_t i = 0; i < runs.count; i++)
        rank_row(table, &entries[i], by_rank, differ);
    if (!differ) {
        put_extreme(&document->text, entries, runs.count, true);
        put_extreme(&document->text, entries, runs.count, false);
    }
    put_findings(&document->text, runs, &document->style);
    rows_put_window(&document->text, "", runs);
    free(entries);
}

void runs_build(struct document *document, struct runs runs, bool repeats,
                const struct comparison *comparison)
{
    if (comparison)
        comparison_build(document, comparison);
    else if (runs.count == 1)
        summary_build(document, runs.items[0]);
    else if (repeats && runs_are_alike(runs))
        repeats_build(document, runs);
    else
        ranks_build(document, runs);
    if (!comparison)
        rows_put_input(&document->text, runs, &document->style);
}

void runs_write(struct buffer *out, struct runs runs, bool repeats,
                const struct comparison *comparison, const struct style *style)
{
    struct document document = {.style = *style};
    runs_build(&document, runs, repeats, comparison);
    document_write(out, &document);
}
