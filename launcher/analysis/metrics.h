/* key=number pairs in the output. A zeroed struct is ready. */
#ifndef ANALYSIS_METRICS_H
#define ANALYSIS_METRICS_H

#include "base/buffer.h"
#include "base/map.h"
#include "timeline/event.h"

#define METRICS_MAX 1000
#define UNIT_MAX 12

struct metric {
    int64_t count;
    double min;
    double max;
    double sum;
    double last;
    char unit[UNIT_MAX]; /* as first printed after a number; may be empty */
    bool bare;           /* a value other than 0 came without a unit */
};

/* Pairs that were counted and not read. */
struct unread {
    int64_t count;
    char first[64];
};

struct metrics {
    struct map by_name; /* struct metric */
    struct unread ambiguous;
    struct unread not_finite;
    int64_t cut_lines; /* that had a pair before the cut */
    int64_t left_out;  /* values whose names are past the limit */
    struct buffer plain;
};

/* Takes the NAME=REGEX of --metric, unless it has some already. */
void metrics_add_rules(struct metrics *metrics, struct text_list rules);

/* `cut` says that the line went on, so that a number at its end may have more digits. */
void metrics_line(struct metrics *metrics, struct text line, bool cut);
void metrics_free(struct metrics *metrics);

#endif
