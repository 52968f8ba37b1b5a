/* What the timed calls cost and did. A zeroed struct is ready. */
#ifndef ANALYSIS_ACCOUNTS_H
#define ANALYSIS_ACCOUNTS_H

#include "analysis/overlap.h"
#include "base/map.h"
#include "timeline/event.h"

#define FUNCTION_NAME_MAX 40
#define USELESS_TRIM_BYTES MIB

struct call_totals {
    int64_t count;
    int64_t failed;
    int64_t total_ns;
    int64_t max_ns;
    int64_t bytes; /* of the calls that succeeded; for trim, released */
    int64_t sized; /* how many calls `bytes` covers */
    int64_t sized_ns;
};

struct op_account {
    struct call_totals totals;
    struct overlap time;
    char name[FUNCTION_NAME_MAX]; /* the first function seen */
    bool several_names;
    int64_t first_error;
};

struct open_call {
    int op;
    int64_t pid;
    int64_t since_ns;
    int64_t bytes;
    char name[FUNCTION_NAME_MAX];
};

struct accounts {
    struct op_account ops[OP_COUNT];
    struct overlap pinning_time; /* the four ops of pinning together */
    struct overlap all_time;
    struct map open; /* struct open_call: entered and not returned */
    int64_t useless_trims;
    int64_t useless_trim_ns;
};

static inline bool op_is_pinning(int op)
{
    return op == OP_PIN || op == OP_UNPIN || op == OP_PIN_ALLOC || op == OP_PIN_FREE;
}

/* malloc_trim's result says only whether it released anything. */
static inline bool call_failed(const struct call_event *call)
{
    return call->op != OP_TRIM && or_zero(call->result) != 0;
}

/* `bytes` stands in for the call's own, which an unpin lacks. */
void call_totals_add(struct call_totals *totals, const struct call_event *call, int64_t bytes);

void accounts_enter(struct accounts *accounts, const struct call_event *call, int64_t t_ns);
void accounts_call(struct accounts *accounts, const struct call_event *call, int64_t bytes,
                   int64_t t_ns);
int64_t accounts_count(const struct accounts *accounts);
void accounts_free(struct accounts *accounts);

#endif
