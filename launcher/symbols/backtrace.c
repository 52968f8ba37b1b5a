/* Follows the unwind tables from frame to frame. */
#include "symbols/backtrace.h"

void backtrace_take(struct backtrace *trace, struct modules *modules, pid_t pid,
                    struct registers registers, struct remote *memory)
{
    trace->count = 0;
    trace->end = STACK_CUT;
    trace->left_modules = false;
    for (size_t step = 0; step < BACKTRACE_DEPTH_MAX; step++) {
        struct place place;
        if (!modules_place(modules, pid, registers.pc + registers.interrupted, &place)) {
            trace->left_modules = true;
            break;
        }
        if (!place.rule.is_signal_frame)
            trace->frames[trace->count++] =
                (struct native_frame){place.module, place.address, place.rule.code_start};
        if (place.rule.known && place.rule.pc_saved == SAVED_NEVER)
            trace->end = STACK_WHOLE;
        if (!unwind_step(&registers, memory, &place.rule))
            break;
    }
    trace->certain = trace->count;
}
