/* Pools each side's runs. Many functions are tested at once, so the test is a strict one. */
#include "analysis/compare/profiles.h"

#define STANDARD_ERRORS 3.5
#define FEW_RUNS 3         /* with fewer, the noise between runs cannot be measured, */
#define ASSUMED_NOISE 0.05 /* and is taken to be this share */
#define LEAST_CHANGE 0.02  /* of all sampled time */
#define LEAST_SHARE 0.6    /* of the change */
#define MOST_SHARE 2.0     /* more than this has only moved here from another function */
#define WHOLE_PROGRAM 0.95 /* the share of a function such as main */
#define LIBRARY_SHARE 0.5
#define MOST_LOST 0.05 /* of a run's samples; more could pass for a change */

/* One side's time in one function. */
struct estimate {
    double total;    /* the mean */
    double variance; /* of that mean */
    double own;
    double share; /* of all sampled time */
};

static double square(double value)
{
    return value * value;
}

static const struct function_weight *find(const struct analysis *run, struct text name)
{
    static const struct function_weight NONE;
    const struct function_weight *function = map_find(&run->profile.functions, name);
    return function ? function : &NONE;
}

/* The mean time of a run's samples; and the time that one sample stands for. */
static double sampled_ns(struct runs runs, double *sample_ns)
{
    int64_t total = 0;
    int64_t samples = 0;
    for (size_t i = 0; i < runs.count; i++) {
        total = sum64(total, runs.items[i]->profile.stacks.total);
        samples = sum64(samples, runs.items[i]->profile.samples);
    }
    *sample_ns = ratio(total, samples);
    return ratio(total, (int64_t)runs.count);
}

static struct estimate estimate(struct runs runs, struct text name)
{
    double count = (double)runs.count;
    struct estimate side = {0};
    for (size_t i = 0; i < runs.count; i++) {
        side.total += (double)find(runs.items[i], name)->total / count;
        side.own += (double)find(runs.items[i], name)->own / count;
    }
    double sample_ns;
    side.share = side.total / sampled_ns(runs, &sample_ns);
    double sampling = sample_ns * (side.total * (1 - side.share) + sample_ns);
    double seen = runs.count < FEW_RUNS ? sampling + square(ASSUMED_NOISE * side.total) : 0;
    for (size_t i = 0; runs.count >= FEW_RUNS && i < runs.count; i++)
        seen += square((double)find(runs.items[i], name)->total - side.total) / (count - 1);
    side.variance = (seen > sampling ? seen : sampling) / count;
    return side;
}

static double library_ns(struct runs runs, struct text name, struct text library)
{
    int64_t sum = 0;
    for (size_t i = 0; i < runs.count; i++) {
        const int64_t *weight = map_find(&find(runs.items[i], name)->libraries.by_key, library);
        sum = sum64(sum, weight ? *weight : 0);
    }
    return ratio(sum, (int64_t)runs.count);
}

static void find_library(struct profile_cause *cause, struct runs before, struct runs after)
{
    struct text name = map_key(cause->function);
    weights_each(weight, &cause->function->libraries)
    {
        struct text library = map_key(weight);
        double change = library_ns(after, name, library) - library_ns(before, name, library);
        if (change / cause->change_ns > LIBRARY_SHARE)
            cause->library = library;
    }
}

static bool is_users(const struct function_weight *function)
{
    const struct stack_frame *frame = function->frame;
    return frame && frame->function && (frame->owner == OWNER_USER || function->own);
}

static bool all_have_samples(struct runs runs)
{
    for (size_t i = 0; i < runs.count; i++) {
        const struct profile *profile = &runs.items[i]->profile;
        if (!profile->stacks.total || ratio(profile->lost_ns, profile->stacks.total) > MOST_LOST)
            return false;
    }
    return runs.count;
}

struct profile_cause profiles_find_cause(struct runs before, struct runs after)
{
    struct profile_cause cause = {.has_profiles =
                                      all_have_samples(before) && all_have_samples(after)};
    double sample_ns;
    double all_before = sampled_ns(before, &sample_ns);
    double all_change = sampled_ns(after, &sample_ns) - all_before;
    if (!cause.has_profiles || magnitude(all_change) < LEAST_CHANGE * all_before)
        return cause;
    /* A function that has most of the change is in every run of the slower side. */
    const struct analysis *slower = (all_change > 0 ? after : before).items[0];
    map_each (const struct function_weight, function, &slower->profile.functions) {
        if (!is_users(function) || (cause.function && function->depth >= cause.function->depth))
            continue;
        struct estimate was = estimate(before, map_key(function));
        struct estimate is = estimate(after, map_key(function));
        double change = is.total - was.total;
        double share = change / all_change;
        bool says_nothing = was.share > WHOLE_PROGRAM && is.share > WHOLE_PROGRAM &&
                            (is.own - was.own) / all_change < LEAST_SHARE;
        if (share >= LEAST_SHARE && share <= MOST_SHARE && !says_nothing &&
            square(change) > square(STANDARD_ERRORS) * (was.variance + is.variance))
            cause = (struct profile_cause){true, function, change, share, {0}};
    }
    if (cause.function)
        find_library(&cause, before, after);
    return cause;
}
