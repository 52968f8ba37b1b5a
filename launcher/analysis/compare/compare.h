/* Two sets of runs, side by side. More sides make a list of such pairs, each with the reference. */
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
    ROW_PEAK_SITE,
    ROW_KIND_COUNT
};
enum row_unit { UNIT_NS, UNIT_BYTES, UNIT_PLAIN, UNIT_COUNT };

/* A smaller change in memory is not called one. */
#define NOTABLE_BYTES (4 * MIB)

/* What tables and --fail-over put before the name of a row of each kind. */
extern const char *const ROW_PREFIXES[];

struct row {
    enum row_kind kind;
    enum row_unit unit;
    struct text name; /* borrowed from the runs */
    int which;        /* of the totals, or of the causes */
    struct figure before;
    struct figure after;
    bool comparable;   /* both sides have it, in one unit */
    bool units_differ; /* a metric, such as 900ms in one run and 3MB in another */
    double change;
    struct contrast contrast;
    /* For a metric; otherwise empty and false. */
    const char *metric_unit; /* of the first run that has it; the others are converted */
    bool is_result;          /* a harness's, or a rate that was printed once */
    bool from_harness;       /* the former */
    bool is_asked_for;       /* with --metric */
    enum worse worse;
    double counts[2];    /* of the values that a run's mean is of: the medians before and after */
    bool is_main_figure; /* not an id, nor one that was printed in passing */
    bool mixed;          /* unrelated values share its name */
    size_t place;        /* in the order of a single run's summary */
};

struct comparison {
    struct runs before;
    struct runs after;
    char before_name[48]; /* safe to show: "before", or of more sides "side 1" or "level=1" */
    char after_name[48];
    struct comparison *next; /* of the next side with the same reference, or NULL */
    struct row wall;
    struct row cpu;
    struct row system;
    struct row peak;
    struct row faults;
    /* The peak with shared pages counted once. Only if a run shares much is it among the rows. */
    struct row unique;
    bool shares_much;
    /* struct row: calls and phases, then peaks, then metrics; largest change first */
    struct buffer rows;
    /* Time inside timed calls, with overlapping threads counted once, and in faulting back. */
    struct row causes[CAUSE_COUNT];
    struct row refault; /* that last part */
    struct profile_cause profile;
    bool counts_on_one_side; /* there were copies or GPU waits, which the other could not see */
    struct buffer judged;    /* struct judgement; empty without --fail-over */
};

#define comparison_each(pair, first) \
    for (const struct comparison *pair = first; pair; pair = pair->next) /* NOLINT */

extern const char *const CAUSE_NAMES[];

/* The runs must outlive the comparison. With none after, it has the medians of those before. */
void compare_runs(struct comparison *comparison, struct runs before, struct runs after);

/* Compares each later side with the first. There are at least two, and each has runs. */
struct comparison *compare_sides(const struct runs *sides, size_t count);
void compare_free_sides(struct comparison *first);

/* The runs of both sides. */
static inline size_t compare_count_runs(const struct comparison *comparison)
{
    return comparison->before.count + comparison->after.count;
}

const struct analysis *compare_run_at(const struct comparison *comparison, size_t index);

/* The peak that says most about the memory that was needed. */
static inline const struct row *compare_memory(const struct comparison *comparison)
{
    return comparison->shares_much ? &comparison->unique : &comparison->peak;
}

/* Wall time and the peaks, which every table shows and every general limit judges. */
bool row_is_main_total(const struct comparison *comparison, const struct row *row);

static inline bool row_is_on_every_side(const struct comparison *comparison, const struct row *row)
{
    return row->before.runs && (row->after.runs || !comparison->after.count);
}

/* By how many times it grew or shrank. A change from or to 0, or of sign, counts as a doubling. */
double row_factor(const struct row *row);

/* Whether its change is large enough for the headline. */
bool row_is_notable(const struct row *row);

/* That, and for a time, enough of the run to matter. Kernels always are, as most of a short run on
 * a GPU is start-up. */
bool row_is_material(const struct comparison *comparison, const struct row *row);

static inline bool row_got_worse(const struct row *row)
{
    return row->worse == WORSE_LOWER ? row->change < 0 : row->change > 0;
}

/* Whether it is a mean, and of notably more or fewer values after than before. */
bool row_count_changed(const struct row *row);

/* The result that changed most, or NULL if the sides share none. */
const struct row *compare_main_result(const struct comparison *comparison);

/* What changed most: that result, or else wall time, peak RSS or a metric. */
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

/* Whether other work held the CPUs in half of the runs of all sides, or more. */
bool compare_machine_was_busy(const struct comparison *first);

/* The runs that failed or are incomplete. */
size_t compare_count_failed(struct runs runs);

void compare_free(struct comparison *comparison);

#endif
