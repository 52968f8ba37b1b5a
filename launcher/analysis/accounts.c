/* Pairs entries with returns, and keeps the totals of each op. */
#include "analysis/accounts.h"

#include "base/utf8.h"

#define OPEN_CALLS_MAX 10000
#define OPS_MAX 256
#define SYSTEM_TIME_FROM (10 * MILLISECOND) /* the kernel splits CPU time by ticks */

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

/* An op from a later version is counted and timed. What its result and size mean is not known. */
static const struct op *op_named(struct accounts *accounts, struct text name)
{
    struct op_account *account = map_find(&accounts->ops, name);
    if (account)
        return &account->op;
    struct buffer shown = {0};
    utf8_show_short(&shown, name, FUNCTION_NAME_MAX);
    name = buffer_text(&shown);
    if (!name.size || (accounts->ops.count >= OPS_MAX && !map_find(&accounts->ops, name)))
        name = text_of("other");
    account = open_account(accounts, name, (struct op){.cause = CAUSE_ALL});
    buffer_free(&shown);
    return &account->op;
}

/* A second entry replaces the first, whose return was among the records lost. */
static void remember_entry(struct accounts *accounts, struct text key, struct call *call)
{
    call->serial = ++accounts->entries;
    struct open_call *open = map_obtain(&accounts->open, key, sizeof *open, OPEN_CALLS_MAX);
    if (!open)
        return;
    *open = (struct open_call){.call = *call, .record = *call->record};
    utf8_copy(open->function, sizeof open->function, call->record->name);
    open->record.name = text_of(open->function);
    open->record.op = text_of(call->op->name);
    open->call.record = &open->record;
}

struct call accounts_pair(struct accounts *accounts, const struct event *event)
{
    const struct call_event *record = &event->call;
    const struct op *op = op_named(accounts, record->op);
    struct call call = {record, op, 0, event->t_ns, event->t_ns, record->bytes, false};
    int64_t key[] = {record->pid, record->tid, (intptr_t)op};
    if (event->type == EVENT_ENTER) {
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
    call.failed = op->returns_error && or_zero(record->result) != 0;
    if (op->bytes == BYTES_RELEASED && call.bytes == ABSENT)
        call.bytes = call_released_bytes(record);
    return call;
}

/* CUDA spins while it waits for the GPU, so a pin's work is its time in the kernel. */
static int64_t work_of(const struct call *call)
{
    const struct call_event *record = call->record;
    bool may_spin = call->op->cause == CAUSE_PINNING && record->cpu_ns >= SYSTEM_TIME_FROM;
    int64_t work = may_spin && record->system_ns != ABSENT ? record->system_ns : record->cpu_ns;
    return work == ABSENT ? record->dur_ns : min64(work, record->dur_ns);
}

void call_totals_join(struct call_totals *totals, const struct call_totals *more)
{
    totals->count += more->count;
    totals->failed += more->failed;
    totals->total_ns = sum64(totals->total_ns, more->total_ns);
    totals->max_ns = max64(totals->max_ns, more->max_ns);
    totals->work_ns = sum64(totals->work_ns, more->work_ns);
    totals->worked += more->worked;
    totals->bytes = sum64(totals->bytes, more->bytes);
    totals->sized += more->sized;
    totals->sized_ns = sum64(totals->sized_ns, more->sized_ns);
}

void call_totals_add(struct call_totals *totals, const struct call *call)
{
    int64_t dur_ns = call->record->dur_ns;
    bool sized = call->bytes != ABSENT && !call->failed;
    struct call_totals one = {
        .count = 1,
        .failed = call->failed,
        .total_ns = dur_ns,
        .max_ns = dur_ns,
        .work_ns = work_of(call),
        .worked = call->record->cpu_ns != ABSENT,
        .bytes = sized ? call->bytes : 0,
        .sized = sized,
        .sized_ns = sized ? dur_ns : 0,
    };
    call_totals_join(totals, &one);
}

void accounts_add(struct accounts *accounts, const struct call *call)
{
    struct op_account *account = account_of(accounts, call->op);
    if (!account->totals.count)
        utf8_copy(account->function, sizeof account->function, call->record->name);
    account->several_functions |= !text_is(call->record->name, account->function);
    if (call->failed && !account->totals.failed)
        account->first_error = call->record->result;
    call_totals_add(&account->totals, call);
    accounts->returns++;
    if (call->op->cause == CAUSE_TRIMMING && call->bytes != ABSENT &&
        call->bytes < USELESS_TRIM_BYTES) {
        accounts->useless_trims++;
        accounts->useless_trim_ns = sum64(accounts->useless_trim_ns, work_of(call));
    }
    overlap_add(&account->time, call->start_ns, call->end_ns);
    overlap_add(&accounts->by_cause[CAUSE_ALL], call->start_ns, call->end_ns);
    if (call->op->cause != CAUSE_ALL)
        overlap_add(&accounts->by_cause[call->op->cause], call->start_ns, call->end_ns);
}

void accounts_free(struct accounts *accounts)
{
    map_each (struct op_account, account, &accounts->ops)
        overlap_free(&account->time);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        overlap_free(&accounts->by_cause[cause]);
    map_free(&accounts->ops);
    map_free(&accounts->open);
}
