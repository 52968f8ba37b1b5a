/* Stores a chart's points and bars, and thins them when there are too many. A series keeps the
 * extremes of each slot of time, and a list of bars keeps the longest. Together they take at most 7
 * MB of a page, and the output lines get the rest. */
#include "views/chart/data.h"

#include <stdlib.h>

#include "base/utf8.h"

#define POINTS_MAX ((size_t)8192)
#define POINTS_MIN 8
#define TIMED_MAX 64
#define LEADERS_MAX 2000
#define COARSE_POINTS_ONE_IN 4 /* of what other series get */

static const size_t BARS_MAX[] = {[SPAN_CALL] = 8000, [SPAN_PHASE] = 2000, [SPAN_MARK] = 500};
CHECK_ROWS(BARS_MAX, SPAN_KINDS);

/* Several runs are drawn without the kinds of RSS, which leaves each twice the points. */
static size_t points_max(const struct chart *chart)
{
    size_t count = min_size(POINTS_MAX, 2 * POINTS_MAX / chart->divisor);
    return count < POINTS_MIN ? POINTS_MIN : count;
}

static size_t share_of(const struct chart *chart, size_t most)
{
    return (most + chart->divisor - 1) / chart->divisor;
}

void point_merge(struct point *into, const struct point *later)
{
    if (later->low != GAP)
        into->low = into->low == GAP ? later->low : min64(into->low, later->low);
    into->high = max64(into->high, later->high);
    into->last = later->last;
}

static bool merge_point(struct point *into, const struct point *point, int shift)
{
    bool same_slot = into->t_ns >> shift == point->t_ns >> shift;
    if (same_slot)
        point_merge(into, point);
    return same_slot;
}

static void thin_series(struct series *series, size_t limit)
{
    struct point *points = BUFFER_ITEMS(&series->points, struct point);
    while (BUFFER_COUNT(&series->points, struct point) > limit) {
        series->shift++;
        size_t kept = 1;
        for (size_t i = 1; i < BUFFER_COUNT(&series->points, struct point); i++)
            if (!merge_point(&points[kept - 1], &points[i], series->shift))
                points[kept++] = points[i];
        series->points.size = kept * sizeof *points;
    }
}

static struct point *last_point(const struct series *series)
{
    size_t count = BUFFER_COUNT(&series->points, struct point);
    return count ? &BUFFER_ITEMS(&series->points, struct point)[count - 1] : NULL;
}

static void add_point(struct series *series, int64_t t_ns, int64_t value, size_t limit)
{
    struct point point = {t_ns, value, value, value};
    struct point *last = last_point(series);
    series->peak = max64(series->peak, value);
    if (last && merge_point(last, &point, series->shift))
        return;
    buffer_append(&series->points, &point, sizeof point);
    thin_series(series, limit);
}

static size_t series_points_max(const struct chart *chart, const struct series *series)
{
    return points_max(chart) / (series->is_coarse ? COARSE_POINTS_ONE_IN : 1);
}

void chart_add_value(struct chart *chart, struct series *series, int64_t t_ns, int64_t value)
{
    if (!series || value == ABSENT)
        return;
    value = min64(max64(value, 0), CHART_VALUE_MAX);
    const struct point *last = last_point(series);
    if (!last || last->last != value)
        add_point(series, t_ns, value, series_points_max(chart, series));
}

void chart_add_total(struct chart *chart, struct series *series, int64_t from_ns, int64_t to_ns,
                     int64_t total)
{
    total = min64(total, CHART_VALUE_MAX);
    if (!series || total <= series->peak)
        return;
    size_t limit = series_points_max(chart, series);
    if (!series->points.size)
        add_point(series, 0, 0, limit);
    from_ns = max64(bounded_time(from_ns), last_point(series)->t_ns);
    add_point(series, from_ns, series->peak, limit);
    add_point(series, max64(bounded_time(to_ns), from_ns), total, limit);
}

void chart_add_gap(struct chart *chart, struct series *series, int64_t t_ns)
{
    const struct point *last = last_point(series);
    if (last && last->last != GAP)
        add_point(series, t_ns, GAP, series_points_max(chart, series));
}

struct series *chart_timed(struct chart *chart, const char *name)
{
    struct series *series = map_obtain(&chart->timed, text_of(name), sizeof *series, TIMED_MAX);
    if (series)
        series->is_coarse = true;
    return series;
}

/* A hash that breaks ties between bars of equal length, so that those kept cover the whole run. */
static int64_t scatter(const struct bar *bar)
{
    return (int64_t)(((uint64_t)bar->start_ns * 0x9e3779b97f4a7c15) >> 1);
}

static int by_importance(const void *left, const void *right)
{
    const struct bar *a = left;
    const struct bar *b = right;
    if (a->unfinished != b->unfinished)
        return b->unfinished - a->unfinished;
    int longer = ORDER_OF(b->end_ns - b->start_ns, a->end_ns - a->start_ns);
    return longer ? longer : ORDER_OF(scatter(a), scatter(b));
}

static int by_start(const void *left, const void *right)
{
    const struct bar *a = left;
    const struct bar *b = right;
    return a->start_ns != b->start_ns ? ORDER_OF(a->start_ns, b->start_ns) : a->lane - b->lane;
}

static int by_bytes(const void *left, const void *right)
{
    const struct bar *a = left;
    const struct bar *b = right;
    return a->bytes != b->bytes ? ORDER_OF(b->bytes, a->bytes) : by_importance(a, b);
}

typedef int bar_order(const void *left, const void *right);

static void thin_bars(struct bars *bars, size_t limit, bar_order *first_to_keep)
{
    size_t count = BUFFER_COUNT(&bars->items, struct bar);
    if (count <= limit)
        return;
    qsort(bars->items.data, count, sizeof(struct bar), first_to_keep);
    bars->items.size = limit * sizeof(struct bar);
}

static void add_bar(struct bars *bars, const struct bar *bar, size_t limit,
                    bar_order *first_to_keep)
{
    bars->seen++;
    buffer_append(&bars->items, bar, sizeof *bar);
    if (BUFFER_COUNT(&bars->items, struct bar) >= 2 * limit)
        thin_bars(bars, limit, first_to_keep);
}

void chart_add_leader(struct chart *chart, const struct bar *leader)
{
    add_bar(&chart->processes.leaders, leader, share_of(chart, LEADERS_MAX), by_bytes);
}

const char *op_function(const struct op *op)
{
    static const char PREFIX[] = FUNCTION_OP " ";
    return strncmp(op->name, PREFIX, strlen(PREFIX)) ? NULL : op->name + strlen(PREFIX);
}

void chart_add_span(struct chart *chart, const struct span *span)
{
    const struct call *call = span->call;
    struct bar bar = {
        .start_ns = span->start_ns,
        .end_ns = span->end_ns,
        .bytes = call ? call->bytes : ABSENT,
        .tid = span->tid,
        .stack = call ? call->record->stack : ABSENT,
        .op = call ? call->op : NULL,
        .lane = span->lane,
        .unfinished = span->unfinished,
        .failed = call && call->failed,
    };
    const char *function = call ? op_function(call->op) : NULL;
    if (function) {
        bar.bytes = difference64(call->record->rss_after_bytes, call->record->rss_before_bytes);
        /* It needs a name and a colour even if it never returns. */
        chart_timed(chart, function);
    }
    utf8_copy(bar.name, sizeof bar.name, span->name);
    add_bar(&chart->bars[span->kind], &bar, share_of(chart, BARS_MAX[span->kind]), by_importance);
}

static void shrink(struct buffer *buffer)
{
    struct buffer tight = {0};
    buffer_append(&tight, buffer->data, buffer->size);
    buffer_free(buffer);
    *buffer = tight;
}

static void fit_series(const struct chart *chart, struct series *series)
{
    thin_series(series, series_points_max(chart, series));
    shrink(&series->points);
}

static void fit_bars(struct bars *bars, size_t limit, bar_order *first_to_keep)
{
    struct buffer *items = &bars->items;
    thin_bars(bars, limit, first_to_keep);
    shrink(items);
    if (items->size)
        qsort(items->data, BUFFER_COUNT(items, struct bar), sizeof(struct bar), by_start);
}

void chart_thin(struct chart *chart, size_t divisor)
{
    if (divisor > chart->divisor)
        chart->divisor = divisor;
    for (size_t kind = 0; kind < SERIES_KINDS; kind++)
        fit_series(chart, &chart->series[kind]);
    map_each (struct series, series, &chart->timed)
        fit_series(chart, series);
    for (size_t kind = 0; kind < SPAN_KINDS; kind++)
        fit_bars(&chart->bars[kind], share_of(chart, BARS_MAX[kind]), by_importance);

    struct process_curves *processes = &chart->processes;
    buffer_each (struct process_curve, curve, &processes->curves)
        fit_series(chart, &curve->series);
    if (processes->leader.bytes)
        chart_add_leader(chart, &processes->leader);
    processes->leader.bytes = 0;
    fit_bars(&processes->leaders, share_of(chart, LEADERS_MAX), by_bytes);
}

void chart_thin_lines(struct chart *chart, size_t budget)
{
    if (chart->lines.cost <= budget)
        return;
    kept_lines_thin(&chart->lines, budget);
    shrink(&chart->lines.items);
    shrink(&chart->lines.texts);
}

void chart_free(struct chart *chart)
{
    for (size_t kind = 0; kind < SERIES_KINDS; kind++)
        buffer_free(&chart->series[kind].points);
    for (size_t kind = 0; kind < SPAN_KINDS; kind++)
        buffer_free(&chart->bars[kind].items);
    map_each (struct series, series, &chart->timed)
        buffer_free(&series->points);
    map_free(&chart->timed);
    buffer_each (struct process_curve, curve, &chart->processes.curves)
        buffer_free(&curve->series.points);
    buffer_free(&chart->processes.curves);
    buffer_free(&chart->processes.leaders.items);
    kept_lines_free(&chart->lines);
}
