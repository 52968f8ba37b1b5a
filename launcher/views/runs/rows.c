/* The rows of a comparison or of repeats: a harness's results, then the totals, then the rest. */
#include <stdio.h>

#include "base/utf8.h"
#include "views/runs/comparison.h"

#define ROWS_OF_A_UNIT 8
#define HARNESS_ROWS 12
#define PAGE_ROWS_OF_A_KIND 250
#define ROW_NAME_MAX 44

/* In the program's own unit, unless that is ns or ns/op, which harnesses print for any length of
 * time. Repeats rarely agree on more than four digits, but a large number keeps its whole part. */
static struct label label_metric(double value, const char *unit)
{
    struct label label;
    bool large = magnitude(value) >= 1000 && magnitude(value) < 1e15;
    if (large && (!strcmp(unit, "ns") || !strcmp(unit, "ns/op")))
        snprintf(label.s, sizeof label.s, "%.24s%.3s", label_duration(round64(value)).s,
                 unit + strlen("ns"));
    else
        snprintf(label.s, sizeof label.s, large ? "%.0f%s%s" : "%.4g%s%s", value,
                 unit[0] ? " " : "", unit);
    return label;
}

struct label row_label(const struct row *row, double value)
{
    return row->unit == UNIT_NS      ? label_duration(round64(value))
           : row->unit == UNIT_BYTES ? label_bytes(round64(value))
                                     : label_metric(value, row->metric_unit);
}

struct label row_signed_label(const struct row *row, double value)
{
    struct label label;
    snprintf(label.s, sizeof label.s, "%s%.*s", value > 0 ? "+" : "", (int)sizeof label.s - 2,
             row_label(row, value).s);
    return label;
}

struct label label_ratio(double ratio)
{
    struct label label;
    int decimals = ratio >= 100 ? 0 : ratio >= 10 ? 1 : ratio >= 1.1 ? 2 : 3;
    bool extreme = ratio >= 1e6 || (ratio > 0 && ratio < 0.01);
    snprintf(label.s, sizeof label.s, extreme ? "%.*g" : "%.*f", extreme ? 2 : decimals, ratio);
    return label;
}

struct label row_count_label(const struct row *row)
{
    struct label label;
    snprintf(label.s, sizeof label.s, "mean of %.10s, then of %.10s",
             label_number(row->counts[0]).s, label_number(row->counts[1]).s);
    return label;
}

static bool is_timed(const struct row *row)
{
    return row->kind == ROW_CALL || row->kind == ROW_FUNCTION;
}

/* The page has room for all. In text, a comparison leaves out what did not move, unless the user
 * asked for it or only one side has it. */
static bool is_shown(const struct table *table, const struct comparison *comparison,
                     const struct row *row)
{
    if (row_is_main_total(comparison, row))
        return true;
    if (row->mixed || (row->kind == ROW_TOTAL && !row_is_on_every_side(comparison, row)))
        return false;
    if (table->is_full || !comparison->after.count || row->kind == ROW_FUNCTION ||
        row->is_asked_for)
        return true;
    if (row->kind == ROW_METRIC && !row->is_main_figure && row->worse == WORSE_UNKNOWN)
        return false;
    return !row->comparable || row_is_material(comparison, row) || row_count_changed(row) ||
           row == compare_main_result(comparison);
}

void figure_cells(struct table *table, const struct row *row, struct figure figure)
{
    const char *missing = is_timed(row) ? "not seen" : "-";
    cell_printf(table, "%s", figure.runs ? row_label(row, figure.median).s : missing);
    if (figure.runs > 1)
        cell_printf(table, "± %s", row_label(row, figure.spread).s);
    else
        cell_empty(table);
}

static void add_row(struct table *table, const struct row *row, row_cells *add_cells)
{
    struct buffer name = {0};
    buffer_puts(&name, row->is_result ? "" : ROW_PREFIXES[row->kind]);
    utf8_show_short(&name, row->name, ROW_NAME_MAX - name.size);
    table_add_row(table, buffer_text(&name));
    buffer_free(&name);
    add_cells(table, row);
}

void rows_add(struct table *table, const struct comparison *comparison, row_cells *add_cells)
{
    size_t results_max = table->is_full ? PAGE_ROWS_OF_A_KIND : HARNESS_ROWS;
    size_t of_a_unit_max = table->is_full ? PAGE_ROWS_OF_A_KIND : ROWS_OF_A_UNIT;
    size_t results = 0;
    buffer_each (const struct row, row, &comparison->rows) {
        if (row->is_result && is_shown(table, comparison, row) && results++ < results_max)
            add_row(table, row, add_cells);
        else
            table->left_out += row->is_result;
    }
    const struct row *totals[] = {&comparison->wall, &comparison->cpu, &comparison->system,
                                  &comparison->peak, &comparison->faults};
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        if (is_shown(table, comparison, totals[i]))
            add_row(table, totals[i], add_cells);
    size_t shown[UNIT_COUNT] = {0};
    buffer_each (const struct row, row, &comparison->rows) {
        if (row->is_result || row->mixed)
            continue;
        if (is_shown(table, comparison, row) &&
            (is_timed(row) || shown[row->unit]++ < of_a_unit_max))
            add_row(table, row, add_cells);
        else
            table->left_out++;
    }
    if (comparison->after.count)
        table->rest = "more that changed less";
}

static bool has_untimed_calls(const struct analysis *run)
{
    map_each (const struct timed_function, function, &run->functions.names)
        if (function->untimed > 0)
            return true;
    return false;
}

void rows_put_gaps(struct buffer *out, const char *side, struct runs runs,
                   const struct style *style)
{
    static const char *const GAPS[] = {
        "some calls could not be seen",
        "metrics were NaN or infinite; those values are left out",
        "some values could not be read as metrics",
        "the job was suspended, which its wall time includes",
        "some calls of a timed function had no return, so their time is missing",
        "the command or its settings are not those of the first run",
        "a benchmark reported an error",
        "there were too many results, so some are left out",
    };
    size_t counts[COUNT_OF(GAPS)] = {0};
    for (size_t i = 0; i < runs.count; i++) {
        const struct analysis *run = runs.items[i];
        counts[0] += (run->coverage == RUN_COVERED_PARTIAL && !run->helpers.are_slight) ||
                     or_zero(run->exit.dropped);
        counts[1] += run->metrics.not_finite.count > 0;
        counts[2] += run->metrics.ambiguous.count || run->metrics.cut_lines;
        counts[3] += analysis_note(run, NOTE_PAUSED) != NULL;
        counts[4] += has_untimed_calls(run);
        counts[5] += !runs_are_repeats(run, runs.items[0]);
        counts[6] += run->metrics.errors.count > 0;
        counts[7] += run->metrics.results_left_out > 0;
    }
    for (size_t i = 0; i < COUNT_OF(GAPS); i++)
        if (counts[i])
            put_warning(out, style, "%sin %zu of %zu runs, %s.", side, counts[i], runs.count,
                        GAPS[i]);
}

void rows_put_input(struct buffer *out, struct runs runs, const struct style *style)
{
    bool withheld = false;
    for (size_t i = 0; i < runs.count; i++)
        withheld |= runs.items[i]->run.input_withheld;
    if (withheld)
        put_warning(out, style,
                    "The runs got no input: stdin was a pipe, which can be read only once. "
                    "Redirect a file, and each run gets all of it.");
}

void rows_put_window(struct buffer *out, const char *side, struct runs runs)
{
    int64_t to_ns = ABSENT;
    size_t failed = 0;
    for (size_t i = 0; i < runs.count; i++) {
        const struct analysis *run = runs.items[i];
        if (run->from_ns || run->goes_on)
            to_ns = max64(to_ns, sum64(run->from_ns, run->wall_ns));
        failed += run->failed_later;
    }
    if (to_ns == ABSENT)
        return;
    buffer_printf(out, "note: %sOnly the part from %s to %s is counted.", side,
                  label_duration(runs.items[0]->from_ns).s, label_duration(to_ns).s);
    if (failed)
        buffer_printf(out, " %zu of %zu runs failed after it.", failed, runs.count);
    buffer_putc(out, '\n');
}
