/* Times one call of a hooked function. */
#ifndef PRELOAD_CALLS_CALLS_H
#define PRELOAD_CALLS_CALLS_H

#include "common/hooks.h"
#include "common/wire.h"

/* One signature serves every hook: on x86-64 and AArch64 each integer argument has a register or
 * a word of the stack to itself, and a function ignores those that it does not take. */
#define HOOK_PARAMETERS \
    uintptr_t a0, uintptr_t a1, uintptr_t a2, uintptr_t a3, uintptr_t a4, uintptr_t a5
#define ALL_HOOK_PARAMETERS \
    HOOK_PARAMETERS, uintptr_t a6, uintptr_t a7, uintptr_t a8, uintptr_t a9, uintptr_t a10
/* The arguments, and after them the caller's registers. */
enum { CALLER_PC = HOOK_ARGUMENTS, CALLER_SP, CALLER_FP };
#define HOOK_ARRAY_WITH(...)                                                                       \
    ((const uintptr_t[]){a0, a1, a2, a3, a4, a5, __VA_ARGS__,                                      \
                         (uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(), \
                         *(uintptr_t *)__builtin_frame_address(0)})
#define ALL_HOOK_ARGUMENT_ARRAY HOOK_ARRAY_WITH(a6, a7, a8, a9, a10)
/* For a function with none on the stack. After a coroutine's tail call, the words that would hold
 * them may lie past the stack's end. */
#define HOOK_ARGUMENT_ARRAY HOOK_ARRAY_WITH(0, 0, 0, 0, 0)
typedef int hook_fn(ALL_HOOK_PARAMETERS);

static inline int hook_forward(hook_fn *real, const uintptr_t *arguments)
{
    return real(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5],
                arguments[6], arguments[7], arguments[8], arguments[9], arguments[10]);
}

static inline struct wire_caller hook_caller(const uintptr_t *arguments)
{
    return (struct wire_caller){arguments[CALLER_PC], arguments[CALLER_SP],
                                .fp = arguments[CALLER_FP]};
}

/* Tells the launcher if malloc is not glibc's, since malloc_trim and mallinfo2 work on no other.
 * Returns true if malloc is glibc's. */
bool calls_start(void);

/* Calls `real` and records that, unless it is an inner layer of a call already being recorded. */
int calls_invoke(enum hook_id id, hook_fn *real, const uintptr_t *arguments);

#endif
