/* Medians, and whether two sets of repeats differ by more than their noise. */
#ifndef ANALYSIS_COMPARE_STATISTICS_H
#define ANALYSIS_COMPARE_STATISTICS_H

#include <math.h>

#include "base/core.h"

#define MISSING ((double)NAN)

enum noise { NOISE_UNKNOWN, NOISE_WITHIN, NOISE_BEYOND };

struct figure {
    size_t runs; /* that have it; with 0, the rest means nothing */
    double median;
    double spread; /* half the range, without the outer tenths when there are ten runs or more */
    double min;
    double max;
};

/* Finite values, one for each run, in rising order. */
struct repeats {
    double *values;
    size_t count;
};

struct interval {
    double low;
    double high;
};

struct contrast {
    double ratio;             /* of the medians, after over before; MISSING if it has no meaning */
    struct interval interval; /* 95%; MISSING without repeats, or with a value that is not > 0 */
    enum noise noise;         /* within, if the interval includes "no change" */
};

#define NO_CONTRAST ((struct contrast){MISSING, {MISSING, MISSING}, NOISE_UNKNOWN})

/* Sorts the values. */
struct figure figure_of(double *values, size_t count);

struct contrast contrast_of(struct repeats before, struct repeats after);

/* About how many runs a side would narrow the interval, which came from `runs`, until it leaves out
 * `target`, if the ratio and the noise stay as they are. At most RUNS_ESTIMATE_MAX. */
#define RUNS_ESTIMATE_MAX 1000
size_t contrast_runs_needed(const struct contrast *contrast, size_t runs, double target);

#endif
