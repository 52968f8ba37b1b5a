/* Follows the unwind tables from frame to frame. */
#include "symbols/backtrace.h"

#include "symbols/frame_pointer.h"

void backtrace_take(struct backtrace *trace, struct modules *modules, pid_t pid,
                    struct registers registers, struct remote *memory)
{
    trace->count = 0;
    trace->certain = SIZE_MAX;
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
        if (place.rule.known && place.rule.cfa_from_fp && !registers.fp && memory->pid &&
            frame_pointer_recover(&registers, &place, modules, pid, memory) == RECOVERY_GUESSED)
            trace->certain = min_size(trace->certain, trace->count);
        if (!unwind_step(&registers, memory, &place.rule))
            break;
    }
    trace->certain = min_size(trace->certain, trace->count);
    if (trace->certain < trace->count)
        trace->end = STACK_UNCERTAIN;
}
