/* The prices were measured on an H200, and are rounded in favour of the pin. */
#include "analysis/calls/payoff.h"

#define SAVED_AT_MOST_GIB_NS (300 * MILLISECOND)
#define SAVED_AT_MOST_COPY_NS (10 * MICROSECOND)
#define UNPAID_TIMES 2 /* the cost over the most that was saved */

void payoff_join(struct payoff *payoff, const struct payoff *more)
{
    *payoff = (struct payoff){sum64(payoff->bytes, more->bytes),
                              sum64(payoff->cost_ns, more->cost_ns),
                              sum64(payoff->cold_ns, more->cold_ns),
                              sum64(payoff->repeat_ns, more->repeat_ns),
                              sum64(payoff->copied_bytes, more->copied_bytes),
                              sum64(payoff->copies, more->copies)};
}

int64_t payoff_saved_ns(const struct payoff *payoff)
{
    return round64(ratio(payoff->copied_bytes, GIB) * SAVED_AT_MOST_GIB_NS +
                   (double)payoff->copies * SAVED_AT_MOST_COPY_NS);
}

void payoffs_add(struct payoffs *payoffs, const struct payoff *range)
{
    payoff_join(&payoffs->all, range);
    if (range->cost_ns / UNPAID_TIMES > payoff_saved_ns(range))
        payoff_join(&payoffs->unpaid, range);
}
