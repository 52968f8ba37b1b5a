/* The interval against worked examples, and a seeded simulation of its false alarms and its power.
 * It prints the table of docs/experiments.md. */
#include "analysis/compare/statistics.h"
#include "tests/unit/check.h"

#define TRIALS 10000
#define MOST_RUNS 30
#define NOISE 0.02
#define FALSE_ALARMS_MAX 0.05
#define POWER 0.8

#define SIDE(...) ((struct repeats){(double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__}))})

static bool is_near(double value, double expected)
{
    return magnitude(value / expected - 1) < 0.001;
}

static void worked_examples(void)
{
    struct contrast three = contrast_of(SIDE(100, 110, 120), SIDE(150, 160, 170));
    CHECK(is_near(three.ratio, 160.0 / 110));
    CHECK(is_near(three.interval.low, 1.1067) && is_near(three.interval.high, 1.9173));
    struct contrast five = contrast_of(SIDE(98, 99, 100, 102, 900), SIDE(1, 119, 120, 123, 124));
    CHECK(is_near(five.interval.low, 1.1105) && is_near(five.interval.high, 1.3023));
    CHECK_EQUAL(five.noise, NOISE_BEYOND);
}

static void corners(void)
{
    struct contrast doubled = contrast_of(SIDE(10, 10, 19), SIDE(20, 20, 900));
    CHECK(doubled.noise == NOISE_BEYOND && is_near(doubled.interval.low, 20.0 / 19));
    struct contrast halved = contrast_of(SIDE(20, 20, 900), SIDE(10, 10, 19));
    CHECK(halved.noise == NOISE_BEYOND && is_near(halved.interval.high, 19.0 / 20));
    CHECK_EQUAL(contrast_of(SIDE(10, 10, 21), SIDE(20, 20, 900)).noise, NOISE_WITHIN);
    CHECK_EQUAL(contrast_of(SIDE(0.1, 0.1, 0.1), SIDE(0.1, 0.1, 0.1, 0.1)).noise, NOISE_WITHIN);
    CHECK_EQUAL(contrast_of(SIDE(0, 0, 0), SIDE(0, 0)).noise, NOISE_WITHIN);
    CHECK_EQUAL(contrast_of(SIDE(-9, -5, -1), SIDE(-6, -3, 0)).noise, NOISE_WITHIN);
    struct contrast from_zero = contrast_of(SIDE(0, 0, 0), SIDE(1, 2, 90));
    CHECK(from_zero.noise == NOISE_BEYOND && isnan(from_zero.ratio));
    CHECK_EQUAL(contrast_of(SIDE(-1e308, 1e308), SIDE(1e-320, 1e308)).noise, NOISE_WITHIN);
    struct contrast single = contrast_of(SIDE(4), SIDE(5, 7));
    CHECK(single.noise == NOISE_UNKNOWN && is_near(single.ratio, 1.5) &&
          isnan(single.interval.low));
}

static double uniform(void)
{
    return (double)below(1 << 30) / (1 << 30);
}

/* Each kind of noise has a standard deviation of about 1, outliers aside. */
static double symmetric(void)
{
    double sum = -6;
    for (int i = 0; i < 12; i++)
        sum += uniform();
    return sum;
}

/* Exponential, as the number of steps until a rare event. */
static double skewed(void)
{
    const int steps_to_a_unit = 16;
    double steps = uniform();
    while (below(steps_to_a_unit))
        steps++;
    return steps / steps_to_a_unit;
}

static double with_outliers(void)
{
    return skewed() * (below(10) ? 1 : 25);
}

static double heavy(void)
{
    return skewed() * 25;
}

/* Kept, so that each size of change is tried on the same runs. */
static double drawn[TRIALS][2][MOST_RUNS];

static void draw(double (*noise)(void), size_t runs)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        for (int side = 0; side < 2; side++) {
            for (size_t i = 0; i < runs; i++)
                drawn[trial][side][i] = 1 + NOISE * noise();
            figure_of(drawn[trial][side], runs);
        }
    }
}

static int by_value(const void *a, const void *b)
{
    return ORDER_OF(*(const double *)a, *(const double *)b);
}

/* A change by some factor moves the interval by that factor, so its low end tells the least change
 * that a trial would have detected. */
static void simulate(const char *name, double (*noise)(void), size_t runs)
{
    static double least[TRIALS];
    int alarms = 0;
    draw(noise, runs);
    for (int trial = 0; trial < TRIALS; trial++) {
        struct contrast contrast = contrast_of((struct repeats){drawn[trial][0], runs},
                                               (struct repeats){drawn[trial][1], runs});
        alarms += contrast.noise == NOISE_BEYOND;
        least[trial] = 1 / contrast.interval.low - 1;
    }
    qsort(least, TRIALS, sizeof *least, by_value);
    printf("| %s | %zu | %.1f%% | %.1f%% |\n", name, runs, 100.0 * alarms / TRIALS,
           100 * least[(int)(POWER * TRIALS)]);
    CHECK(alarms > 0 && alarms <= FALSE_ALARMS_MAX * TRIALS);
}

static void simulation(void)
{
    static const size_t RUNS[] = {3, 5, 10, MOST_RUNS};
    puts("| Noise | Runs | Equal sides called different | Change detected 4 times in 5 |");
    for (const size_t *runs = RUNS; runs < RUNS + COUNT_OF(RUNS); runs++) {
        simulate("symmetric", symmetric, *runs);
        simulate("skewed", skewed, *runs);
        simulate("outliers", with_outliers, *runs);
        simulate("heavy", heavy, *runs);
    }
}

int main(void)
{
    worked_examples();
    corners();
    for_seeds(1, simulation);
    return 0;
}
