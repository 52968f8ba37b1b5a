/* A row for each metric. */
#include "views/text/metrics.h"

#include <inttypes.h>

#include "base/units.h"

#define ROWS_SHOWN 8

void metrics_write(struct buffer *out, const struct analysis *run, const struct style *style)
{
    const struct map *metrics = &run->metrics.by_name;
    if (!metrics->count)
        return;
    put_heading(out, style, "metrics", ROW_NAME_WIDTH);
    buffer_printf(out, "%7s %10s %10s %10s %10s\n", "count", "min", "max", "sum", "last");
    size_t shown = 0;
    map_each (const struct metric, metric, metrics) {
        if (shown++ == ROWS_SHOWN) {
            buffer_printf(out, "  and %zu more, in --export-json\n", metrics->count - ROWS_SHOWN);
            break;
        }
        put_row_name(out, map_key(metric));
        buffer_printf(out, "%7" PRId64 " %10s %10s %10s %10s%s%s\n", metric->count,
                      label_number(metric->min).s, label_number(metric->max).s,
                      label_number(metric->sum).s, label_number(metric->last).s,
                      metric->unit[0] ? " " : "", metric->unit);
    }
}
