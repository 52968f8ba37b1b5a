/* Pairs entries with returns, and keeps the totals of each op. */
#include "analysis/calls/accounts.h"

#include "base/utf8.h"

#define OPEN_CALLS_MAX 10000
#define OPS_MAX 256
#define FUNCTION_KEY_MAX 256
#define FUNCTION_PREFIX FUNCTION_OP " "

static struct op_account *open_account(struct accounts *accounts, struct text name, struct op op)
{
    struct op_account *account = map_obtain(&accounts->ops, name, sizeof *account, SIZE_MAX);
    account->op = op;
    account->op.name = map_key(account).data;
    return account;
}

void accounts_init(struct accounts *accounts)
{
    *accounts = (struct accounts){0};
    for (const struct op *op = OPS; op < OPS + OP_COUNT; op++)
        open_account(accounts, text_of(op->name), *op);
}

struct op_account *account_of(const struct accounts *accounts, const struct op *op)
{
    return map_find(&accounts->ops, text_of(op->name));
}

static void put_function_key(struct buffer *key, struct text name)
{
    buffer_puts(key, FUNCTION_PREFIX);
    utf8_show_short(key, name, FUNCTION_KEY_MAX);
}

const struct op_account *accounts_function(const struct accounts *accounts, struct text name)
{
    struct buffer key = {0};
    put_function_key(&key, name);
    const struct op_account *account = map_find(&accounts->ops, buffer_text(&key));
    buffer_free(&key);
    return account;
}

/* An op from a later version is counted and timed. What its result and size mean is not known. */
static const struct op *op_of(struct accounts *accounts, const struct call_event *record)
{
    struct op_account *account = map_find(&accounts->ops, record->op);
    if (account)
        return &account->op;
    struct buffer shown = {0};
    bool is_function = text_is(record->op, FUNCTION_OP);
    if (is_function)
        put_function_key(&shown, record->name);
    else
        utf8_show_short(&shown, record->op, FUNCTION_NAME_MAX);
    struct text name = buffer_text(&shown);
    if (!name.size || (accounts->ops.count >= OPS_MAX && !map_find(&accounts->ops, name))) {
        name = text_of("other");
        is_function = false;
    }
    account = map_find(&accounts->ops, name);
    if (!account) {
        account = open_account(accounts, name, (struct op){.cause = CAUSE_ALL});
        account->is_function = is_function;
    }
    buffer_free(&shown);
    return &account->op;
}

/* A second entry replaces the first, whose return record must have been lost. */
static void remember_entry(struct accounts *accounts, struct text key, struct call *call)
{
    call->serial = ++accounts->entries;
    struct open_call *open = map_obtain(&accounts->open, key, sizeof *open, OPEN_CALLS_MAX);
    if (!open)
        return;
    *open = (struct open_call){.call = *call, .record = *call->record};
    utf8_copy(open->function, sizeof open->function,
              call->record->name.size ? call->record->name : text_of(call->op->name));
    open->record.name = text_of(open->function);
    open->record.op = text_of(call->op->name);
    open->call.record = &open->record;
}

struct call accounts_pair(struct accounts *accounts, const struct event *event)
{
    const struct call_event *record = &event->call;
    const struct op *op = op_of(accounts, record);
    struct call call = {record, op, 0, event->t_ns, event->t_ns, record->bytes, .count = 1};
    int64_t key[] = {record->pid, record->tid, (intptr_t)op};
    if (event->type == EVENT_ENTER) {
        if (record->start_ns != ABSENT) /* a counted call, found unfinished at the end */
            call.start_ns = min64(record->start_ns, event->t_ns);
        remember_entry(accounts, KEY_OF(key), &call);
        return call;
    }
    struct open_call *open = map_find(&accounts->open, KEY_OF(key));
    if (open) {
        call.serial = open->call.serial;
        map_remove(&accounts->open, open);
    }
    int64_t duration = min64(or_zero(record->dur_ns), event->t_ns);
    call.start_ns =
        min64(record->start_ns == ABSENT ? INT64_MAX : record->start_ns, event->t_ns - duration);
    call.end_ns = call.start_ns + duration;
    call.wall_ns =
        duration - min64(or_zero(record->nested_ns), duration); /* that is counted already */
    call.max_ns = record->dur_ns;
    if (text_is(record->op, FUNCTION_OP)) /* it was counted as it began */
        call.count = 0;
    else
        accounts->returns++;
    call.failed = op->returns_error && or_zero(record->result) != 0;
    if (op->bytes == BYTES_RELEASED && call.bytes == ABSENT)
        call.bytes = call_released_bytes(record);
    return call;
}

struct call accounts_read_counts(struct accounts *accounts, const struct event *event,
                                 struct call_event *sums)
{
    const struct counts_event *counts = &event->counts;
    *sums = event_blank(EVENT_CALL, 0).call;
    sums->op = counts->op;
    sums->name = counts->name;
    sums->dur_ns = or_zero(counts->total_ns);
    int64_t end_ns = counts->end_ns == ABSENT ? event->t_ns : min64(counts->end_ns, event->t_ns);
    int64_t start_ns = min64(or_zero(counts->start_ns), end_ns);
    return (struct call){sums,
                         op_of(accounts, sums),
                         0,
                         start_ns,
                         end_ns,
                         counts->bytes,
                         .count = or_zero(counts->count),
                         .max_ns = counts->max_ns,
                         .wall_ns = min64(or_zero(counts->wall_ns), end_ns - start_ns)};
}

void call_totals_join(struct call_totals *totals, const struct call_totals *more)
{
    totals->count = sum64(totals->count, more->count);
    totals->failed += more->failed;
    totals->total_ns = sum64(totals->total_ns, more->total_ns);
    totals->max_ns = max64(totals->max_ns, more->max_ns);
    totals->work_ns = sum64(totals->work_ns, more->work_ns);
    totals->worked += more->worked;
    totals->gpu_wait_ns = sum64(totals->gpu_wait_ns, more->gpu_wait_ns);
    totals->queued_ns = sum64(totals->queued_ns, more->queued_ns);
    totals->bytes = sum64(totals->bytes, more->bytes);
    totals->sized = sum64(totals->sized, more->sized);
    totals->sized_ns = sum64(totals->sized_ns, more->sized_ns);
}

void call_totals_add(struct call_totals *totals, const struct call *call)
{
    int64_t dur_ns = call->record->dur_ns;
    bool sized = call->bytes != ABSENT && !call->failed;
    struct call_totals one = {
        .count = call->count,
        .failed = call->failed,
        .total_ns = dur_ns - min64(or_zero(call->record->nested_ns), dur_ns),
        .max_ns = call->max_ns,
        .work_ns = call->work_ns,
        .gpu_wait_ns = call->gpu_wait_ns,
        .queued_ns = call->queued_ns,
        .worked = call->record->cpu_ns != ABSENT || call->op->cause == CAUSE_COPIES,
        .bytes = sized ? call->bytes : 0,
        .sized = sized ? call->count : 0,
        .sized_ns = sized ? dur_ns - call->queued_ns : 0,
    };
    call_totals_join(totals, &one);
}

/* A call waits for the GPU first, and does its work last. */
static void attribute_to_causes(struct accounts *accounts, const struct call *call)
{
    struct overlap *by_cause = accounts->by_cause;
    int64_t waited_ns =
        min64(round64(ratio(call->gpu_wait_ns, call->record->dur_ns) * (double)call->wall_ns),
              call->wall_ns);
    bool has_no_gaps = call->wall_ns == call->end_ns - call->start_ns;
    overlap_add(&by_cause[CAUSE_ALL], call->start_ns, call->end_ns, call->wall_ns);
    if (waited_ns)
        overlap_add(&by_cause[CAUSE_GPU_WAIT], call->start_ns,
                    has_no_gaps ? call->start_ns + waited_ns : call->end_ns, waited_ns);
    if (call->op->cause != CAUSE_ALL)
        overlap_add(&by_cause[call->op->cause], call->start_ns + (has_no_gaps ? waited_ns : 0),
                    call->end_ns, call->wall_ns - waited_ns);
    int64_t queued_ns = min64(call->queued_ns, call->wall_ns);
    if (queued_ns)
        overlap_add(&accounts->queued, call->start_ns, call->start_ns + queued_ns, queued_ns);
}

int64_t account_elapsed(const struct op_account *account, int64_t ns)
{
    int64_t total_ns = account->totals.total_ns;
    return ns == ABSENT || account->time.covered_ns >= total_ns
               ? ns
               : round64((double)ns * ratio(account->time.covered_ns, total_ns));
}

void accounts_add(struct accounts *accounts, const struct call *call)
{
    struct op_account *account = (struct op_account *)call->op; /* its first member */
    if (!account->totals.count)
        utf8_copy(account->function, sizeof account->function, call->record->name);
    account->several_functions |= !text_is(call->record->name, account->function);
    if (call->failed && !account->totals.failed)
        account->first_error = call->record->result;
    call_totals_add(&account->totals, call);
    if (call->op->cause == CAUSE_TRIMMING && call->bytes != ABSENT &&
        call->bytes < USELESS_TRIM_BYTES) {
        accounts->useless_trims++;
        accounts->useless_trim_ns = sum64(accounts->useless_trim_ns, call->work_ns);
        bool empty = call->record->result == 0;
        accounts->empty_trims += empty;
        accounts->empty_trim_ns = sum64(accounts->empty_trim_ns, empty ? call->work_ns : 0);
    }
    overlap_add(&account->time, call->start_ns, call->end_ns, call->wall_ns);
    if (!account->is_function) /* a function contains other calls, and is the program's own work */
        attribute_to_causes(accounts, call);
}

void accounts_free(struct accounts *accounts)
{
    map_each (struct op_account, account, &accounts->ops)
        overlap_free(&account->time);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        overlap_free(&accounts->by_cause[cause]);
    overlap_free(&accounts->queued);
    map_free(&accounts->ops);
    map_free(&accounts->open);
}
