/* Interpolates between the readings on both sides of an edge. */
#include "timeline/running_total.h"

struct running_total total_from(int64_t t_ns)
{
    return (struct running_total){t_ns, ABSENT, ABSENT, ABSENT};
}

static int64_t interpolate(const struct running_total *total, int64_t edge_ns, int64_t t_ns,
                           int64_t value)
{
    int64_t earlier = or_zero(total->value);
    double share = ratio(max64(edge_ns - total->t_ns, 0), t_ns - total->t_ns);
    return min64(sum64(earlier, round64(share * (double)(value - earlier))), value);
}

void total_add(struct running_total *total, int64_t from_ns, int64_t to_ns, int64_t t_ns,
               int64_t value)
{
    if (value == ABSENT)
        return;
    value = max64(value, total->value);
    if (total->at_from == ABSENT && t_ns >= from_ns)
        total->at_from = interpolate(total, from_ns, t_ns, value);
    if (total->at_to == ABSENT && t_ns > to_ns)
        total->at_to = interpolate(total, to_ns, t_ns, value);
    total->t_ns = t_ns;
    total->value = value;
}

int64_t total_within(const struct running_total *total)
{
    if (total->value == ABSENT || total->at_from == ABSENT)
        return total->value == ABSENT ? ABSENT : 0;
    return (total->at_to == ABSENT ? total->value : total->at_to) - total->at_from;
}
