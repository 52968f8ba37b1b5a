/* When a call is recorded in full. After a streak of cheap calls in quick succession, the entry
 * record and the readings would cost more than the calls, and are taken only now and again. One
 * struct for each thread, zeroed at first. */
#ifndef COMMON_BURST_H
#define COMMON_BURST_H

#include "common/hooks.h"
#include "common/wire.h"

#define BURST_STREAK 64
#define BURST_CALL_NS 250000
#define BURST_GAP_NS 100000
#define BURST_DETAIL_EVERY_NS 2000000
#define BURST_ALWAYS_DETAILED_BYTES (1 << 20)

struct burst {
    int streak;
    int64_t last_end_ns;
    int64_t last_detail_ns;
};

static inline bool burst_wants_detail(struct burst *burst, const struct wire_record *entry)
{
    int64_t now = entry->start_ns;
    if (entry->bytes >= BURST_ALWAYS_DETAILED_BYTES || now - burst->last_end_ns > BURST_GAP_NS)
        burst->streak = 0;
    if (burst->streak >= BURST_STREAK && now - burst->last_detail_ns < BURST_DETAIL_EVERY_NS)
        return false;
    burst->last_detail_ns = now;
    return true;
}

/* `now` is after the record has been sent, so that sending does not count as a gap. */
static inline void burst_note_call(struct burst *burst, const struct wire_record *call, int64_t now)
{
    bool released = HOOKS[call->detail].op == OP_TRIM && call->rss_after < call->rss_before;
    if (released || call->end_ns - call->start_ns > BURST_CALL_NS)
        burst->streak = 0;
    else if (burst->streak < BURST_STREAK)
        burst->streak++;
    burst->last_end_ns = now;
}

#endif
