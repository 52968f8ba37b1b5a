/* Thinning. Series keep the extremes of each slot, bars the longest, and lines an even spread that
 * favours those a reader looks for. At their worst the budgets add up to a page of 9 MB. */
#include "views/chart/data.h"

#include <stdlib.h>

#include "base/utf8.h"

#define POINTS_MAX ((size_t)8192)
#define POINTS_MIN 8
#define LINE_BYTES_MAX ((size_t)2400 * 1000)
#define LINE_OVERHEAD 32
#define FIRST_LINES 20
#define VALUE_MAX ((1LL << 40) - 1) /* files can hold any number */
#define LAST_LINES_ONE_IN 8         /* of the budget */

/* What raises a line's priority. */
enum { AFTER_SILENCE = 6, ON_STDERR = 8, FIRST_OR_PHASE = 20 };

static const size_t BARS_MAX[] = {[SPAN_CALL] = 8000, [SPAN_PHASE] = 2000, [SPAN_MARK] = 500};
CHECK_ROWS(BARS_MAX, SPAN_KINDS);

/* Several runs are drawn without the kinds of RSS, which leaves each twice the points. */
static size_t points_max(const struct chart *chart)
{
    size_t count = min_size(POINTS_MAX, 2 * POINTS_MAX / chart->share);
    return count < POINTS_MIN ? POINTS_MIN : count;
}

static size_t bars_max(const struct chart *chart, size_t kind)
{
    return (BARS_MAX[kind] + chart->share - 1) / chart->share;
}

static bool merge_point(struct point *into, const struct point *point, int shift)
{
    if (into->t_ns >> shift != point->t_ns >> shift)
        return false;
    into->low = min64(into->low, point->low);
    into->high = max64(into->high, point->high);
    into->last = point->last;
    return true;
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

void chart_add_value(struct chart *chart, enum series_kind kind, int64_t t_ns, int64_t value)
{
    if (value == ABSENT)
        return;
    value = min64(max64(value, 0), VALUE_MAX);
    struct series *series = &chart->series[kind];
    struct point point = {t_ns, value, value, value};
    series->peak = max64(series->peak, value);
    size_t count = BUFFER_COUNT(&series->points, struct point);
    if (count) {
        struct point *last = &BUFFER_ITEMS(&series->points, struct point)[count - 1];
        if (last->last == value || merge_point(last, &point, series->shift))
            return;
    }
    buffer_append(&series->points, &point, sizeof point);
    thin_series(series, points_max(chart));
}

/* Scatters bars of equal length, so that those kept cover the whole run. */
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

static void thin_bars(struct bars *bars, size_t limit)
{
    size_t count = BUFFER_COUNT(&bars->items, struct bar);
    if (count <= limit)
        return;
    qsort(bars->items.data, count, sizeof(struct bar), by_importance);
    bars->items.size = limit * sizeof(struct bar);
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

    utf8_copy(bar.name, sizeof bar.name, span->name);

    struct bars *bars = &chart->bars[span->kind];
    bars->seen++;
    buffer_append(&bars->items, &bar, sizeof bar);
    size_t limit = bars_max(chart, span->kind);
    if (BUFFER_COUNT(&bars->items, struct bar) >= 2 * limit)
        thin_bars(bars, limit);
}

/* Drops the lines of too low a priority, except for the last ones, which fill `tail_cost`. */
static void drop_lines(struct lines *lines, size_t tail_cost)
{
    struct kept_line *items = BUFFER_ITEMS(&lines->items, struct kept_line);
    size_t remaining = lines->cost;
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&lines->items, struct kept_line); i++) {
        bool keep = items[i].priority >= lines->least_priority || remaining <= tail_cost;
        remaining -= items[i].cost;
        if (keep) {
            items[kept++] = items[i];
        } else {
            lines->cost -= items[i].cost;
            free(items[i].text);
        }
    }
    lines->items.size = kept * sizeof *items;
}

static void thin_lines(struct lines *lines, size_t budget)
{
    if (lines->cost <= budget)
        return;
    drop_lines(lines, budget / LAST_LINES_ONE_IN);
    while (lines->cost > budget - budget / 4) {
        lines->least_priority++;
        drop_lines(lines, budget / LAST_LINES_ONE_IN);
    }
}

/* Every second line has at least 1, every fourth at least 2, and so on. So raising the least
 * priority by one drops half of the lines, evenly. */
static int line_priority(const struct lines *lines, bool is_error, int64_t t_ns, bool starts_phase)
{
    int priority = __builtin_ctzll((uint64_t)lines->seen);
    priority += lines->seen <= FIRST_LINES || starts_phase ? FIRST_OR_PHASE : 0;
    priority += t_ns - lines->last_t_ns >= SECOND ? AFTER_SILENCE : 0;
    return priority + (is_error ? ON_STDERR : 0);
}

void chart_add_line(struct chart *chart, const struct line_event *line, int64_t t_ns,
                    bool starts_phase)
{
    struct lines *lines = &chart->lines;
    struct buffer plain = {0};
    struct buffer text = {0};
    size_t width = utf8_show_short(&text, utf8_strip_escapes(line->text, &plain), CHART_LINE_WIDTH);
    lines->shortened += width == CHART_LINE_WIDTH;
    struct kept_line kept = {
        .t_ns = t_ns,
        .number = ++lines->seen,
        .text = text_copy(buffer_text(&text)),
        .cost = LINE_OVERHEAD + text.size,
        .is_error = line->stream == STREAM_STDERR,
    };
    for (const char *c = kept.text; (c = strpbrk(c, "<\\\"")); c++)
        kept.cost += *c == '<' ? strlen("u003c") : 1; /* escaped */
    kept.priority = line_priority(lines, kept.is_error, t_ns, starts_phase);
    buffer_free(&plain);
    buffer_free(&text);

    lines->last_t_ns = t_ns;
    lines->cost += kept.cost;
    buffer_append(&lines->items, &kept, sizeof kept);
    thin_lines(lines, LINE_BYTES_MAX / chart->share);
}

static void shrink(struct buffer *buffer)
{
    struct buffer tight = {0};
    buffer_append(&tight, buffer->data, buffer->size);
    buffer_free(buffer);
    *buffer = tight;
}

void chart_thin(struct chart *chart, size_t share)
{
    if (share > chart->share)
        chart->share = share;
    for (size_t kind = 0; kind < SERIES_KINDS; kind++) {
        thin_series(&chart->series[kind], points_max(chart));
        shrink(&chart->series[kind].points);
    }
    for (size_t kind = 0; kind < SPAN_KINDS; kind++) {
        struct buffer *items = &chart->bars[kind].items;
        thin_bars(&chart->bars[kind], bars_max(chart, kind));
        shrink(items);
        if (items->size)
            qsort(items->data, BUFFER_COUNT(items, struct bar), sizeof(struct bar), by_start);
    }
    thin_lines(&chart->lines, LINE_BYTES_MAX / chart->share);
    shrink(&chart->lines.items);
}

void chart_free(struct chart *chart)
{
    for (size_t kind = 0; kind < SERIES_KINDS; kind++)
        buffer_free(&chart->series[kind].points);
    for (size_t kind = 0; kind < SPAN_KINDS; kind++)
        buffer_free(&chart->bars[kind].items);
    buffer_each (struct kept_line, line, &chart->lines.items)
        free(line->text);
    buffer_free(&chart->lines.items);
}
