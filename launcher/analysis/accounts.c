/* Totals per op. */
#include "analysis/accounts.h"

#include "base/utf8.h"

#define OPEN_CALLS_MAX 10000

struct open_key {
    int64_t pid;
    int64_t tid;
    int64_t op;
};

static void set_name(char name[FUNCTION_NAME_MAX], struct text text)
{
    text = utf8_cut(text, FUNCTION_NAME_MAX - 1);
    if (text.size)
        memcpy(name, text.data, text.size);
    name[text.size] = '\0';
}

void call_totals_add(struct call_totals *totals, const struct call_event *call, int64_t bytes)
{
    totals->count++;
    totals->failed += call_failed(call);
    totals->total_ns = sum64(totals->total_ns, call->dur_ns);
    totals->max_ns = max64(totals->max_ns, call->dur_ns);
    if (bytes != ABSENT && !call_failed(call)) {
        totals->bytes = sum64(totals->bytes, bytes);
        totals->sized++;
        totals->sized_ns = sum64(totals->sized_ns, call->dur_ns);
    }
}

void accounts_enter(struct accounts *accounts, const struct call_event *call, int64_t t_ns)
{
    struct open_key key = {call->pid, call->tid, call->op};
    struct open_call *open = map_obtain(&accounts->open, KEY_OF(key), sizeof *open, OPEN_CALLS_MAX);
    if (!open)
        return;
    *open = (struct open_call){call->op, or_zero(call->pid), t_ns, call->bytes, ""};
    set_name(open->name, call->name);
}

void accounts_call(struct accounts *accounts, const struct call_event *call, int64_t bytes,
                   int64_t t_ns)
{
    struct open_key key = {call->pid, call->tid, call->op};
    struct open_call *open = map_find(&accounts->open, KEY_OF(key));
    if (open)
        map_remove(&accounts->open, open);

    struct op_account *account = &accounts->ops[call->op];
    if (!account->totals.count)
        set_name(account->name, call->name);
    account->several_names |= !text_is(call->name, account->name);
    if (call_failed(call) && !account->totals.failed)
        account->first_error = call->result;
    call_totals_add(&account->totals, call, bytes);
    if (call->op == OP_TRIM && bytes != ABSENT && bytes < USELESS_TRIM_BYTES) {
        accounts->useless_trims++;
        accounts->useless_trim_ns = sum64(accounts->useless_trim_ns, call->dur_ns);
    }

    int64_t duration = min64(or_zero(call->dur_ns), t_ns);
    int64_t start =
        call->start_ns == ABSENT ? t_ns - duration : min64(call->start_ns, t_ns - duration);
    overlap_add(&account->time, start, start + duration);
    overlap_add(&accounts->all_time, start, start + duration);
    if (op_is_pinning(call->op))
        overlap_add(&accounts->pinning_time, start, start + duration);
}

int64_t accounts_count(const struct accounts *accounts)
{
    int64_t count = 0;
    for (int op = 0; op < OP_COUNT; op++)
        count += accounts->ops[op].totals.count;
    return count;
}

void accounts_free(struct accounts *accounts)
{
    for (int op = 0; op < OP_COUNT; op++)
        overlap_free(&accounts->ops[op].time);
    overlap_free(&accounts->pinning_time);
    overlap_free(&accounts->all_time);
    map_free(&accounts->open);
}
