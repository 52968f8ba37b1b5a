/* Names are judged by their last word, whether it follows a space, a sign or a small letter. */
#include "analysis/metrics/names.h"

#include <stdlib.h>

#include "analysis/metrics/scan.h"

#define TIMESTAMP_FROM 1e9 /* seconds since 1970, or a finer unit */

// clang-format off
static const struct text IDS[] = {
    LITERAL("id"), LITERAL("pid"), LITERAL("ppid"), LITERAL("tid"), LITERAL("uid"), LITERAL("gid"),
    LITERAL("groupid"), LITERAL("port"), LITERAL("rank"), LITERAL("seed"), LITERAL("version"),
    LITERAL("commit"), LITERAL("bits"), LITERAL("line"), LITERAL("lineno"), LITERAL("level"),
    LITERAL("status"), LITERAL("code"), LITERAL("ts"), LITERAL("timestamp"), LITERAL("date"),
    LITERAL("addr"), LITERAL("address"), LITERAL("ip"), LITERAL("host"), LITERAL("fd")};
static const struct text CENTRES[] = {
    LITERAL("avg"), LITERAL("average"), LITERAL("mean"), LITERAL("median")};
static const struct text SPREADS[] = {
    LITERAL("min"), LITERAL("max"), LITERAL("stdev"), LITERAL("stddev"), LITERAL("std")};
static const struct text RATES[] = {
    LITERAL("iops"), LITERAL("rps"), LITERAL("qps"), LITERAL("tps"), LITERAL("fps"),
    LITERAL("throughput"), LITERAL("bandwidth"), LITERAL("gflops"), LITERAL("tflops")};
static const struct text FAILURES[] = {
    LITERAL("error"), LITERAL("errors"), LITERAL("failed"), LITERAL("failures"), LITERAL("retries"),
    LITERAL("timeouts"), LITERAL("reconnects")};
static const struct text DURATIONS[] = {
    LITERAL("time"), LITERAL("elapsed"), LITERAL("duration"), LITERAL("latency"), LITERAL("took"),
    LITERAL("wall")};
static const struct text MEASURES[] = {LITERAL("rss"), LITERAL("loss"), LITERAL("accuracy")};
// clang-format on

static struct text last_word(struct text name)
{
    size_t start = name.size;
    while (is_letter(peek_before(name, start)) || is_digit(peek_before(name, start))) {
        start--;
        char before = peek_before(name, start);
        if (name.data[start] >= 'A' && name.data[start] <= 'Z' && before >= 'a' && before <= 'z')
            break;
    }
    return slice(name, start, name.size);
}

bool name_is_id(struct text name)
{
    return IS_LISTED(last_word(name), IDS);
}

bool name_is_statistic(struct text name)
{
    bool is_percentile = peek(name, 0) == 'p' && name.size > 1 && skip_digits(name, 1) == name.size;
    return is_percentile || IS_LISTED(name, CENTRES) || IS_LISTED(name, SPREADS);
}

bool name_is_rate(struct text name)
{
    struct text word = last_word(name);
    struct text before = slice(name, 0, name.size - word.size);
    bool per = has_ending(before, "per_") || has_ending(before, "per ") ||
               has_ending(before, "Per") || has_ending(before, "/");
    bool is_time = (word.size > 1 || text_is(word, "s")) && dimension_of(word) == DIMENSION_TIME;
    static const struct text CAPITALIZED[] = {LITERAL("sec"), LITERAL("second")};
    return IS_LISTED(word, RATES) || (per && (is_time || IS_LISTED(word, CAPITALIZED)));
}

bool name_is_of_failures(struct text name)
{
    return IS_LISTED(last_word(name), FAILURES) ||
           IS_LISTED(slice(name, 0, min_size(position_of(name, " "), position_of(name, "/"))),
                     FAILURES);
}

/* The metric whose name and origin say what this one is. */
static const struct metric *whole_of(const struct metric *metric)
{
    return metric->whole ? metric->whole : metric;
}

static bool is_id(const struct metric *metric)
{
    struct text name = map_key(whole_of(metric));
    return !metric->unit[0] &&
           (name_is_id(name) || (text_is(last_word(name), "time") && metric->min > TIMESTAMP_FROM));
}

/* By its unit or, lacking one, by its name. */
static enum dimension dimension_of_metric(const struct metric *metric)
{
    struct text name = map_key(whole_of(metric));
    struct text word = last_word(name);
    if (metric->is_rate)
        return DIMENSION_RATE;
    if (metric->unit[0] || is_id(metric))
        return dimension_of(text_of(metric->unit));
    if (IS_LISTED(word, DURATIONS))
        return DIMENSION_TIME;
    bool may_be_unit =
        word.size < name.size && (word.size > 1 || text_is(word, "s")) && !IS_LISTED(word, SPREADS);
    return may_be_unit ? dimension_of(word) : DIMENSION_UNKNOWN;
}

static bool is_spread(const struct metric *metric)
{
    return IS_LISTED(last_word(map_key(whole_of(metric))), SPREADS);
}

enum metric_kind metric_kind(const struct metric *metric)
{
    if (metric->origin == ORIGIN_RULE)
        return METRIC_RULE;
    if (metric->mixed || whole_of(metric)->origin == ORIGIN_DETAIL)
        return METRIC_OTHER;
    if (metric->from_harness || (metric->is_rate && metric->count == 1 && !is_spread(metric)))
        return METRIC_RESULT;
    return dimension_of_metric(metric) == DIMENSION_TIME ? METRIC_DURATION : METRIC_OTHER;
}

enum worse metric_worse(const struct metric *metric)
{
    if (metric->higher_is_better)
        return WORSE_LOWER;
    bool is_cost = metric->from_harness || dimension_is_measure(dimension_of_metric(metric)) ||
                   has_ending(text_of(metric->unit), "/op");
    return is_cost ? WORSE_HIGHER : WORSE_UNKNOWN;
}

/* The order among the metrics of one kind. */
enum rank {
    RANK_MEASUREMENT,
    RANK_SECONDARY, /* a measurement's spread, a benchmark's other figures */
    RANK_VARYING,
    RANK_CONSTANT,
    RANK_ID,
};

static enum rank rank_of(const struct metric *metric)
{
    if (metric->origin == ORIGIN_RULE || metric->from_harness)
        return RANK_MEASUREMENT;
    if (is_id(metric))
        return RANK_ID;
    if (whole_of(metric)->origin == ORIGIN_DETAIL)
        return RANK_SECONDARY;
    if (dimension_is_measure(dimension_of_metric(metric)) ||
        IS_LISTED(last_word(map_key(whole_of(metric))), MEASURES))
        return is_spread(metric) ? RANK_SECONDARY : RANK_MEASUREMENT;
    return metric->min < metric->max ? RANK_VARYING : RANK_CONSTANT;
}

struct ranked {
    enum metric_kind kind;
    enum rank rank;
    const struct metric *metric;
};

static int by_rank(const void *first, const void *second)
{
    const struct ranked *a = first;
    const struct ranked *b = second;
    if (a->kind != b->kind)
        return ORDER_OF(a->kind, b->kind);
    return a->rank != b->rank ? ORDER_OF(a->rank, b->rank)
                              : ORDER_OF(a->metric->order, b->metric->order);
}

const struct metric **metrics_ranked(const struct metrics *metrics, size_t *count)
{
    struct ranked *ranked = allocate(metrics->by_name.count * sizeof *ranked);
    *count = 0;
    map_each (const struct metric, metric, &metrics->by_name)
        if (!metric->mixed)
            ranked[(*count)++] = (struct ranked){metric_kind(metric), rank_of(metric), metric};
    qsort(ranked, *count, sizeof *ranked, by_rank);
    const struct metric **sorted = allocate(*count * sizeof(struct metric *));
    for (size_t i = 0; i < *count; i++)
        sorted[i] = ranked[i].metric;
    free(ranked);
    return sorted;
}
