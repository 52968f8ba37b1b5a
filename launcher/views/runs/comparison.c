/* The answer first, then the table, then warnings about what else could differ between the sides.
 */
#include "views/runs/comparison.h"

#include <stdio.h>

#include "analysis/what_if.h"
#include "base/utf8.h"

#define RESULT_NAME_WIDTH 24

static void ratio_cells(struct table *table, const struct row *row, bool with_interval)
{
    const struct contrast *contrast = &row->contrast;
    struct label low = label_ratio(contrast->interval.low);
    struct label high = label_ratio(contrast->interval.high);
    cell_printf(table, "%s", isfinite(contrast->ratio) ? label_ratio(contrast->ratio).s : "");
    if (with_interval && isfinite(contrast->interval.high) && strcmp(low.s, high.s) != 0)
        cell_printf(table, "(%s to %s)", low.s, high.s);
    else
        cell_empty(table);
}

static void comparison_cells(struct table *table, const struct row *row)
{
    figure_cells(table, row, row->before);
    figure_cells(table, row, row->after);
    cell_printf(table, "%s",
                row->comparable     ? row_signed_label(row, row->change).s
                : row->units_differ ? "units differ"
                                    : "");
    ratio_cells(table, row, true);
    cell_printf(table, "%s", row->contrast.noise == NOISE_WITHIN ? "within noise" : "");
    cell_printf(table, "%s", row_count_changed(row) ? row_count_label(row).s : "");
}

static void add_pair_table(struct document *document, const struct comparison *comparison)
{
    static const struct column COLUMNS[] = {
        TEXT_COLUMN("", 0),  COLUMN("before", 0), SUFFIX_COLUMN, COLUMN("after", 0), SUFFIX_COLUMN,
        COLUMN("change", 0), COLUMN("ratio", 0),  SUFFIX_COLUMN, SUFFIX_COLUMN,      SUFFIX_COLUMN,
    };
    struct table *table = document_table(document, "comparison", "Comparison");
    table_set_columns(table, COLUMNS, COUNT_OF(COLUMNS));
    rows_add(table, comparison, comparison_cells);
}

/* For the last column of many sides: what --metric asked for, or else a result, or else a metric
 * that leads a comparison. Of several, the one that changed most. NULL if there is none. */
static const struct row *choose_result(const struct comparison *first)
{
    const struct row *chosen = NULL;
    int chosen_rank = 0;
    comparison_each (comparison, first) {
        const struct row *lead = compare_lead(comparison);
        buffer_each (const struct row, row, &comparison->rows) {
            int rank = !row->comparable    ? 0
                       : row->is_asked_for ? 3
                       : row->is_result    ? 2
                                           : row == lead;
            if (rank > chosen_rank ||
                (rank && rank == chosen_rank && row_factor(row) > row_factor(chosen))) {
                chosen = row;
                chosen_rank = rank;
            }
        }
    }
    return chosen;
}

static const struct row *find_metric(const struct comparison *comparison, const struct row *like)
{
    buffer_each (const struct row, row, &comparison->rows)
        if (like && row->kind == ROW_METRIC && text_equal(row->name, like->name))
            return row;
    return NULL;
}

static void add_side_row(struct table *table, const struct comparison *comparison,
                         const struct row *result, bool shares_much, bool is_reference)
{
    const struct row *rows[] = {&comparison->wall,
                                shares_much ? &comparison->unique : &comparison->peak,
                                find_metric(comparison, result)};
    table_add_row(table, text_of(is_reference ? comparison->before_name : comparison->after_name));
    for (size_t i = 0; i < COUNT_OF(rows) && rows[i]; i++) {
        struct row row = *rows[i];
        struct figure figure = is_reference ? row.before : row.after;
        if (is_reference)
            row.contrast = NO_CONTRAST;
        if (row.units_differ && !is_reference)
            figure.runs = 0;
        cell_printf(table, "%s", figure.runs ? row_label(&row, figure.median).s : "-");
        ratio_cells(table, &row, row.unit != UNIT_BYTES);
    }
    if (!is_reference && rows[2] && row_count_changed(rows[2]))
        cell_printf(table, "%s", row_count_label(rows[2]).s);
}

static void add_sides_table(struct document *document, const struct comparison *first)
{
    enum { PEAK_COLUMN = 4, RESULT_COLUMN = 7 };
    struct column columns[] = {
        TEXT_COLUMN("", 0),    COLUMN("wall time", 0),
        COLUMN("ratio", 0),    SUFFIX_COLUMN,
        COLUMN("peak RSS", 0), COLUMN("ratio", 0),
        SUFFIX_COLUMN,         [RESULT_COLUMN] = COLUMN("", 0),
        COLUMN("ratio", 0),    SUFFIX_COLUMN,
        SUFFIX_COLUMN,
    };
    bool shares_much = false;
    comparison_each (comparison, first)
        shares_much |= comparison->shares_much;
    if (shares_much)
        utf8_copy(columns[PEAK_COLUMN].heading, sizeof columns->heading, first->unique.name);
    const struct row *result = choose_result(first);
    struct buffer name = {0};
    if (result)
        utf8_show_short(&name, result->name, RESULT_NAME_WIDTH);
    utf8_copy(columns[RESULT_COLUMN].heading, sizeof columns->heading, buffer_text(&name));
    buffer_free(&name);
    struct table *table = document_table(document, "sides", "Sides");
    table_set_columns(table, columns, COUNT_OF(columns));
    add_side_row(table, first, result, shares_much, true);
    comparison_each (comparison, first)
        add_side_row(table, comparison, result, shares_much, false);
}

static void put_what_if(struct buffer *out, struct runs changed, struct runs plain,
                        const struct style *style)
{
    const struct what_if *what_if = changed.count ? what_if_of(changed.items[0]) : NULL;
    if (!what_if)
        return;
    struct buffer text = {0};
    for (size_t i = 0; i < changed.count && !text.size; i++)
        what_if_doubt(&text, changed.items[i], plain);
    if (text.size) {
        put_warning(out, style, "%s", buffer_string(&text));
    } else {
        what_if_describe(&text, what_if);
        buffer_printf(out, "note: %s\n", buffer_string(&text));
    }
    buffer_free(&text);
}

static void put_caveats(struct buffer *out, const char *name, struct runs runs,
                        const struct style *style)
{
    char side[64];
    snprintf(side, sizeof side, "%s: ", name);
    size_t failed = compare_count_failed(runs);
    if (failed)
        put_warning(out, style,
                    "%s%zu of %zu runs failed or are incomplete, so they may have done less work.",
                    side, failed, runs.count);
    rows_put_gaps(out, side, runs, style);
    rows_put_window(out, side, runs);
}

/* A finding about a function of --time is shown in full even if both sides have it, since the user
 * asked about that function. */
static bool is_on_a_function(const struct finding *finding)
{
    return !strncmp(finding->text, "--time ", strlen("--time "));
}

static void put_new_findings(struct buffer *out, const struct comparison *comparison, bool named,
                             const struct style *style)
{
    struct runs earlier = {comparison->after.items, 0};
    for (; earlier.count < comparison->after.count; earlier.count++) {
        const struct analysis *run = earlier.items[earlier.count];
        buffer_each (const struct finding, finding, &run->findings)
            if (compare_is_new(comparison, run, finding->code) &&
                !runs_have_finding(earlier, finding->code))
                put_warning(out, style, "new%s%s: %s", named ? " in " : "",
                            named ? comparison->after_name : "", finding->text);
            else if (!earlier.count && is_on_a_function(finding))
                put_warning(out, style, "%s", finding->text);
    }
}

/* Findings that the reference has too do not explain a change, so only their codes are listed. */
static void put_shared_findings(struct buffer *out, const struct comparison *first)
{
    struct map named = {0};
    for (size_t i = 0; i < first->before.count; i++) {
        buffer_each (const struct finding, finding, &first->before.items[i]->findings) {
            bool shared = false;
            comparison_each (comparison, first)
                shared |= runs_have_finding(comparison->after, finding->code);
            if (!shared || is_on_a_function(finding) || map_find(&named, text_of(finding->code)))
                continue;
            if (!named.count)
                buffer_printf(out, "note: Found on %s sides", first->next ? "several" : "both");
            buffer_printf(out, "%s%s", named.count ? ", " : ": ", finding->code);
            map_add(&named, text_of(finding->code), 0);
        }
    }
    buffer_puts(out, named.count ? ". --report on one side says more.\n" : "");
    map_free(&named);
}

static void put_method(struct buffer *out, const struct comparison *first)
{
    size_t fewest = first->before.count;
    size_t most = fewest;
    comparison_each (comparison, first) {
        fewest = min_size(fewest, comparison->after.count);
        most = comparison->after.count > most ? comparison->after.count : most;
    }
    if (fewest < 2) {
        buffer_puts(out,
                    "note: With a single run on a side, benchline cannot tell a change from "
                    "noise. Use --baseline with several runs, or compare folders of repeats.\n");
        return;
    }
    buffer_printf(out, "note: Medians of %zu", fewest);
    if (most > fewest)
        buffer_printf(out, " to %zu", most);
    buffer_printf(out, " runs a side%s; ratios to %s, with their 95%% intervals.\n",
                  first->next ? "" : ", ± their spread", first->before_name);
}

void comparison_build(struct document *document, const struct comparison *first)
{
    struct buffer *out = &document->text;
    const struct style *style = &document->style;
    comparison_explain(&document->headline, first);
    comparison_put_lines(out, first, style);
    document->sentences_from = out->size;
    (first->next ? add_sides_table : add_pair_table)(document, first);
    const struct comparison *last = first;
    put_caveats(out, first->before_name, first->before, style);
    comparison_each (comparison, first) {
        put_caveats(out, comparison->after_name, comparison->after, style);
        put_new_findings(out, comparison, first->next != NULL, style);
        put_what_if(out, comparison->after, comparison->before, style);
        last = comparison;
    }
    put_what_if(out, first->before, first->after, style);
    rows_put_input(out, last->after, style);
    put_shared_findings(out, first);
    put_method(out, first);
}
