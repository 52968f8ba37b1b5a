/* CUDA spins while it waits, so CPU time cannot tell waiting from work. For a pin, system time can;
 * for a copy, only its size. docs/gpu.md states the rules for users. */
#include "analysis/calls/work.h"

/* The kernel splits CPU time by ticks, so a shorter call is judged by its size, generously. */
#define SYSTEM_TIME_FROM (10 * MILLISECOND)
#define UNPIN_AT_MOST_NS MILLISECOND
#define SLOWEST_UNPIN_RATE 2.0

#define COPY_CALL_NS (50 * MICROSECOND) /* the most that a copy takes besides moving its bytes */
#define RATE_FROM_BYTES (8 * MIB)       /* the driver can stage a smaller copy and return early */
#define SLOWEST_PAGEABLE_RATE 1.0
#define SLOW_PAGEABLE_RATE 2.0
#define PAGEABLE_RATES_DIFFER_BY 4 /* with the direction and the state of the pages */
#define SLOWEST_PINNED_RATE 5.0
#define USUAL_PINNED_RATE 25.0

static int64_t time_for(const struct call *call, double rate)
{
    return round64((double)or_zero(call->bytes) / rate);
}

static int64_t pin_work(const struct call *call)
{
    const struct call_event *record = call->record;
    if (record->system_ns == ABSENT)
        return call->work_ns;
    if (record->cpu_ns >= SYSTEM_TIME_FROM)
        return min64(record->system_ns, call->work_ns);
    if (call->op->bytes != BYTES_UNPINNED || call->bytes == ABSENT)
        return call->work_ns;
    int64_t at_most = sum64(UNPIN_AT_MOST_NS, time_for(call, SLOWEST_UNPIN_RATE));
    return min64(call->work_ns, max64(at_most, record->system_ns));
}

/* The driver takes one process's pins in turn. */
static int64_t work_of_other_threads(const struct work *work, const struct call *call)
{
    int64_t total = 0;
    for (const struct recent_pin *pin = work->pins; pin < work->pins + RECENT_PINS; pin++)
        if (pin->end_ns > call->start_ns && pin->pid == call->record->pid &&
            pin->tid != call->record->tid)
            total = sum64(total, min64(pin->work_ns, pin->end_ns - call->start_ns));
    return total;
}

static void split_pin(struct work *work, struct call *call)
{
    const struct call_event *record = call->record;
    call->work_ns = pin_work(call);
    int64_t waiting = or_zero(record->dur_ns) - call->work_ns;
    call->queued_ns = waiting ? min64(waiting, work_of_other_threads(work, call)) : 0;
    if (call->op->bytes == BYTES_UNPINNED)
        call->gpu_wait_ns = waiting - call->queued_ns;
    work->pins[work->pins_seen++ % RECENT_PINS] =
        (struct recent_pin){record->pid, record->tid, call->end_ns, call->work_ns};
}

static double faster(double a, double b)
{
    return a > b ? a : b;
}

/* A copy that took longer than even the slowest would, has waited for a kernel first. */
static void split_copy(struct work *work, struct call *call)
{
    bool pinned = !strcmp(call->op->name, OPS[OP_COPY_PINNED].name);
    if (!pinned && call->count == 1 && call->bytes >= RATE_FROM_BYTES)
        work->best_pageable_rate =
            faster(work->best_pageable_rate, ratio(call->bytes, call->work_ns));
    double best = work->best_pageable_rate;
    double slowest = pinned ? SLOWEST_PINNED_RATE
                            : faster(best / PAGEABLE_RATES_DIFFER_BY, SLOWEST_PAGEABLE_RATE);
    double likely = pinned ? USUAL_PINNED_RATE : faster(best, SLOW_PAGEABLE_RATE);
    int64_t overhead = round64((double)call->count * COPY_CALL_NS);
    if (call->work_ns <= sum64(overhead, time_for(call, slowest)))
        return;
    call->gpu_wait_ns = call->work_ns - sum64(overhead, time_for(call, likely));
    call->work_ns -= call->gpu_wait_ns;
}

void work_split(struct work *work, struct call *call)
{
    int64_t duration = or_zero(call->record->dur_ns);
    call->work_ns =
        call->record->cpu_ns == ABSENT ? duration : min64(call->record->cpu_ns, duration);
    if (call->op->cause == CAUSE_PINNING)
        split_pin(work, call);
    else if (call->op->cause == CAUSE_COPIES)
        split_copy(work, call);
}
