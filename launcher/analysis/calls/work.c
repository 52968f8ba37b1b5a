/* CUDA spins while it waits, so CPU time cannot tell a pin's waiting from its work. System time
 * can. */
#include "analysis/calls/work.h"

/* The kernel splits CPU time by ticks, so a shorter call is judged by its size, generously. */
#define SYSTEM_TIME_FROM (10 * MILLISECOND)
#define UNPIN_AT_MOST_NS MILLISECOND
#define SLOWEST_UNPIN_RATE 2 /* bytes a nanosecond */

static int64_t pin_work(const struct call *call)
{
    const struct call_event *record = call->record;
    if (record->system_ns == ABSENT)
        return call->work_ns;
    if (record->cpu_ns >= SYSTEM_TIME_FROM)
        return min64(record->system_ns, call->work_ns);
    if (call->op->bytes != BYTES_UNPINNED || call->bytes == ABSENT)
        return call->work_ns;
    int64_t at_most = sum64(UNPIN_AT_MOST_NS, call->bytes / SLOWEST_UNPIN_RATE);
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

void work_split(struct work *work, struct call *call)
{
    int64_t duration = or_zero(call->record->dur_ns);
    call->work_ns =
        call->record->cpu_ns == ABSENT ? duration : min64(call->record->cpu_ns, duration);
    if (call->op->cause == CAUSE_PINNING)
        split_pin(work, call);
}
