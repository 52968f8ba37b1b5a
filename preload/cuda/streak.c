/* Decides when copies form a streak. */
#include "preload/cuda/streak.h"

#define FROM_LENGTH 64
#define BRIEF_NS 20000 /* a copy, and also the pause before it */

PER_THREAD struct streak streak;

void streak_note(enum hook_id id, hook_fn *real, struct copy copy, int64_t start_ns, int64_t end_ns)
{
    enum hook_shape shape = HOOKS[id].shape;
    int64_t calls = streak.length < FROM_LENGTH ? 1 : STREAK_TIMED_ONE_IN;
    bool fits = (shape == SHAPE_TO_DEVICE || shape == SHAPE_TO_HOST) && copy.range &&
                copy.bytes < STREAK_BELOW_BYTES && end_ns - start_ns < BRIEF_NS &&
                start_ns - streak.end_ns < calls * BRIEF_NS;
    int length = !fits ? 0 : streak.length < FROM_LENGTH ? streak.length + 1 : FROM_LENGTH;
    streak = (struct streak){.length = length, .took_ns = end_ns - start_ns, .end_ns = end_ns};
    if (length < FROM_LENGTH)
        return;
    streak.range = copy.range;
    streak.counter = counters_own(OP_COPY_PINNED);
    streak.host_argument = shape == SHAPE_TO_DEVICE;
    streak.untimed_left = STREAK_TIMED_ONE_IN - 1;
    streak.real = real;
}
