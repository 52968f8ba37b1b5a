/* The short path for a tight loop of small asynchronous copies from or to one pinned range.
 *
 * Between two such calls a framework runs enough code to push the usual path out of the CPU's
 * caches, and that path then costs a tenth of the loop. Here every copy is still counted, but only
 * one in STREAK_TIMED_ONE_IN is timed; the others are taken to last as long. */
#ifndef PRELOAD_CUDA_STREAK_H
#define PRELOAD_CUDA_STREAK_H

#include "preload/calls/counters.h"
#include "preload/core/shim.h"
#include "preload/cuda/copies.h"

#define STREAK_TIMED_ONE_IN 32
#define STREAK_SIZE_ARGUMENT 2
#define STREAK_BELOW_BYTES 65536

struct streak {
    hook_fn *real; /* NULL unless the next call may go untimed */
    struct range *range;
    struct wire_counter *counter;
    int host_argument;
    int untimed_left;
    int length; /* of the run of brief copies so far */
    int64_t took_ns;
    int64_t end_ns;
};

extern PER_THREAD struct streak streak;

/* After each asynchronous copy that was timed. */
void streak_note(enum hook_id id, hook_fn *real, struct copy copy, int64_t start_ns,
                 int64_t end_ns);

static inline bool streak_continues(hook_fn *real, const uintptr_t *arguments)
{
    return streak.real == real && arguments[STREAK_SIZE_ARGUMENT] < STREAK_BELOW_BYTES &&
           range_holds(streak.range, arguments[streak.host_argument]) &&
           streak.range->counts_copies;
}

static inline int streak_copy(hook_fn *real, const uintptr_t *arguments)
{
    struct wire_counter *counter = streak.counter;
    struct wire_counter *of_range = streak.range->counter;
    if (!--streak.untimed_left)
        streak.real = NULL;
    counters_enter(counter, streak.end_ns);
    int result = hook_forward(real, arguments);
    counters_enter(counter, 0);
    if (result == 0) {
        int64_t bytes = (int64_t)arguments[STREAK_SIZE_ARGUMENT];
        of_range->bytes += bytes;
        of_range->count++;
        counter->bytes += bytes;
        counter->total_ns += streak.took_ns;
        counter->count++;
    }
    return result;
}

#endif
