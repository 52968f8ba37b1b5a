/* Keeps the figures of each name, and keeps apart what only shares a name.
 *
 * Values of one name may measure different things ("read 5 MB in 2 s"); those of another dimension
 * then go to "read (time)". Or they may stand under different headings ("clat: avg=3" and
 * "iops: avg=900"). The metric is then mixed: it goes on gathering them all, and each heading also
 * gets a part, such as "clat avg". */
#include "analysis/metrics/metrics.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/metrics/harnesses.h"
#include "analysis/metrics/names.h"
#include "analysis/metrics/scan.h"
#include "base/utf8.h"

#define NAME_MAX_BYTES 256
/* More headings than this are messages or ids, and do not say what a value is. */
#define PARTS_MAX 24

bool metric_convert(double *value, const char *from_unit, const char *to_unit)
{
    return dimension_convert(value, text_of(from_unit), text_of(to_unit));
}

static bool is_name_of_rule(const struct metrics *metrics, struct text name)
{
    buffer_each (const struct metric_rule, rule, &metrics->rules)
        if (text_is(name, rule->name))
            return true;
    return false;
}

static bool is_of_harness(enum origin origin)
{
    return origin == ORIGIN_RESULT || origin == ORIGIN_DETAIL;
}

static void set_is_rate(struct metric *metric, bool is_rate)
{
    metric->is_rate = is_rate;
    metric->higher_is_better =
        is_rate && (metric->from_harness || !name_is_of_failures(map_key(metric)));
}

/* A new name counts against the limit of this origin. NULL past that limit. */
static struct metric *obtain(struct metrics *metrics, enum origin origin, struct text name)
{
    struct metric *metric = map_find(&metrics->by_name, name);
    if (metric)
        return metric;
    if (metrics->names[origin] >= (is_of_harness(origin) ? BENCHMARKS_MAX : METRICS_MAX)) {
        metrics->left_out++;
        metrics->results_left_out += origin == ORIGIN_RESULT;
        return NULL;
    }
    metrics->names[origin]++;
    metric = map_add(&metrics->by_name, name, sizeof *metric);
    metric->origin = origin;
    metric->order = metrics->values;
    metric->from_harness = origin == ORIGIN_RESULT;
    set_is_rate(metric, name_is_rate(name));
    return metric;
}

/* A unit outweighs the name, but a size leaves a rate one, as in "Transfer/sec: 170KB". */
static void set_unit(struct metric *metric, const char *unit)
{
    enum dimension dimension = dimension_of(text_of(unit));
    utf8_copy(metric->unit, sizeof metric->unit, text_of(unit));
    if (dimension == DIMENSION_TIME || dimension == DIMENSION_RATE)
        set_is_rate(metric, dimension == DIMENSION_RATE);
}

bool metric_accumulate(struct metric *metric, double value, const char *unit)
{
    bool is_bare_zero = !unit[0] && magnitude(value) <= 0; /* the same in any unit */
    if (!metric->unit[0] && !metric->bare && unit[0])
        set_unit(metric, unit);
    if (!is_bare_zero && strcmp(unit, metric->unit) != 0 &&
        !(metric_convert(&value, unit, metric->unit) && isfinite(value)))
        return false;
    metric->bare |= !metric->unit[0] && !is_bare_zero;
    metric->min = metric->count && metric->min < value ? metric->min : value;
    metric->max = metric->count && metric->max > value ? metric->max : value;
    metric->sum += value;
    metric->last = value;
    metric->count++;
    return true;
}

static struct metric *obtain_part(struct metrics *metrics, struct metric *whole,
                                  struct text heading)
{
    struct buffer *name = &metrics->part_name;
    name->size = 0;
    buffer_put(name, heading);
    buffer_puts(name, heading.size ? " " : "");
    buffer_put(name, map_key(whole));
    buffer_puts(name, heading.size ? "" : " (other)");
    if (is_name_of_rule(metrics, buffer_text(name)))
        return NULL;
    enum origin limit = is_of_harness(whole->origin) ? whole->origin : ORIGIN_PART;
    struct metric *part = obtain(metrics, limit, buffer_text(name));
    if (part && !part->count) {
        part->origin = ORIGIN_PART;
        part->whole = whole;
        part->from_harness = whole->from_harness;
        whole->parts++;
    }
    return part && part->whole == whole ? part : NULL;
}

/* All values so far stood under the first heading, and become its part. */
static void split(struct metrics *metrics, struct metric *whole)
{
    struct metric *part = obtain_part(metrics, whole, text_of(whole->heading));
    if (!part)
        return;
    *part = *whole;
    part->origin = ORIGIN_PART;
    part->whole = whole;
    part->parts = 0;
    if (!part->unit[0] && part->heading_unit[0]) {
        set_unit(part, whole->heading_unit);
        part->bare = false;
    }
    whole->mixed = true;
}

static void drop_parts(struct metrics *metrics, struct metric *whole)
{
    for (struct metric *each = map_first(&metrics->by_name), *next; each; each = next) {
        next = map_next(each);
        if (each->whole == whole) {
            map_remove(&metrics->by_name, each);
            metrics->names[ORIGIN_PART]--;
        }
    }
    whole->mixed = false;
}

/* The unit in a heading is that of its statistics, as in "latency (ms): avg=3 samples=9". */
static void copy_heading_unit(char unit[UNIT_MAX], const struct metric *whole,
                              const struct caption *heading)
{
    if (heading->unit.size && name_is_statistic(map_key(whole)))
        utf8_copy(unit, UNIT_MAX, heading->unit);
}

/* True if a part has taken the value. */
static bool add_to_part(struct metrics *metrics, struct metric *whole, struct quantity quantity,
                        const struct caption *heading)
{
    if (!whole->count) {
        utf8_copy(whole->heading, sizeof whole->heading, caption_text(heading));
        copy_heading_unit(whole->heading_unit, whole, heading);
    } else if (!whole->parts && !whole->whole && !text_is(caption_text(heading), whole->heading)) {
        split(metrics, whole);
    }
    if (!whole->mixed || !whole->parts)
        return false;
    struct metric *part = obtain_part(metrics, whole, caption_text(heading));
    if (whole->parts > PARTS_MAX && !is_of_harness(whole->origin)) {
        drop_parts(metrics, whole);
        return false;
    }
    if (!quantity.unit[0])
        copy_heading_unit(quantity.unit, whole, heading);
    return part && metric_accumulate(part, quantity.value, quantity.unit);
}

/* The metric for values of this name that have another dimension than its first. */
static struct metric *obtain_by_dimension(struct metrics *metrics, enum origin origin,
                                          struct text name, const char *unit)
{
    static const char *const WORDS[] = {"number", "number", "time", "size", "rate"};
    CHECK_ROWS(WORDS, DIMENSION_RATE + 1);
    metrics->part_name.size = 0;
    buffer_printf(&metrics->part_name, "%.*s (%s)", TEXT_ARGS(name),
                  WORDS[dimension_of(text_of(unit))]);
    return obtain(metrics, origin, buffer_text(&metrics->part_name));
}

/* A key=number pair always has its own key as its name, so what had that name gets another. */
static void rename_by_dimension(struct metrics *metrics, struct metric *metric)
{
    drop_parts(metrics, metric);
    metric->parts = 0;
    struct metric *renamed =
        obtain_by_dimension(metrics, metric->origin, map_key(metric), metric->unit);
    if (renamed && !renamed->count)
        *renamed = *metric;
    metrics->names[metric->origin]--;
    map_remove(&metrics->by_name, metric);
}

static bool fits(const struct metric *metric, const struct quantity *quantity)
{
    double value = 1;
    return !strcmp(quantity->unit, metric->unit) || !(metric->unit[0] || metric->bare) ||
           metric_convert(&value, quantity->unit, metric->unit);
}

bool metrics_add(struct metrics *metrics, enum origin origin, struct text name,
                 const struct quantity *quantity, const struct caption *heading)
{
    if (name.size > NAME_MAX_BYTES)
        name = utf8_cut(name, NAME_MAX_BYTES);
    metrics->simply_added = NULL;
    if (origin != ORIGIN_RULE && is_name_of_rule(metrics, name))
        return true;
    metrics->values++;
    struct metric *metric = obtain(metrics, origin, name);
    if (metric && origin >= ORIGIN_PAIR && !fits(metric, quantity)) {
        if (origin > ORIGIN_PAIR) {
            metric = obtain_by_dimension(metrics, origin, name, quantity->unit);
        } else if (metric->origin > ORIGIN_PAIR) {
            rename_by_dimension(metrics, metric);
            shape_forget(&metrics->shape);
            metric = obtain(metrics, origin, name);
        }
    }
    if (!metric) {
        metrics->results_left_out +=
            origin > ORIGIN_DETAIL && (name_is_rate(name) || quantity->dimension == DIMENSION_RATE);
        return true;
    }
    bool taken = heading && add_to_part(metrics, metric, *quantity, heading);
    metrics->simply_added = metric->mixed || metric->whole ? NULL : metric;
    return metric_accumulate(metric, quantity->value, quantity->unit) || taken;
}

static void count_unread(struct unread *unread, struct text shown)
{
    if (!unread->count++)
        utf8_copy(unread->first, sizeof unread->first, shown);
}

/* NULL past the limit on names. */
static struct losses *obtain_losses(struct metrics *metrics, struct text name, bool is_result)
{
    struct losses *losses = map_obtain(&metrics->losses, utf8_cut(name, NAME_MAX_BYTES),
                                       sizeof *losses, BENCHMARKS_MAX);
    metrics->left_out += !losses;
    metrics->results_left_out += !losses && is_result;
    if (losses)
        losses->of_result |= is_result;
    return losses;
}

void metrics_unread(struct metrics *metrics, enum quantity_status status, struct text name,
                    enum metric_kind kind, struct text shown)
{
    bool not_finite = status == QUANTITY_NOT_FINITE;
    count_unread(not_finite ? &metrics->not_finite : &metrics->ambiguous, shown);
    struct losses *losses = obtain_losses(metrics, name, kind == METRIC_RESULT);
    if (!losses)
        return;
    losses->not_finite += not_finite;
    losses->refused += !not_finite;
    losses->of_shown |= kind != METRIC_OTHER;
}

bool metrics_refused_shown(const struct metrics *metrics)
{
    map_each (const struct losses, losses, &metrics->losses) {
        const struct metric *metric = map_find(&metrics->by_name, map_key(losses));
        if (losses->refused && (losses->of_shown || (metric && metric_is_shown(metric))))
            return true;
    }
    return false;
}

void metrics_error(struct metrics *metrics, struct text name)
{
    count_unread(&metrics->errors, name);
    struct losses *losses = obtain_losses(metrics, name, true);
    if (losses)
        losses->errors++;
}

struct losses metrics_losses(const struct metrics *metrics, struct text name)
{
    const struct metric *metric = map_find(&metrics->by_name, name);
    if (metric && metric->whole)
        name = map_key(metric->whole);
    const struct losses *losses = map_find(&metrics->losses, name);
    const char *bracket = has_ending(name, ")") ? memrchr(name.data, '(', name.size) : NULL;
    if (!losses && bracket && bracket > name.data)
        losses = map_find(&metrics->losses, slice(name, 0, (size_t)(bracket - 1 - name.data)));
    return losses ? *losses : (struct losses){0};
}

void metrics_add_rules(struct metrics *metrics, struct text_list rules)
{
    if (metrics->rules.size)
        return;
    for (size_t i = 0; i < min_size(rules.count, METRICS_MAX); i++) {
        struct text text = rules.items[i];
        size_t equals = position_of(text, "=");
        struct metric_rule rule = {.name =
                                       text_copy(utf8_cut(slice(text, 0, equals), NAME_MAX_BYTES))};
        char problem[128];
        if (equals && equals < text.size)
            patterns_add(&rule.pattern, slice(text, equals + 1, text.size), problem,
                         sizeof problem);
        buffer_append(&metrics->rules, &rule, sizeof rule);
    }
}

void metrics_free(struct metrics *metrics)
{
    buffer_each (struct metric_rule, rule, &metrics->rules) {
        free(rule->name);
        patterns_free(&rule->pattern);
    }
    map_free(&metrics->by_name);
    map_free(&metrics->losses);
    buffer_free(&metrics->rules);
    harnesses_free(&metrics->harness);
    buffer_free(&metrics->shape.line);
    buffer_free(&metrics->plain);
    buffer_free(&metrics->name);
    buffer_free(&metrics->part_name);
}
