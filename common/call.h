/* Builds the two records of a timed call, for the shim and the tracer alike. They differ only in
 * how they get at a thread's arguments and readings. Async-signal-safe.
 *
 * The sender calls call_enter, sends the record if that says so, reads `before`, lets the call run,
 * calls call_return, sends the record again, and calls call_sent. */
#ifndef COMMON_CALL_H
#define COMMON_CALL_H

#include "common/hooks.h"
#include "common/wire.h"

/* A call that is shorter than this is cheap, and continues a burst. */
#define CALL_BRIEF_NS 250000

/* Taken at each end of a call. Without detail, all but the time are WIRE_UNKNOWN. */
struct call_reading {
    int64_t time_ns;
    int64_t rss;
    int64_t faults;
    int64_t cpu_ns; /* of the thread, as is the system time */
    int64_t system_ns;
    int64_t data;
};

#define CALL_NOT_READ \
    ((struct call_reading){0, WIRE_UNKNOWN, WIRE_UNKNOWN, WIRE_UNKNOWN, WIRE_UNKNOWN, WIRE_UNKNOWN})

struct running_call {
    struct wire_record record;
    struct call_reading before;
    bool detailed;
    uint64_t address_slot; /* where the call will leave the address that it allocates, or 0 */
};

/* After a streak of cheap calls in quick succession, the entry record and the readings would cost
 * more than the calls, and are taken only now and again. One for each thread, zeroed at first. */
struct burst {
    int streak;
    int64_t last_end_ns;
    int64_t last_detail_ns;
    struct call_reading last_reading; /* at the end of the latest detailed call */
};

/* Completes `call->record`, a WIRE_ENTER that has its ids and time. Returns `call->detailed`. */
bool call_enter(struct running_call *call, struct burst *burst, enum hook_id id, uint64_t first,
                uint64_t second);

/* Makes it a WIRE_CALL. `allocated` is what the address slot holds, or NULL if that is not known.
 * For a call without detail that turned out slow, `after` should have the CPU time. */
void call_return(struct running_call *call, struct burst *burst, int result,
                 const uint64_t *allocated, struct call_reading after);

/* `now` is after the record has been sent, so that sending does not count as a gap. */
void call_sent(const struct running_call *call, struct burst *burst, int64_t now);

#endif
