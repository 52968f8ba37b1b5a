/* A row for each of the most telling metrics. */
#include "views/text/metrics.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/metrics/names.h"
#include "base/units.h"
#include "base/utf8.h"

#define ROWS_SHOWN 8

static void metric_row(struct buffer *out, const struct metric *metric)
{
    /* A sum of rates, of averages or of the times of one iteration means nothing. */
    const struct metric *whole = metric->whole ? metric->whole : metric;
    bool has_sum = !metric->higher_is_better && !metric->from_harness &&
                   whole->origin != ORIGIN_DETAIL && !name_is_statistic(map_key(whole));
    put_row_name_ends(out, map_key(metric));
    buffer_printf(out, "%7" PRId64 " %10s %10s %10s %10s%s", metric->count,
                  label_number(metric->min).s, label_number(metric->max).s,
                  has_sum ? label_number(metric->sum).s : "-", label_number(metric->last).s,
                  metric->unit[0] ? " " : "");
    utf8_show(out, text_of(metric->unit));
    buffer_putc(out, '\n');
}

static void metric_rows(struct buffer *out, const struct metrics *metrics,
                        const struct style *style)
{
    size_t count;
    const struct metric **ranked = metrics_ranked(metrics, &count);
    size_t shown = min_size(count, ROWS_SHOWN);
    put_heading(out, style, "metrics", ROW_NAME_WIDTH);
    buffer_printf(out, "%7s %10s %10s %10s %10s\n", "count", "min", "max", "sum", "last");
    for (size_t i = 0; i < shown; i++)
        metric_row(out, ranked[i]);
    if (count > shown)
        buffer_printf(out, "  and %zu more, in --export-json\n", count - shown);
    free(ranked);
}

void metrics_write(struct buffer *out, const struct analysis *run, const struct style *style)
{
    const struct metrics *metrics = &run->metrics;
    if (metrics->by_name.count)
        metric_rows(out, metrics, style);
    buffer_each (const struct metric_rule, rule, &metrics->rules) {
        if (map_find(&metrics->by_name, text_of(rule->name)))
            continue;
        put_label(out, style, "metrics");
        buffer_puts(out, patterns_any(&rule->pattern) ? "no line gave a value for --metric "
                                                      : "the file has no valid rule for --metric ");
        utf8_show_short(out, text_of(rule->name), ROW_NAME_WIDTH);
        buffer_putc(out, '\n');
    }
}
