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
static const struct text MEASURES[] = {
    LITERAL("time"), LITERAL("elapsed"), LITERAL("duration"), LITERAL("latency"), LITERAL("took"),
    LITERAL("wall"), LITERAL("rss"), LITERAL("loss"), LITERAL("accuracy")};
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
    static const struct text SECONDS[] = {LITERAL("s"), LITERAL("sec"), LITERAL("second")};
    return IS_LISTED(word, RATES) || (per && IS_LISTED(word, SECONDS));
}

enum rank {
    RANK_RULE,
    RANK_RESULT,
    RANK_MEASUREMENT,
    RANK_SECONDARY, /* a measurement's spread, a benchmark's other figures, a size in passing */
    RANK_VARYING,
    RANK_CONSTANT,
    RANK_ID,
};

static bool is_measurement(const struct metric *metric, struct text word)
{
    bool unit_in_name = word.size < map_key(metric).size && (word.size > 1 || text_is(word, "s"));
    return metric->higher_is_better || dimension_is_measure(dimension_of(text_of(metric->unit))) ||
           (unit_in_name && dimension_is_measure(dimension_of(word))) || IS_LISTED(word, MEASURES);
}

static enum rank rank_of(const struct metric *metric)
{
    const struct metric *whole = metric->whole ? metric->whole : metric;
    struct text name = map_key(whole);
    struct text word = last_word(name);
    if (metric->origin == ORIGIN_RULE || metric->from_harness)
        return metric->from_harness ? RANK_RESULT : RANK_RULE;
    if (!metric->unit[0] &&
        (name_is_id(name) || (text_is(name, "time") && metric->min > TIMESTAMP_FROM)))
        return RANK_ID;
    if (whole->origin == ORIGIN_DETAIL || whole->origin == ORIGIN_PROSE)
        return RANK_SECONDARY;
    if (is_measurement(metric, word))
        return IS_LISTED(name, SPREADS) ? RANK_SECONDARY : RANK_MEASUREMENT;
    return metric->min < metric->max ? RANK_VARYING : RANK_CONSTANT;
}

struct ranked {
    enum rank rank;
    const struct metric *metric;
};

static int by_rank(const void *first, const void *second)
{
    const struct ranked *a = first;
    const struct ranked *b = second;
    return a->rank != b->rank ? ORDER_OF(a->rank, b->rank)
                              : ORDER_OF(a->metric->order, b->metric->order);
}

const struct metric **metrics_ranked(const struct metrics *metrics, size_t *count)
{
    struct ranked *ranked = allocate(metrics->by_name.count * sizeof *ranked);
    *count = 0;
    map_each (const struct metric, metric, &metrics->by_name)
        if (!metric->mixed)
            ranked[(*count)++] = (struct ranked){rank_of(metric), metric};
    qsort(ranked, *count, sizeof *ranked, by_rank);
    const struct metric **sorted = allocate(*count * sizeof(struct metric *));
    for (size_t i = 0; i < *count; i++)
        sorted[i] = ranked[i].metric;
    free(ranked);
    return sorted;
}
