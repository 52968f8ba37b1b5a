/* The answer first, then the table, then what could make the two sides unlike. */
#include "views/text/comparison.h"

#include "base/units.h"
#include "base/utf8.h"

#define NAME_WIDTH 30
#define ROWS_OF_A_UNIT 8
#define LEAST_SHOWN_CHANGE 0.0005
#define CAUSE_NAMED_FROM_SHARE 0.1
#define MAIN_CAUSE_FROM_SHARE 0.5

static struct label label_value(enum row_unit unit, double value)
{
    return unit == UNIT_NS      ? label_duration(round64(value))
           : unit == UNIT_BYTES ? label_bytes(round64(value))
                                : label_number(value);
}

static const char *plus(double value)
{
    return value > 0 ? "+" : "";
}

void comparison_explain(struct buffer *out, const struct comparison *comparison)
{
    const struct row *wall = &comparison->wall;
    const struct row *all = &comparison->causes[CAUSE_ALL];
    buffer_printf(out, "Wall time went from %s to %s (%s%s)%s.",
                  label_value(UNIT_NS, wall->before.median).s,
                  label_value(UNIT_NS, wall->after.median).s, plus(wall->change),
                  label_value(UNIT_NS, wall->change).s,
                  wall->noise == NOISE_WITHIN ? ", which is within noise" : "");
    if (!all->comparable) {
        buffer_puts(out,
                    " Calls could not be seen on both sides, so their part in that is unknown.");
        return;
    }
    double rest = wall->change - all->change;
    bool estimated = magnitude(comparison->refault.change) >= MILLISECOND;
    buffer_printf(out, " Timed calls%s account for %s%s of that; %s%s lies outside them.",
                  estimated ? ", with an estimate for faulting back what trims released," : "",
                  plus(all->change), label_value(UNIT_NS, all->change).s, plus(rest),
                  label_value(UNIT_NS, rest).s);
    enum cause cause = compare_main_cause(comparison);
    double change = comparison->causes[cause].change;
    double share = magnitude(wall->change) > 0 ? change / wall->change : 0;
    if (share >= CAUSE_NAMED_FROM_SHARE && wall->noise != NOISE_WITHIN)
        buffer_printf(out, " %s is %s: %s%s, %s of the change.",
                      share >= MAIN_CAUSE_FROM_SHARE ? "The main cause" : "One cause",
                      CAUSE_NAMES[cause], plus(change), label_value(UNIT_NS, change).s,
                      label_percent(share).s);
}

static void put_figure(struct buffer *out, const struct row *row, struct figure figure,
                       bool repeats)
{
    const char *missing = row->kind == ROW_CALL ? "not seen" : "-";
    buffer_printf(out, " %11s", figure.runs ? label_value(row->unit, figure.median).s : missing);
    if (figure.runs > 1)
        buffer_printf(out, " ± %-9s", label_value(row->unit, figure.spread).s);
    else if (repeats)
        buffer_printf(out, "%12s", "");
}

static void put_row(struct buffer *out, const struct row *row, bool repeats)
{
    static const char *const PREFIXES[] = {"", "call ", "phase ", "peak in ", "metric "};
    CHECK_ROWS(PREFIXES, ROW_KIND_COUNT);
    buffer_puts(out, PREFIXES[row->kind]);
    utf8_show_column(out, row->name, NAME_WIDTH - strlen(PREFIXES[row->kind]));
    put_figure(out, row, row->before, repeats);
    put_figure(out, row, row->after, repeats);
    if (row->comparable) {
        struct buffer change = {0};
        buffer_printf(&change, "%s%s", plus(row->change), label_value(row->unit, row->change).s);
        buffer_printf(out, " %12s", buffer_string(&change));
        buffer_free(&change);
    }
    if (row->units_differ)
        buffer_printf(out, " %12s", "units differ");
    double relative = row_relative_change(row);
    if (magnitude(relative) >= LEAST_SHOWN_CHANGE)
        buffer_printf(out, " %+8.1f%%", 100 * relative);
    buffer_puts(out, row->noise == NOISE_WITHIN ? "  within noise\n" : "\n");
}

static void put_table(struct buffer *out, const struct comparison *comparison,
                      const struct style *style)
{
    bool repeats = comparison->before.count > 1 || comparison->after.count > 1;
    int gap = repeats ? 12 : 0;
    buffer_printf(out, "%s%*s %11s%*s %11s%*s %12s%s\n", style->bold, NAME_WIDTH, "", "before", gap,
                  "", "after", gap, "", "change", style->plain);
    put_row(out, &comparison->wall, repeats);
    put_row(out, &comparison->cpu, repeats);
    if (comparison->system.comparable)
        put_row(out, &comparison->system, repeats);
    put_row(out, &comparison->peak, repeats);
    if (comparison->faults.comparable)
        put_row(out, &comparison->faults, repeats);
    size_t shown[UNIT_COUNT] = {0};
    size_t hidden = 0;
    buffer_each (const struct row, row, &comparison->rows) {
        if (row->kind == ROW_CALL || shown[row->unit]++ < ROWS_OF_A_UNIT)
            put_row(out, row, repeats);
        else
            hidden++;
    }
    if (hidden)
        buffer_printf(out, "and %zu smaller changes, in --export-json\n", hidden);
}

static void put_caveats(struct buffer *out, const char *side, struct runs runs,
                        const struct style *style)
{
    size_t failed = compare_count_failed(runs);
    if (failed)
        put_warning(
            out, style,
            "%s: %zu of %zu runs failed or are incomplete, so they may have done less work.", side,
            failed, runs.count);
    static const char *const GAPS[] = {
        "some calls could not be seen",
        "metrics were NaN or infinite; those values are left out",
        "some values could not be read as metrics",
    };
    size_t counts[COUNT_OF(GAPS)] = {0};
    for (size_t i = 0; i < runs.count; i++) {
        const struct analysis *run = runs.items[i];
        counts[0] += run->coverage == RUN_COVERED_PARTIAL || or_zero(run->exit.dropped);
        counts[1] += run->metrics.not_finite.count > 0;
        counts[2] += run->metrics.ambiguous.count || run->metrics.cut_lines;
    }
    for (size_t i = 0; i < COUNT_OF(GAPS); i++)
        if (counts[i])
            put_warning(out, style, "%s: in %zu of %zu runs, %s.", side, counts[i], runs.count,
                        GAPS[i]);
}

static bool has_finding(struct runs runs, const char *code)
{
    for (size_t i = 0; i < runs.count; i++)
        if (analysis_has_finding(runs.items[i], code))
            return true;
    return false;
}

static void put_new_findings(struct buffer *out, const struct comparison *comparison,
                             const struct style *style)
{
    struct runs earlier = {comparison->after.items, 0};
    for (; earlier.count < comparison->after.count; earlier.count++)
        buffer_each (const struct finding, finding, &earlier.items[earlier.count]->findings)
            if (!has_finding(comparison->before, finding->code) &&
                !has_finding(earlier, finding->code))
                put_warning(out, style, "new: %s", finding->text);
}

void comparison_write(struct buffer *out, const struct comparison *comparison,
                      const struct style *style)
{
    buffer_printf(out, "%sbenchline:%s ", style->bold, style->plain);
    comparison_explain(out, comparison);
    buffer_putc(out, '\n');
    put_table(out, comparison, style);
    put_caveats(out, "before", comparison->before, style);
    put_caveats(out, "after", comparison->after, style);
    put_new_findings(out, comparison, style);
    if (comparison->wall.noise == NOISE_UNKNOWN)
        buffer_puts(out,
                    "note: With a single run on a side, benchline cannot tell a change from noise. "
                    "Compare folders of repeats for that.\n");
    else
        buffer_printf(out, "note: Medians of %zu and %zu runs, ± their spread.\n",
                      comparison->before.count, comparison->after.count);
}
