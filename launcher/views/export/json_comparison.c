/* The part of --export-json that is about a comparison. Its names are promised to users too. */
#include "analysis/compare/gate.h"
#include "views/export/json.h"

static void put_figure(struct buffer *out, const char *key, struct figure figure)
{
    if (!figure.runs)
        return;
    json_open(out, key, '{');
    json_int(out, "runs", (int64_t)figure.runs);
    json_double(out, "median", figure.median);
    if (figure.runs > 1)
        json_double(out, "spread", figure.spread);
    buffer_putc(out, '}');
}

static void put_row(struct buffer *out, const char *key, const struct row *row)
{
    static const char *const KINDS[] = {"total",  "call",   "function", "phase",    "phase_peak",
                                        "metric", "kernel", "profile",  "peak_site"};
    static const char *const UNITS[] = {"ns", "bytes", NULL};
    CHECK_ROWS(KINDS, ROW_KIND_COUNT);
    CHECK_ROWS(UNITS, UNIT_COUNT);
    json_open(out, key, '{');
    json_string(out, "kind", KINDS[row->kind]);
    json_text(out, "name", row->name);
    json_string(out, "unit", row->metric_unit[0] ? row->metric_unit : UNITS[row->unit]);
    put_figure(out, "before", row->before);
    put_figure(out, "after", row->after);
    if (row->comparable)
        json_double(out, "change", row->change);
    if (row_count_changed(row)) {
        json_double(out, "before_count", row->counts[0]);
        json_double(out, "after_count", row->counts[1]);
    }
    if (row->units_differ)
        json_bool(out, "units_differ", true);
    json_double(out, "ratio", row->contrast.ratio);
    json_double(out, "ratio_low", row->contrast.interval.low);
    json_double(out, "ratio_high", row->contrast.interval.high);
    if (row->contrast.noise != NOISE_UNKNOWN)
        json_bool(out, "within_noise", row->contrast.noise == NOISE_WITHIN);
    buffer_putc(out, '}');
}

static void put_judged(struct buffer *out, const struct comparison *comparison)
{
    json_bool(out, "passed", gate_has_passed(comparison));
    json_open(out, "judged", '[');
    struct buffer name = {0};
    buffer_each (const struct judgement, judgement, &comparison->judged) {
        if (judgement->outcome == OUTCOME_NOT_JUDGED)
            continue;
        name.size = 0;
        judgement_put_name(&name, judgement);
        json_open(out, NULL, '{');
        json_text(out, "name", buffer_text(&name));
        json_double(out, "limit", judgement->limit);
        json_string(out, "outcome", OUTCOME_NAMES[judgement->outcome]);
        json_string(out, "reason", judgement->reason);
        json_int(out, "runs_needed",
                 judgement->runs_needed ? (int64_t)judgement->runs_needed : ABSENT);
        buffer_putc(out, '}');
    }
    buffer_free(&name);
    buffer_putc(out, ']');
}

static void put_comparison(struct buffer *out, const char *key, const struct comparison *comparison)
{
    json_open(out, key, '{');
    json_string(out, "before_name", comparison->before_name);
    json_string(out, "after_name", comparison->after_name);
    json_int(out, "before_runs", (int64_t)comparison->before.count);
    json_int(out, "after_runs", (int64_t)comparison->after.count);
    if (comparison->judged.size)
        put_judged(out, comparison);
    put_row(out, "wall", &comparison->wall);
    put_row(out, "cpu", &comparison->cpu);
    put_row(out, "peak_rss", &comparison->peak);
    put_row(out, "system_cpu", &comparison->system);
    put_row(out, "faults", &comparison->faults);
    const struct row *all = &comparison->causes[CAUSE_ALL];
    if (all->comparable) {
        json_int(out, "explained_ns", round64(all->change));
        json_int(out, "unexplained_ns", round64(comparison->wall.change - all->change));
        json_open(out, "causes_ns", '{');
        for (int cause = 0; cause < CAUSE_ALL; cause++)
            if (comparison->causes[cause].comparable)
                json_int(out, CAUSE_NAMES[cause], round64(comparison->causes[cause].change));
        buffer_putc(out, '}');
    }
    if (comparison->profile.function) {
        json_open(out, "profile_cause", '{');
        json_put_function(out, comparison->profile.function);
        json_int(out, "change_ns", round64(comparison->profile.change_ns));
        buffer_putc(out, '}');
    }
    json_open(out, "rows", '[');
    buffer_each (const struct row, row, &comparison->rows)
        put_row(out, NULL, row);
    buffer_puts(out, "]}");
}

void json_put_comparisons(struct buffer *out, const struct comparison *comparison)
{
    if (comparison && comparison->next) {
        json_open(out, "comparisons", '[');
        comparison_each (pair, comparison)
            put_comparison(out, NULL, pair);
        buffer_putc(out, ']');
    }
    comparison_each (pair, comparison)
        if (!pair->next)
            put_comparison(out, "comparison", pair);
}
