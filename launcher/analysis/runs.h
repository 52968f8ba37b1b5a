/* Several runs together: whether they are the ranks of one job, and which findings they share. */
#ifndef ANALYSIS_RUNS_H
#define ANALYSIS_RUNS_H

#include "analysis/analysis.h"

/* The runs that one invocation has read or recorded. */
struct runs {
    struct analysis **items;
    size_t count;
};

/* It failed, or its timeline is incomplete. */
bool run_has_failed(const struct analysis *run);

bool runs_share_command(const struct analysis *a, const struct analysis *b);

/* The same command, under the same --what-if and the same value of --each. */
bool runs_are_repeats(const struct analysis *a, const struct analysis *b);

/* Whether a median over them means something: they are repeats, and none failed. */
bool runs_are_alike(struct runs runs);

bool runs_have_finding(struct runs runs, const char *code);

/* Runs are the ranks of one job if no two have the same rank. Starts zeroed; free `seen`. */
struct ranks {
    struct map seen;
    bool repeated;
};

/* Adds the rank of one more run. Returns whether all are still different. */
bool ranks_add(struct ranks *ranks, int64_t rank);

struct numbered_run {
    const struct analysis *run;
    size_t index;     /* among the runs */
    const char *noun; /* "rank" or "run" */
    int64_t number;   /* its rank, or else its place from 1 */
    char label[64];   /* the two together */
};

struct numbered_run run_number(const struct analysis *run, size_t index, bool by_rank);

/* All of them, in the order of their numbers. Free the array. */
struct numbered_run *runs_number(struct runs runs, bool *by_rank);

/* Findings with one code, in the words of the first run that has one. */
struct finding_group {
    const struct numbered_run *first;
    const char *text;
    size_t others;
    bool repeats_code; /* it groups each run's second finding with that code, or a later one */
};

/* Returns a map of struct finding_group, in the order in which they first came. */
struct map runs_group_findings(const struct numbered_run *runs, size_t count);

#endif
