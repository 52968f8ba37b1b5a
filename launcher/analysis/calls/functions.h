/* What each name of --time matched, and what could not be timed. Its figures are in the accounts.
 */
#ifndef ANALYSIS_CALLS_FUNCTIONS_H
#define ANALYSIS_CALLS_FUNCTIONS_H

#include "analysis/calls/accounts.h"

/* A time during which a process was in calls that had a record, with its RSS at both ends. */
struct rss_interval {
    int64_t pid;
    int64_t start_ns;
    int64_t end_ns;
    int64_t before;
    int64_t after;
};

struct timed_function {
    struct map symbols;   /* that were patched; a set of keys with no values */
    struct map functions; /* likewise, by their readable names */
    char *module;         /* the file name of the first */
    bool several_modules;
    char *problem; /* the last */
    int64_t problems;
    int64_t untimed; /* calls that were counted, but whose time is not in the total */
    int64_t hook_ns;
    int64_t rss_change_bytes; /* over the calls that had a record; or ABSENT */
    struct buffer intervals;  /* struct rss_interval: the latest, in the order of their ends */
};

struct functions {
    struct map names;     /* struct timed_function, by the name as typed and in that order */
    char *unseen_program; /* the first that ran without the shim */
};

void functions_init(struct functions *functions, struct text_list names);
void functions_accept(struct functions *functions, const struct function_event *record);
void functions_call(struct functions *functions, const struct call *call);
void functions_process(struct functions *functions, const struct process_event *process);
void functions_free(struct functions *functions);

/* The account of a name. For a name with no calls, that is an account of zeros if calls would have
 * been seen, and otherwise NULL. */
const struct op_account *functions_account(const struct timed_function *function,
                                           const struct accounts *accounts);

#endif
