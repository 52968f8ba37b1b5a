/* Copies, waits and launches are frequent, so their usual path makes no system call. */
#include "preload/cuda/gpu.h"

#include "common/sys.h"
#include "preload/calls/counters.h"
#include "preload/core/channel.h"
#include "preload/core/self.h"
#include "preload/core/shim.h"
#include "preload/cuda/driver.h"
#include "preload/cuda/kernels.h"
#include "preload/cuda/streak.h"
#include "preload/cuda/waits.h"

/* In cuMemCreate's properties, which start with three ints. */
enum { PROPERTY_LOCATION = 2, LOCATION_HOST = 2, LOCATION_HOST_CURRENT_NODE = 4 };
enum { MAP_HANDLE_ARGUMENT = 3 };

static _Atomic int32_t launched_by; /* the process, if there has been no wait since; else 0 */

static void gpu_awaited(void)
{
    if (launched_by)
        launched_by = 0;
    if (kernels_collect)
        kernels_collect(false);
}

/* For a call that gets a record of its own. An unpin waits for the GPU. */
static int record_call(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    int result = calls_invoke(id, real, arguments);
    if (hook_op(id)->bytes == BYTES_UNPINNED)
        gpu_awaited();
    return result;
}

void gpu_stop(void)
{
    if (launched_by && channel_page() && launched_by == sys_getpid())
        driver_report(WIRE_UNAWAITED, NULL);
}

static int copy_memory(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    driver_find(id, real);
    size_t count = copies_count(id, arguments);
    struct copy first = count ? copies_describe(id, arguments, 0) : (struct copy){0};
    struct copy all = first;
    for (size_t i = 1; i < count; i++) {
        struct copy copy = copies_describe(id, arguments, i);
        all.kind = all.kind == MEMORY_PAGEABLE || copy.kind == MEMORY_OTHER ? all.kind : copy.kind;
        all.bytes += copy.bytes;
    }
    if (all.kind == MEMORY_OTHER)
        return hook_forward(real, arguments);
    struct timed timed = waits_copy(id, real, arguments, all);
    if (timed.result)
        return timed.result;
    int64_t share_ns = (timed.end_ns - timed.start_ns) / (int64_t)count;
    for (size_t i = 0; i < count; i++) {
        struct copy copy = i ? copies_describe(id, arguments, i) : first;
        int64_t start_ns = timed.start_ns + (int64_t)i * share_ns;
        if (copy.range && copy.range->counts_copies) {
            copy.range->counter->bytes += copy.bytes;
            copy.range->counter->count++;
        }
        if (copy.kind != MEMORY_OTHER)
            waits_count(copy.kind == MEMORY_PINNED ? OP_COPY_PINNED : OP_COPY_PAGEABLE, start_ns,
                        start_ns + share_ns, copy.bytes, arguments);
    }
    if (all.kind == MEMORY_PAGEABLE || !hook_is_asynchronous(id))
        gpu_awaited();
    else if (first.range)
        streak_note(id, real, first, timed.start_ns, timed.end_ns);
    return 0;
}

static bool is_no_longer_pinned(uintptr_t address)
{
    return copies_ask_driver(address) != MEMORY_PINNED;
}

static bool is_known_to_be_gone(uintptr_t address)
{
    return copies_ask_driver(address) == MEMORY_PAGEABLE;
}

static int end_context(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    bool is_certain = HOOKS[id].shape == SHAPE_END_CONTEXT;
    if (kernels_collect)
        kernels_collect(true);
    int result = hook_forward(real, arguments);
    if (result)
        return result;
    if (is_certain)
        gpu_awaited();
    driver_find(id, real);
    ranges_sweep(is_certain ? is_no_longer_pinned : is_known_to_be_gone);
    return 0;
}

static int start_gpu(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    driver_find(id, real);
    if (driver_version() > HOOKS_CUDA_VERSION)
        driver_report(WIRE_NEWER_DRIVER, NULL);
    if (kernels_start && id != HOOK_cuInit) /* some programs only count the devices */
        kernels_start();
    return record_call(id, real, arguments);
}

static int launch(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    int result = waits_launch(real, arguments);
    if (!result && !launched_by) {
        launched_by = self_pid();
        if (kernels_expect)
            kernels_expect();
    }
    if (!result && HOOKS[id].shape == SHAPE_GRAPH)
        driver_report(WIRE_GRAPHS, NULL);
    return result;
}

/* Of device memory, only an allocation that fails is recorded. */
static int allocate(enum hook_id id, hook_fn *real, const uintptr_t *arguments, uintptr_t bytes)
{
    int result = hook_forward(real, arguments);
    if (result == CUDA_OUT_OF_MEMORY) {
        struct wire_record record = channel_record(WIRE_CALL);
        record.flags |= WIRE_ALLOC_FAILED;
        record.detail = (uint8_t)id;
        record.result = result;
        record.bytes = (int64_t)(bytes > INT64_MAX ? INT64_MAX : bytes);
        record.caller = hook_caller(arguments);
        counters_send(&record);
    }
    return result;
}

static int create(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    const int *properties = (const int *)arguments[2];
    bool on_host = properties && properties[PROPERTY_LOCATION] >= LOCATION_HOST &&
                   properties[PROPERTY_LOCATION] <= LOCATION_HOST_CURRENT_NODE;
    return on_host ? record_call(id, real, arguments) : allocate(id, real, arguments, arguments[1]);
}

static int map_handle(hook_fn *real, const uintptr_t *arguments)
{
    int result = hook_forward(real, arguments);
    struct range *range = result ? NULL : ranges_find(arguments[MAP_HANDLE_ARGUMENT]);
    if (range)
        range->start = arguments[0];
    return result;
}

/* A handle's memory is freed by its release or its unmapping, whichever comes later. */
static int free_handle(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    bool unmaps = HOOKS[id].shape == SHAPE_UNMAP;
    struct range *range = unmaps ? ranges_holding(arguments[0]) : ranges_find(arguments[0]);
    if (!range || !range->is_handle)
        return hook_forward(real, arguments);
    if (unmaps ? range->released : !range->start)
        return record_call(id, real, arguments);
    int result = hook_forward(real, arguments);
    if (!result && unmaps)
        range->start = 0;
    else if (!result)
        range->released = true;
    return result;
}

/* For a call whose success means that earlier work has ended. */
static int awaited_if_done(int result)
{
    if (result == 0)
        gpu_awaited();
    return result;
}

int gpu_invoke(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    enum hook_shape shape = HOOKS[id].shape;
    if (!channel_page())
        return hook_forward(real, arguments);
    if (shape != SHAPE_POLL)
        waits_end_polling(NULL);
    if (shape >= SHAPE_TO_DEVICE && shape <= SHAPE_BATCH)
        return copy_memory(id, real, arguments);
    switch (shape) {
    case SHAPE_LAUNCH:
    case SHAPE_GRAPH:
        return launch(id, real, arguments);
    case SHAPE_WAIT: {
        int result = waits_synchronise(real, arguments);
        gpu_awaited(); /* an error tells how that work has ended */
        return result;
    }
    case SHAPE_POLL:
        return awaited_if_done(waits_poll(real, arguments));
    case SHAPE_FREE:
        return awaited_if_done(waits_free(real, arguments));
    case SHAPE_CALLBACK:
        return awaited_if_done(hook_forward(real, arguments));
    case SHAPE_ALLOCATE:
        return allocate(id, real, arguments, arguments[1]);
    case SHAPE_ALLOCATE_2D:
        return allocate(id, real, arguments, arguments[2] * arguments[3]);
    case SHAPE_CREATE:
        return create(id, real, arguments);
    case SHAPE_MAP:
        return map_handle(real, arguments);
    case SHAPE_UNMAP:
    case SHAPE_RELEASE:
        return free_handle(id, real, arguments);
    case SHAPE_END_CONTEXT:
    case SHAPE_LEAVE_CONTEXT:
        return end_context(id, real, arguments);
    case SHAPE_PROFILER:
        if (kernels_give_way)
            kernels_give_way();
        return hook_forward(real, arguments);
    default:
        return (HOOKS[id].op == OP_GPU_INIT ? start_gpu : record_call)(id, real, arguments);
    }
}
