/* A pool of wrappers, each bound to one real function, and the wrapper of cuGetProcAddress.
 *
 * A static CUDA runtime has no symbols to interpose, but it opens the driver and asks dlsym either
 * for each function (11.0) or for cuGetProcAddress, and that for the rest (11.3 and later). */
#include "preload/cuda/wrappers.h"

#include <stdatomic.h>

#include "preload/core/channel.h"
#include "preload/core/objects.h"
#include "preload/core/shim.h"
#include "preload/cuda/gpu.h"
#include "preload/cuda/streak.h"

#define SLOTS 192
#define ID_SHIFT 56         /* user-space addresses leave the top byte free */
#define LOOKUP_PER_THREAD 2 /* a flag of cuGetProcAddress */
#define FIRST_VERSION_WITH_5_ARGUMENTS 12000

static _Atomic uintptr_t slots[SLOTS]; /* id and real function in one word; 0 when free */

static int call_slot(int slot, const uintptr_t *arguments)
{
    uintptr_t bound = slots[slot];
    hook_fn *real = (hook_fn *)(bound & (((uintptr_t)1 << ID_SHIFT) - 1));
    if (streak_continues(real, arguments))
        return streak_copy(real, arguments);
    return wrappers_invoke((int)(bound >> ID_SHIFT), real, arguments);
}

// clang-format off
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) \
                         EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define EACH_SLOT(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01) SIXTY_FOUR(X, 02) /* 0000 to 0277, in octal */
#define DEFINE_WRAPPER(slot) \
    static int wrapper_##slot(ALL_HOOK_PARAMETERS) { return call_slot(slot, ALL_HOOK_ARGUMENT_ARRAY); }
#define WRAPPER_ROW(slot) wrapper_##slot,
EACH_SLOT(DEFINE_WRAPPER)
// clang-format on

static hook_fn *const WRAPPERS[SLOTS] = {EACH_SLOT(WRAPPER_ROW)};

void *wrappers_wrap(int id, void *real)
{
    if (!real || address_in_shim(real))
        return real;
    uintptr_t wanted = (uintptr_t)real | (uintptr_t)id << ID_SHIFT;
    for (int slot = 0; slot < SLOTS; slot++) {
        uintptr_t bound = 0;
        if (atomic_compare_exchange_strong(&slots[slot], &bound, wanted) || bound == wanted)
            return (void *)WRAPPERS[slot];
    }
    if (channel_page()) {
        struct wire_record record = channel_record(WIRE_BLIND_SPOT);
        channel_send(&record, id < HOOK_COUNT ? HOOKS[id].name : "cuGetProcAddress");
    }
    return real;
}

int wrappers_identify(const char *symbol)
{
    if (!string_after(symbol, "cu") && !string_equal(symbol, HOOKS[HOOK_malloc_trim].symbol))
        return NOT_WRAPPED;
    if (string_equal(symbol, "cuGetProcAddress"))
        return LOOKUP_4_ARGUMENTS;
    if (string_equal(symbol, "cuGetProcAddress_v2"))
        return LOOKUP_5_ARGUMENTS;
    for (int id = 0; id < HOOK_COUNT; id++)
        if (string_equal(symbol, HOOKS[id].symbol))
            return id;
    return NOT_WRAPPED;
}

/* The driver is asked for a plain name and a CUDA version, and answers with the newest form of
 * the function that is no newer than that. A form for default streams per thread follows its twin.
 */
static int identify_versioned(const char *name, int version, bool per_thread)
{
    if (string_equal(name, "cuGetProcAddress"))
        return version >= FIRST_VERSION_WITH_5_ARGUMENTS ? LOOKUP_5_ARGUMENTS : LOOKUP_4_ARGUMENTS;
    int best = NOT_WRAPPED;
    for (int id = 0; id < HOOK_COUNT; id++)
        if (string_equal(name, HOOKS[id].name) && HOOKS[id].since <= version &&
            (per_thread || !hook_is_per_thread((enum hook_id)id)))
            best = id;
    return best != NOT_WRAPPED ? best : wrappers_identify(name);
}

int wrappers_invoke(int id, hook_fn *real, const uintptr_t *arguments)
{
    if (id < HOOK_COUNT)
        return gpu_invoke((enum hook_id)id, real, arguments);

    int result = hook_forward(real, arguments);
    const char *name = (const char *)arguments[0];
    void **answer = (void **)arguments[1];
    if (result == 0 && name && answer) {
        int found = identify_versioned(name, (int)arguments[2], arguments[3] & LOOKUP_PER_THREAD);
        if (found != NOT_WRAPPED)
            *answer = wrappers_wrap(found, *answer);
    }
    return result;
}
