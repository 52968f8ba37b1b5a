/* Two sets of runs, side by side. */
#ifndef ANALYSIS_COMPARE_COMPARE_H
#define ANALYSIS_COMPARE_COMPARE_H

#include "analysis/compare/profiles.h"

enum row_kind {
    ROW_TOTAL,
    ROW_CALL,
    ROW_FUNCTION,
    ROW_PHASE,
    ROW_PHASE_PEAK,
    ROW_METRIC,
    ROW_KERNEL,
    ROW_PROFILE,
    ROW_KIND_COUNT
};
enum row_unit { UNIT_NS, UNIT_BYTES, UNIT_PLAIN, UNIT_COUNT };
enum gate { GATE_NONE, GATE_PASSED, GATE_FAILED };

struct row {
    enum row_kind kind;
    enum row_unit unit;
    struct text name; /* borrowed from the runs */
    struct figure before;
    struct figure after;
    bool comparable;   /* both sides have it, in one unit */
    bool units_differ; /* a metric, such as 900ms in one run and 3MB in another */
    double change;
    struct contrast contrast;
    /* For a metric; otherwise empty and false. */
    const char *metric_unit; /* of the first run that has it; the others are converted */
    bool from_harness;
    bool higher_is_better;
    bool is_main_figure; /* not an id, nor one that was printed in passing */
    bool mixed;          /* unrelated values share its name */
    size_t place;        /* in the order of a single run's summary */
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
    struct profile_cause profile;
    bool counts_on_one_side; /* there were copies or GPU waits, which the other could not see */
    enum gate gate;
    struct buffer gate_reasons; /* whole lines, safe to show */
};

extern const char *const CAUSE_NAMES[];

/* The runs must outlive the comparison. With none after, it has the medians of those before. */
void compare_runs(struct comparison *comparison, struct runs before, struct runs after);

static inline bool row_is_on_every_side(const struct comparison *comparison, const struct row *row)
{
    return row->before.runs && (row->after.runs || !comparison->after.count);
}

/* Whether its change is large enough for the headline. */
bool row_is_notable(const struct row *row);

/* What changed most: one of a harness's results if there are any, or else wall time, peak RSS or a
 * metric. */
const struct row *compare_lead(const struct comparison *comparison);

/* Of the causes that both sides could see, the one that moved most in the direction of the wall
 * time. NULL if there is none. */
const struct row *compare_main_cause(const struct comparison *comparison);

/* The function of --time that moved most in the direction of the wall time, beyond noise; or one
 * that moved nearly as much and takes less time, as one that it calls would. NULL if none did. */
const struct row *compare_main_function(const struct comparison *comparison);

/* For a function's row, one of how often it was called. */
struct row compare_function_calls(const struct comparison *comparison, const struct row *function);

/* Whether a finding of a run after reports something that the runs before did not have. */
bool compare_is_new(const struct comparison *comparison, const struct analysis *run,
                    const char *code);

/* The runs that failed or are incomplete. */
size_t compare_count_failed(struct runs runs);

void compare_free(struct comparison *comparison);

#endif
