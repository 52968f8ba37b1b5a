/* Adds each record's stacks to the whole run, to its interval and to the open phases. */
#include "analysis/stacks/profile.h"

#include "timeline/weighted.h"

#define STACKS_MAX 10000
#define TIMED_MAX 3000

void profile_accept(struct profile *profile, struct phases *phases, const struct event *event)
{
    struct profile_interval interval = {min64(or_zero(event->profile.start_ns), event->t_ns),
                                        event->t_ns};
    struct weights stacks = {0};
    weighted_read(&stacks, event->profile.stacks, 1, STACKS_MAX);
    profile->samples = sum64(profile->samples, event->profile.samples);
    profile->lost_ns = sum64(profile->lost_ns, or_zero(event->profile.lost_ns));
    weights_join(&profile->stacks, &stacks, STACKS_MAX);
    phases_profile(phases, &stacks, interval.start_ns);
    struct buffer key = {0};
    weights_each(weight, &stacks)
    {
        key.size = 0;
        buffer_put(&key, KEY_OF(interval));
        buffer_put(&key, map_key(weight));
        weights_add(&profile->timed, buffer_text(&key), *weight, TIMED_MAX);
    }
    buffer_free(&key);
    weights_free(&stacks);
}

void profile_finish(struct profile *profile, const struct sites *sites, struct phases *phases,
                    int64_t cpu_ns)
{
    weights_thin(&profile->timed, TIMED_MAX);
    functions_weigh(&profile->functions, sites, &profile->stacks);
    profile->unsampled_ns = cpu_ns == ABSENT ? ABSENT : max64(cpu_ns - profile->stacks.total, 0);
    map_each (struct phase, phase, &phases->by_name) {
        struct map functions = {0};
        functions_weigh(&functions, sites, &phase->stacks);
        const struct function_weight *top = functions_heaviest(&functions);
        if (top) {
            phase->top_function = text_copy(map_key(top));
            phase->top_share = ratio(top->own, phase->stacks.total);
        }
        functions_weights_free(&functions);
    }
}

void profile_free(struct profile *profile)
{
    weights_free(&profile->stacks);
    weights_free(&profile->timed);
    functions_weights_free(&profile->functions);
}
