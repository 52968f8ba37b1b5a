/* Two sets of runs, side by side. */
#ifndef ANALYSIS_COMPARE_H
#define ANALYSIS_COMPARE_H

#include "analysis/runs.h"

enum row_kind { ROW_TOTAL, ROW_CALL, ROW_PHASE, ROW_PHASE_PEAK, ROW_METRIC, ROW_KIND_COUNT };
enum row_unit { UNIT_NS, UNIT_BYTES, UNIT_PLAIN, UNIT_COUNT };
enum noise { NOISE_UNKNOWN, NOISE_WITHIN, NOISE_BEYOND };

struct figure {
    size_t runs; /* that have it; with 0, the rest means nothing */
    double median;
    double spread; /* half the range, without the outer tenths when there are ten runs or more */
};

struct row {
    enum row_kind kind;
    enum row_unit unit;
    struct text name; /* borrowed from the runs */
    struct figure before;
    struct figure after;
    bool comparable;   /* both sides have it, in one unit */
    bool units_differ; /* a metric, such as 900ms in one run and 1.2s in another */
    double change;
    enum noise noise;
};

struct comparison {
    struct runs before;
    struct runs after;
    struct row wall;
    struct row cpu;
    struct row system;
    struct row peak;
    struct row faults;
    /* struct row: calls and phases, then peaks, then metrics; largest change first */
    struct buffer rows;
    /* Time inside timed calls, with overlapping threads counted once, and in faulting back. */
    struct row causes[CAUSE_COUNT];
    struct row refault; /* that last part */
};

extern const char *const CAUSE_NAMES[];

/* Sorts the values. */
struct figure figure_of(double *values, size_t count);

/* The runs must outlive the comparison. */
void compare_runs(struct comparison *comparison, struct runs before, struct runs after);

/* The change as a fraction of the value before; 0 where there is none. */
double row_relative_change(const struct row *row);

/* The single cause that moved most in the direction of the wall time. */
enum cause compare_main_cause(const struct comparison *comparison);

/* The runs that failed or are incomplete. */
size_t compare_count_failed(struct runs runs);

void compare_free(struct comparison *comparison);

#endif
