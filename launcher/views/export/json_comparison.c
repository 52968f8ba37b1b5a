/* Its names are promised to users: add, but never rename or remove. */
#include "views/export/json_comparison.h"

#include "base/json_write.h"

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
    static const char *const KINDS[] = {"total", "call",       "function",
                                        "phase", "phase_peak", "metric"};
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
    if (row->units_differ)
        json_bool(out, "units_differ", true);
    json_double(out, "ratio", row->contrast.ratio);
    json_double(out, "ratio_low", row->contrast.interval.low);
    json_double(out, "ratio_high", row->contrast.interval.high);
    if (row->contrast.noise != NOISE_UNKNOWN)
        json_bool(out, "within_noise", row->contrast.noise == NOISE_WITHIN);
    buffer_putc(out, '}');
}

void json_put_comparison(struct buffer *out, const struct comparison *comparison)
{
    json_open(out, "comparison", '{');
    json_int(out, "before_runs", (int64_t)comparison->before.count);
    json_int(out, "after_runs", (int64_t)comparison->after.count);
    if (comparison->gate != GATE_NONE)
        json_bool(out, "passed", comparison->gate == GATE_PASSED);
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
    json_open(out, "rows", '[');
    buffer_each (const struct row, row, &comparison->rows)
        put_row(out, NULL, row);
    buffer_puts(out, "]}");
}
