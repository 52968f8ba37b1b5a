/* From a call's arguments and readings to its records. */
#include "common/call.h"

#define BURST_STREAK 64
#define BURST_GAP_NS 100000
#define BURST_DETAIL_EVERY_NS 2000000
#define BURST_ALWAYS_DETAILED_BYTES (1 << 20)

static bool wants_detail(struct burst *burst, const struct wire_record *entry)
{
    int64_t now = entry->start_ns;
    if (entry->bytes >= BURST_ALWAYS_DETAILED_BYTES || now - burst->last_end_ns > BURST_GAP_NS)
        burst->streak = 0;
    if (burst->streak >= BURST_STREAK && now - burst->last_detail_ns < BURST_DETAIL_EVERY_NS)
        return false;
    burst->last_detail_ns = now;
    return true;
}

bool call_enter(struct running_call *call, struct burst *burst, enum hook_id id, uint64_t first,
                uint64_t second)
{
    enum hook_shape shape = HOOKS[id].shape;
    if (shape == SHAPE_CREATE)
        shape = SHAPE_OUT_SIZE;
    else if (shape == SHAPE_RELEASE || shape == SHAPE_UNMAP)
        shape = SHAPE_ADDR;
    struct wire_record *record = &call->record;
    record->detail = (uint8_t)id;
    if (shape == SHAPE_OUT_SIZE32)
        record->bytes = (uint32_t)second;
    else if ((shape == SHAPE_ADDR_SIZE || shape == SHAPE_OUT_SIZE) && second <= INT64_MAX / 2)
        record->bytes = (int64_t)second;
    if (shape == SHAPE_ADDR || shape == SHAPE_ADDR_SIZE) {
        record->addr = first;
        record->flags |= WIRE_HAS_ADDR;
    }
    call->address_slot = shape == SHAPE_OUT_SIZE || shape == SHAPE_OUT_SIZE32 ? first : 0;
    return call->detailed = wants_detail(burst, record);
}

static int64_t change(int64_t before, int64_t after)
{
    return before < 0 || after < 0 ? WIRE_UNKNOWN : after > before ? after - before : 0;
}

static int64_t at_most(int64_t value, int64_t limit)
{
    return value < limit ? value : limit;
}

void call_return(struct running_call *call, struct burst *burst, int result,
                 const uint64_t *allocated, struct call_reading after)
{
    struct wire_record *record = &call->record;
    record->kind = WIRE_CALL;
    record->result = result;
    record->start_ns = call->before.time_ns;
    record->end_ns = after.time_ns;
    record->rss_before = call->before.rss;
    record->rss_after = after.rss;
    record->data_before = call->before.data;
    record->faults_before = call->before.faults;
    record->faults = change(call->before.faults, after.faults);
    /* In a burst the thread has been running since the last reading. */
    int64_t cpu_before = call->before.cpu_ns;
    if (!call->detailed && burst->last_reading.cpu_ns > 0)
        cpu_before =
            burst->last_reading.cpu_ns + call->before.time_ns - burst->last_reading.time_ns;
    /* The readings lie a little outside the call. */
    record->cpu_ns =
        at_most(change(cpu_before, after.cpu_ns), after.time_ns - call->before.time_ns);
    record->system_ns = at_most(change(call->before.system_ns, after.system_ns), record->cpu_ns);
    if (after.cpu_ns >= 0)
        burst->last_reading = after;
    if (allocated && result == 0) {
        record->addr = *allocated;
        record->flags |= WIRE_HAS_ADDR;
    }
}

void call_sent(const struct running_call *call, struct burst *burst, int64_t now)
{
    const struct wire_record *record = &call->record;
    bool released =
        hook_op(record->detail)->bytes == BYTES_RELEASED && record->rss_after < record->rss_before;
    if (released || record->end_ns - record->start_ns > CALL_BRIEF_NS)
        burst->streak = 0;
    else if (burst->streak < BURST_STREAK)
        burst->streak++;
    burst->last_end_ns = now;
}
