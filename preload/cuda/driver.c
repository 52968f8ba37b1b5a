/* Finds the driver's functions, and calls them. */
#include "preload/cuda/driver.h"

#include "preload/core/channel.h"
#include "preload/core/shim.h"
#include "preload/core/symbols.h"

typedef int driver_fn(uintptr_t, uintptr_t, uintptr_t, uintptr_t);
static driver_fn *_Atomic functions[DRIVER_FUNCTION_COUNT];

/* A driver that has been loaded anew has its functions elsewhere. */
void driver_find(enum hook_id id, hook_fn *real)
{
#define DRIVER_NAME(name) #name,
    static const char *const NAMES[] = {DRIVER_FUNCTIONS(DRIVER_NAME)};
    static hook_fn *_Atomic found_for[HOOK_COUNT];
    if (found_for[id] == real)
        return;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        functions[i] = (driver_fn *)symbols_next(NAMES[i], NULL).address;
    found_for[id] = real;
}

int driver_call(enum driver_function function, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
    driver_fn *call = functions[function];
    return call ? call(a, b, c, d) : CUDA_NOT_FOUND;
}

int driver_version(void)
{
    int version = 0;
    DRIVER(cuDriverGetVersion, &version);
    return version;
}

void driver_report(enum wire_cuda fact, const char *text)
{
    static _Atomic int32_t told_by[WIRE_CUDA_COUNT];
    if (told_by[fact] == self_pid())
        return;
    told_by[fact] = self_pid();
    struct wire_record record = channel_record(WIRE_CUDA);
    record.detail = (uint8_t)fact;
    channel_send(&record, text);
}
