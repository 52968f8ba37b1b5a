/* What the timed calls cost and did, with an account for each op. */
#ifndef ANALYSIS_CALLS_ACCOUNTS_H
#define ANALYSIS_CALLS_ACCOUNTS_H

#include "analysis/calls/overlap.h"
#include "base/map.h"
#include "common/ops.h"
#include "timeline/event.h"

#define FUNCTION_NAME_MAX 40
#define USELESS_TRIM_BYTES MIB

/* An entry, call or counts record, with what analysis has worked out about it. */
struct call {
    const struct call_event *record; /* for counts, one that holds their sums */
    const struct op *op;             /* lasts as long as the accounts */
    int64_t serial; /* the same for an entry and its return; 0 for a return with no entry */
    int64_t start_ns;
    int64_t end_ns;
    int64_t bytes; /* as the op defines it, even if the record has none */
    bool failed;
    int64_t count;
    int64_t max_ns;
    int64_t wall_ns; /* how much of the time from start to end was spent in the calls */
    /* Parts of the duration. Only those that are known are filled in, by work_split. */
    int64_t work_ns;
    int64_t gpu_wait_ns;
    int64_t queued_ns; /* behind another thread's pin */
};

struct call_totals {
    int64_t count;
    int64_t failed;
    int64_t total_ns;
    int64_t max_ns;
    int64_t work_ns; /* the total less what is known to be waiting */
    int64_t worked;  /* how many calls could be split in that way */
    int64_t gpu_wait_ns;
    int64_t queued_ns;
    int64_t bytes;    /* of the calls that succeeded */
    int64_t sized;    /* how many calls `bytes` covers */
    int64_t sized_ns; /* their time, less `queued_ns` */
};

struct op_account {
    struct op op; /* its row; or for an op that has none, only a name, which is safe to show */
    struct call_totals totals;
    struct overlap time;
    char function[FUNCTION_NAME_MAX]; /* the first that was seen */
    bool several_functions;
    bool is_function; /* of --time; the op is then named "function NAME" */
    int64_t first_error;
};

/* Entered and not returned. */
struct open_call {
    struct call call;
    struct call_event record;
    char function[FUNCTION_NAME_MAX];
    bool abandoned; /* its process has ended */
};

struct accounts {
    struct map ops; /* struct op_account by name: every row of OPS in order, then any others */
    struct overlap by_cause[CAUSE_COUNT];
    struct overlap queued; /* pins behind other threads' pins */
    struct map open;       /* struct open_call */
    int64_t entries;
    int64_t returns; /* call records */
    int64_t useless_trims;
    int64_t useless_trim_ns; /* their work */
    int64_t empty_trims;     /* those of them whose return value says that nothing was released */
    int64_t empty_trim_ns;
};

void accounts_init(struct accounts *accounts);

/* For an entry or call record. Pairs a return with its entry. */
struct call accounts_pair(struct accounts *accounts, const struct event *event);

/* For a counts record. Fills in `sums`, to which the result points. */
struct call accounts_read_counts(struct accounts *accounts, const struct event *event,
                                 struct call_event *sums);

/* Adds a result of those two to the totals: a call that has returned, or counts. */
void accounts_add(struct accounts *accounts, const struct call *call);
void call_totals_add(struct call_totals *totals, const struct call *call);
void call_totals_join(struct call_totals *totals, const struct call_totals *more);
void accounts_free(struct accounts *accounts);

/* The op is an account's own, or a row of OPS. */
struct op_account *account_of(const struct accounts *accounts, const struct op *op);

/* The account of a name given to --time, or NULL if it had no call. */
const struct op_account *accounts_function(const struct accounts *accounts, struct text name);

/* Scales a part of an op's total time down to wall time, since threads can be in it at once. */
int64_t account_elapsed(const struct op_account *account, int64_t ns);

#endif
