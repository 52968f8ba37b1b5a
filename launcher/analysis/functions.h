/* What each name of --time matched, and what could not be timed. Its figures are in the accounts.
 */
#ifndef ANALYSIS_FUNCTIONS_H
#define ANALYSIS_FUNCTIONS_H

#include "analysis/accounts.h"

struct timed_function {
    struct map symbols;   /* that were patched; the keys are all there is */
    struct map functions; /* likewise, by their readable names */
    char *module;         /* the file name of the first */
    bool several_modules;
    char *problem; /* the first */
    int64_t problems;
    int64_t untimed; /* calls that were counted, but whose time is not in the total */
    int64_t hook_ns;
    int64_t rss_change_bytes; /* over the calls that had a record and held no other; or ABSENT */
};

struct functions {
    struct map names;     /* struct timed_function, by the name as typed and in that order */
    char *unseen_program; /* the first that ran without the shim */
};

void functions_init(struct functions *functions, struct text_list names);
void functions_accept(struct functions *functions, const struct function_event *record);
void functions_call(struct functions *functions, const struct call_event *record);
void functions_process(struct functions *functions, const struct process_event *process);
void functions_free(struct functions *functions);

/* The account of a name. Where it had no call, one of zeros if that is known for a fact, and
 * otherwise NULL. */
const struct op_account *functions_account(const struct timed_function *function,
                                           const struct accounts *accounts);

struct analysis;
void findings_on_functions(struct analysis *analysis);

#endif
