/* Calls that are too frequent for a record each are counted in the shared page, where they outlast
 * a kill. Everything here needs a channel_page(), and preserves errno. */
#ifndef PRELOAD_CALLS_COUNTERS_H
#define PRELOAD_CALLS_COUNTERS_H

#include "common/wire.h"

/* The calling thread's. When none is left, it shares another thread's. */
struct wire_counter *counters_own(unsigned subject);

/* One more for this process, or NULL. */
struct wire_counter *counters_claim(unsigned subject);

static inline void counters_enter(struct wire_counter *counter, int64_t now)
{
    atomic_store_explicit(&counter->entered_ns, now, memory_order_relaxed);
}

/* Whether a call is slow or large enough for a record of its own, and such have been rare. If so,
 * call counters_send for it, and otherwise counters_add. `bytes` may be WIRE_UNKNOWN. */
bool counters_allow_record(unsigned subject, int64_t start_ns, int64_t end_ns, int64_t bytes);

void counters_add(struct wire_counter *counter, int64_t start_ns, int64_t end_ns, int64_t bytes);

/* A record for that, which may be given more readings before it is sent. */
struct wire_record counters_record(unsigned subject, int64_t start_ns, int64_t end_ns);

/* Sends it, with the stack if it has a caller. */
void counters_send(struct wire_record *record);

/* Sends what the calling thread has counted, so that it comes before its next record. */
void counters_flush(void);

#endif
