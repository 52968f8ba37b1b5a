/* Keeps the extremes of each bucket. The buckets double in width as the run goes on. */
#include "analysis/trend.h"

static struct range widen(struct range a, struct range b)
{
    return (struct range){min64(a.low, b.low), max64(a.high, b.high)};
}

void trend_add(struct trend *trend, int64_t value, int64_t t_ns)
{
    struct range *buckets = trend->buckets;
    while (t_ns / MILLISECOND >> trend->doublings >= TREND_BUCKETS) {
        for (size_t i = 0; i < trend->used; i += 2)
            buckets[i / 2] = widen(buckets[i], buckets[min_size(i + 1, trend->used - 1)]);
        trend->used = (trend->used + 1) / 2;
        trend->doublings++;
    }
    /* Unchanged readings are not written, so a gap has the earlier value. */
    size_t index = (size_t)(t_ns / MILLISECOND >> trend->doublings);
    int64_t earlier = trend->used ? trend->last : value;
    while (trend->used < index)
        buckets[trend->used++] = (struct range){earlier, earlier};
    struct range point = {value, value};
    buckets[index] = trend->used > index ? widen(buckets[index], point) : point;
    trend->used = index + 1;
    trend->last = value;
}

void trend_finish(struct trend *trend, int64_t t_ns)
{
    if (trend->used)
        trend_add(trend, trend->last, t_ns);
}

struct range trend_between(const struct trend *trend, double from, double to)
{
    double used = (double)trend->used;
    size_t index = min_size((size_t)(from * used), trend->used - 1);
    struct range range = trend->buckets[index];
    while (++index < min_size((size_t)(to * used), trend->used))
        range = widen(range, trend->buckets[index]);
    return range;
}
