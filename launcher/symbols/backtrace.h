/* From a thread's registers and memory to its frames. Both may hold anything. */
#ifndef SYMBOLS_BACKTRACE_H
#define SYMBOLS_BACKTRACE_H

#include "symbols/modules.h"

#define BACKTRACE_DEPTH_MAX 256

struct native_frame {
    struct module *module;
    /* In the module. The instruction is the one that holds the byte before this, so it is a return
     * address, or one more than the pc of an interrupted frame. */
    uint64_t address;
    uint64_t function; /* where its function starts in the module; 0 if that is not known */
};

enum stack_end {
    STACK_WHOLE,     /* it reaches the thread's first function */
    STACK_CUT,       /* the frames are right, but the outer ones are missing */
    STACK_UNCERTAIN, /* the frames after the first `certain` rest on a guess */
};

struct backtrace {
    struct native_frame frames[BACKTRACE_DEPTH_MAX]; /* the innermost first */
    size_t count;
    size_t certain;
    enum stack_end end;
    bool left_modules; /* cut at code in no known file: a JIT's, or a library loaded since */
};

/* modules_read must have been called for `pid`. The frames are valid until modules_free, and
 * module_symbol names them. */
void backtrace_take(struct backtrace *trace, struct modules *modules, pid_t pid,
                    struct registers registers, struct remote *memory);

#endif
