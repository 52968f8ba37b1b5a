/* The interval is Yuen's: Welch's t interval on means that leave out the highest and the lowest
 * fifth of each side, so that from five runs on an outlier neither makes a change nor hides one.
 * It is taken on logarithms, which gives a ratio and evens out the skew of timings. The degrees of
 * freedom are those of the smaller side alone, which keeps false alarms under 5% for few runs.
 *
 * benchline does not link to libm, hence the first three functions. */
#include "analysis/compare/statistics.h"

#include <stdlib.h>

#define TRIMMED_ONE_IN 5
#define SERIES_TERMS 20
#define OBVIOUS_RATIO 2

/* Of a finite value above 0. */
static double logarithm(double value)
{
    int twos = 0;
    for (; value >= 2; twos++)
        value /= 2;
    for (; value < 1; twos--)
        value *= 2;
    double z = (value - 1) / (value + 1);
    double sum = 0;
    for (int term = SERIES_TERMS; term >= 0; term--)
        sum = sum * z * z + 1.0 / (2 * term + 1);
    return 2 * z * sum + twos * M_LN2;
}

/* Of a finite value. */
static double exponential(double value)
{
    int squarings = 0;
    for (; magnitude(value) > 1; squarings++)
        value /= 2;
    double result = 1;
    for (int term = SERIES_TERMS; term > 0; term--)
        result = 1 + result * value / term;
    while (squarings--)
        result *= result;
    return result;
}

static double square_root(double value)
{
    return value > 0 && isfinite(value) ? exponential(logarithm(value) / 2) : value;
}

/* Student's t for a two-sided 95%. Past the table, a close bound from above. */
static double student_t(size_t freedom)
{
    static const double TABLE[] = {12.707, 4.303, 3.183, 2.777, 2.571,
                                   2.447,  2.365, 2.307, 2.263, 2.229};
    size_t row = freedom - 1;
    return row < COUNT_OF(TABLE) ? TABLE[row] : 1.96 + 2.7 / (double)freedom;
}

static int by_value(const void *a, const void *b)
{
    return ORDER_OF(*(const double *)a, *(const double *)b);
}

static double median_of(struct repeats side)
{
    return side.values[(side.count - 1) / 2] / 2 + side.values[side.count / 2] / 2;
}

struct figure figure_of(double *values, size_t n)
{
    if (!n)
        return (struct figure){0};
    qsort(values, n, sizeof *values, by_value);
    return (struct figure){n, median_of((struct repeats){values, n}),
                           values[n - 1 - n / 10] / 2 - values[n / 10] / 2, values[0],
                           values[n - 1]};
}

struct trimmed {
    double mean;
    double variance; /* of that mean */
    size_t freedom;
};

/* The variance is winsorized: each value that was cut counts as the nearest one that was kept. */
static struct trimmed trim(struct repeats side, bool logarithms)
{
    size_t cut = side.count / TRIMMED_ONE_IN;
    size_t kept = side.count - 2 * cut;
    double *moved = allocate(side.count * sizeof *moved);
    double mean = 0;
    double moved_mean = 0;
    for (size_t i = 0; i < side.count; i++) {
        size_t nearest = i < cut ? cut : min_size(i, cut + kept - 1);
        moved[i] = logarithms ? logarithm(side.values[nearest]) : side.values[nearest];
        mean += nearest == i ? moved[i] / (double)kept : 0;
        moved_mean += moved[i] / (double)side.count;
    }
    double squares = 0;
    for (size_t i = 0; i < side.count; i++)
        squares += (moved[i] - moved_mean) * (moved[i] - moved_mean);
    free(moved);
    return (struct trimmed){mean, squares / (double)kept / (double)(kept - 1), kept - 1};
}

static struct interval difference_of(struct trimmed before, struct trimmed after)
{
    double margin = student_t(min_size(before.freedom, after.freedom)) *
                    square_root(before.variance + after.variance);
    return (struct interval){after.mean - before.mean - margin, after.mean - before.mean + margin};
}

static struct interval widened_to(struct interval interval, double value)
{
    return (struct interval){value < interval.low ? value : interval.low,
                             value > interval.high ? value : interval.high};
}

static bool excludes(struct interval interval, double value)
{
    return interval.low > value || interval.high < value;
}

/* Three or four runs are too few to trim, so one wild run could hide any change. */
static bool is_obviously_above(struct repeats upper, struct repeats lower)
{
    return lower.values[0] >= 0 && upper.values[0] > lower.values[lower.count - 1] &&
           median_of(upper) >= OBVIOUS_RATIO * median_of(lower);
}

static struct interval ratio_interval(struct repeats before, struct repeats after, double ratio)
{
    struct interval logs = difference_of(trim(before, true), trim(after, true));
    struct interval interval =
        widened_to((struct interval){exponential(logs.low), exponential(logs.high)}, ratio);
    if (excludes(interval, 1))
        return interval;
    if (is_obviously_above(after, before))
        interval.low = after.values[0] / before.values[before.count - 1];
    else if (is_obviously_above(before, after))
        interval.high = after.values[after.count - 1] / before.values[0];
    return interval;
}

/* For values that have no logarithm. */
static bool differ_plainly(struct repeats before, struct repeats after)
{
    struct interval interval = difference_of(trim(before, false), trim(after, false));
    return excludes(widened_to(interval, median_of(after) - median_of(before)), 0) ||
           is_obviously_above(after, before) || is_obviously_above(before, after);
}

struct contrast contrast_of(struct repeats before, struct repeats after)
{
    struct contrast contrast = NO_CONTRAST;
    if (before.count && after.count && median_of(before) > 0 && median_of(after) >= 0)
        contrast.ratio = median_of(after) / median_of(before);
    if (before.count < 2 || after.count < 2)
        return contrast;
    bool positive = before.values[0] > 0 && after.values[0] > 0;
    if (positive)
        contrast.interval = ratio_interval(before, after, contrast.ratio);
    bool differ = positive ? excludes(contrast.interval, 1) : differ_plainly(before, after);
    contrast.noise = differ ? NOISE_BEYOND : NOISE_WITHIN;
    return contrast;
}

/* The width of the interval is proportional to this. */
static double relative_margin(size_t runs)
{
    return student_t(runs - 2 * (runs / TRIMMED_ONE_IN) - 1) / square_root((double)runs);
}

size_t contrast_runs_needed(const struct contrast *contrast, size_t runs, double target)
{
    double end = target > contrast->ratio ? contrast->interval.high : contrast->interval.low;
    double reach = end / contrast->ratio;
    double distance = target / contrast->ratio;
    if (!(reach > 0 && isfinite(reach) && distance > 0 && isfinite(distance)))
        return RUNS_ESTIMATE_MAX;
    double wanted = relative_margin(runs) * magnitude(logarithm(distance) / logarithm(reach));
    size_t needed = runs + 1;
    while (needed < RUNS_ESTIMATE_MAX && relative_margin(needed) >= wanted)
        needed++;
    return min_size(needed, RUNS_ESTIMATE_MAX);
}
