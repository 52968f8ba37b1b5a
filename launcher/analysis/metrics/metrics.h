/* The numbers in a job's output, gathered by name. A zeroed struct is ready. */
#ifndef ANALYSIS_METRICS_METRICS_H
#define ANALYSIS_METRICS_METRICS_H

#include "analysis/metrics/caption.h"
#include "analysis/metrics/line_shape.h"
#include "base/buffer.h"
#include "base/map.h"
#include "timeline/event.h"
#include "timeline/patterns.h"

/* Each origin has its own limit on names, so that a chatty log cannot crowd out the results. */
#define METRICS_MAX 1000
#define BENCHMARKS_MAX 10000

enum origin {
    ORIGIN_RULE,    /* --metric */
    ORIGIN_RESULT,  /* a harness's main figure for one benchmark */
    ORIGIN_DETAIL,  /* its other figures */
    ORIGIN_PAIR,    /* key=number */
    ORIGIN_JSON,    /* a member of a JSON object */
    ORIGIN_CAPTION, /* "load took 3s", "load: 3s" */
    ORIGIN_PART,    /* the values of a mixed metric that stood under one heading */
    ORIGIN_COUNT,
};

/* A metric has at least one value. What could not be read under its name is in struct losses. */
struct metric {
    int64_t count;
    double min;
    double max;
    double sum;
    double last;
    char unit[UNIT_MAX]; /* of its first value, and all others are converted to it; may be empty */
    bool bare;           /* a value other than 0 came without a unit */
    bool from_harness;   /* the main figure of a benchmark */
    bool is_rate;        /* by its unit or its name */
    bool higher_is_better;
    bool mixed; /* unrelated values share its name, and other metrics have them apart */
    enum origin origin;
    int64_t order; /* of its first value among all values */

    char heading[CAPTION_MAX + 1]; /* the words in front of it when it was first seen */
    char heading_unit[UNIT_MAX];
    size_t parts;
    const struct metric *whole; /* of a part */
};

/* What a run printed under one name, in place of a value that could be read. The name need not be
 * that of a metric: all of its values may have been lost. */
struct losses {
    int64_t refused;    /* values that could be misread, or whose unit does not fit the others */
    int64_t not_finite; /* NaN and infinity */
    int64_t errors;     /* times that a harness said that this benchmark failed */
    bool of_result;     /* a lost value was a harness's result or a rate */
    bool of_shown;      /* one was of a kind that the summary shows */
};

/* The same for a whole run, with the first case to quote. */
struct unread {
    int64_t count;
    char first[64];
};

struct metric_rule {
    char *name;
    struct patterns pattern; /* empty if a file's rule is not valid */
};

/* What the readers of harnesses remember from one line to the next. */
struct harness_state {
    const struct harness *table; /* whose header came last, until its table ends */
    struct buffer header;
    struct buffer benchmark; /* the latest that was named */
    struct caption suite;   /* tells equal names apart: a Go package, a cargo target, a test case */
    bool awaits_result;     /* the benchmark's figures come on a later line */
    double iterations;      /* of Google Benchmark's latest row */
    struct buffer pending;  /* a name, or an object of JSON, that takes several lines */
    struct buffer previous; /* criterion puts a long name on a line of its own */
    struct buffer paragraph;  /* the start of the text since Catch2's latest row of dashes */
    struct buffer title;      /* the paragraph before that */
    struct map cargo_targets; /* no values; by the name of the executable */
};

struct metrics {
    struct map by_name;  /* struct metric */
    struct map losses;   /* struct losses, by name */
    struct buffer rules; /* struct metric_rule */
    struct unread ambiguous;
    struct unread not_finite;
    struct unread errors; /* `first` is the name of a benchmark */
    int64_t cut_lines;    /* that had a value before the cut; the names past it are unknown */

    /* Values that were left out because a limit on names was passed, and those of them that may
     * have been results. A chatty log can raise the first count without touching the second. */
    int64_t left_out;
    int64_t results_left_out;

    int64_t values;
    bool line_was_result; /* the latest, of a harness */
    size_t names[ORIGIN_COUNT];
    struct harness_state harness;
    struct caption section; /* a heading that more deeply indented lines belong to */
    size_t section_indent;
    struct line_shape shape;
    struct metric *simply_added; /* the one metric that took the latest value, or NULL */
    struct buffer plain;
    struct buffer name;
    struct buffer part_name;
};

/* Takes the NAME=REGEX of --metric, unless it has some already. */
void metrics_add_rules(struct metrics *metrics, struct text_list rules);

/* `cut` says that the line went on, so that a number at its end may have more digits. */
void metrics_line(struct metrics *metrics, struct text line, bool cut);
void metrics_free(struct metrics *metrics);

/* What a metric is, in the order of the summary. It is final only when the run has been read. */
enum metric_kind {
    METRIC_RULE,     /* asked for with --metric */
    METRIC_RESULT,   /* a harness's result, or a labelled rate that the run printed once */
    METRIC_DURATION, /* known by its unit, or by a name such as latency_ms */
    METRIC_OTHER,    /* any other number, a benchmark's other figures, and a mixed metric */
};

enum metric_kind metric_kind(const struct metric *metric);

/* The summary shows these; the others are only exported. metrics_ranked puts them first. */
static inline bool metric_is_shown(const struct metric *metric)
{
    return metric_kind(metric) != METRIC_OTHER;
}

/* Which way is worse, as far as the unit or name says. Results and durations always say. */
enum worse { WORSE_UNKNOWN, WORSE_HIGHER, WORSE_LOWER };

enum worse metric_worse(const struct metric *metric);

/* The losses that may have been values of the metric of this name, whether or not the run has such
 * a metric. "val loss" and "read (time)" get those of "loss" and "read".
 *
 * A harness may name a failed benchmark otherwise than its result (Go leaves out the "-8"). To find
 * new errors, go through the map of losses instead. */
struct losses metrics_losses(const struct metrics *metrics, struct text name);

/* False, with the value unchanged, if the units measure different things. */
bool metric_convert(double *value, const char *from_unit, const char *to_unit);

/* Whether a refused value would have been in the summary. */
bool metrics_refused_shown(const struct metrics *metrics);

/* For the readers of lines. */

/* `heading` may be NULL. False if the unit does not fit the earlier values of that name; the caller
 * then passes the value to metrics_unread. */
bool metrics_add(struct metrics *metrics, enum origin origin, struct text name,
                 const struct quantity *quantity, const struct caption *heading);

/* False if the unit does not fit. */
bool metric_accumulate(struct metric *metric, double value, const char *unit);

/* Counts a value that could not be read, of the kind that it seems to be. `shown` is the piece of
 * the line to quote. */
void metrics_unread(struct metrics *metrics, enum quantity_status status, struct text name,
                    enum metric_kind kind, struct text shown);

/* Counts a benchmark that its harness reported as failed. */
void metrics_error(struct metrics *metrics, struct text name);

#endif
