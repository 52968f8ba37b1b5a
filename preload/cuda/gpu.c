/* Copies, waits and launches are frequent, so their usual path makes no system call. */
#include "preload/cuda/gpu.h"

#include "common/sys.h"
#include "preload/calls/counters.h"
#include "preload/core/channel.h"
#include "preload/core/self.h"
#include "preload/core/shim.h"
#include "preload/cuda/copies.h"
#include "preload/cuda/streak.h"

/* In cuMemCreate's properties, which start with three ints. */
enum { PROPERTY_LOCATION = 2, LOCATION_HOST = 2, LOCATION_HOST_CURRENT_NODE = 4 };
enum { MAP_HANDLE_ARGUMENT = 3 };

static _Atomic int32_t launched_by; /* the process, if there has been no wait since; else 0 */

static void gpu_awaited(void)
{
    launched_by = 0;
}

/* For a call that gets a record of its own. An unpin waits for the GPU. */
static int record_call(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    int result = calls_invoke(id, real, arguments);
    if (hook_op(id)->bytes == BYTES_UNPINNED)
        gpu_awaited();
    return result;
}

static void report(enum wire_kind kind)
{
    struct wire_record record = channel_record(kind);
    channel_send(&record, NULL);
}

void gpu_stop(void)
{
    if (launched_by && channel_page() && launched_by == sys_getpid())
        report(WIRE_UNAWAITED);
}

struct timed {
    struct wire_counter *counter;
    int result;
    int64_t start_ns;
    int64_t end_ns;
};

static struct timed time_call(enum op_id op, hook_fn *real, const uintptr_t *arguments)
{
    struct timed timed = {counters_own(op), .start_ns = sys_now()};
    counters_enter(timed.counter, timed.start_ns);
    timed.result = hook_forward(real, arguments);
    timed.end_ns = sys_now();
    counters_enter(timed.counter, 0);
    return timed;
}

static void count_call(enum op_id op, struct timed timed, int64_t bytes, const uintptr_t *arguments)
{
    if (!counters_allow_record(op, timed.start_ns, timed.end_ns, bytes)) {
        counters_add(timed.counter->subject == op ? timed.counter : counters_own(op),
                     timed.start_ns, timed.end_ns, bytes);
        return;
    }
    struct wire_record record = counters_record(op, timed.start_ns, timed.end_ns);
    record.bytes = bytes;
    if (op != OP_COPY_PINNED) /* those belong to the site of their pin */
        record.caller = hook_caller(arguments);
    counters_send(&record);
}

static int wait_for_gpu(hook_fn *real, const uintptr_t *arguments)
{
    struct timed timed = time_call(OP_GPU_WAIT, real, arguments);
    gpu_awaited();
    count_call(OP_GPU_WAIT, timed, WIRE_UNKNOWN, arguments);
    return timed.result;
}

static bool is_asynchronous(enum hook_id id)
{
    const char *name = HOOKS[id].name;
    while (*name && (*name != 'A' || !string_equal(name, "Async")))
        name++;
    return *name;
}

static void count_copy(enum hook_id id, struct copy copy, struct timed timed,
                       const uintptr_t *arguments)
{
    if (copy.range && copy.range->counts_copies) {
        copy.range->counter->bytes += copy.bytes;
        copy.range->counter->count++;
    }
    if (launched_by && (copy.kind == MEMORY_PAGEABLE || !is_asynchronous(id)))
        gpu_awaited();
    count_call(copy.kind == MEMORY_PINNED ? OP_COPY_PINNED : OP_COPY_PAGEABLE, timed, copy.bytes,
               arguments);
}

static int copy_memory(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    copies_find_driver(id, real);
    size_t count = copies_count(id, arguments);
    struct copy first = count ? copies_describe(id, arguments, 0) : (struct copy){0};
    if (count <= 1 && first.kind == MEMORY_OTHER)
        return hook_forward(real, arguments);
    struct timed timed =
        time_call(first.kind == MEMORY_PINNED ? OP_COPY_PINNED : OP_COPY_PAGEABLE, real, arguments);
    int64_t share_ns = count == 1 ? timed.end_ns - timed.start_ns
                                  : (timed.end_ns - timed.start_ns) / (int64_t)count;
    for (size_t i = 0; !timed.result && i < count; i++) {
        struct copy copy = i ? copies_describe(id, arguments, i) : first;
        int64_t start_ns = timed.start_ns + (int64_t)i * share_ns;
        if (copy.kind != MEMORY_OTHER)
            count_copy(id, copy, (struct timed){timed.counter, 0, start_ns, start_ns + share_ns},
                       arguments);
    }
    if (first.range && !timed.result && is_asynchronous(id))
        streak_note(id, real, first, timed.start_ns, timed.end_ns);
    return timed.result;
}

static bool is_no_longer_pinned(uintptr_t address)
{
    return copies_ask_driver(address) != MEMORY_PINNED;
}

static bool is_known_to_be_gone(uintptr_t address)
{
    return copies_ask_driver(address) == MEMORY_PAGEABLE;
}

/* For the calls that are only watched, once they have succeeded. */
static void watch(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    static _Atomic int32_t graphs_told_by;
    enum hook_shape shape = HOOKS[id].shape;
    if (shape == SHAPE_AWAITS || shape == SHAPE_END_CONTEXT)
        gpu_awaited();
    if ((shape == SHAPE_LAUNCH || shape == SHAPE_GRAPH) && !launched_by)
        launched_by = self_pid();
    if (shape == SHAPE_GRAPH && graphs_told_by != self_pid()) {
        graphs_told_by = self_pid();
        report(WIRE_GRAPHS);
    }
    if (shape == SHAPE_END_CONTEXT || shape == SHAPE_LEAVE_CONTEXT) {
        copies_find_driver(id, real);
        ranges_sweep(shape == SHAPE_END_CONTEXT ? is_no_longer_pinned : is_known_to_be_gone);
    }
    struct range *range = shape == SHAPE_MAP ? ranges_find(arguments[MAP_HANDLE_ARGUMENT]) : NULL;
    if (range)
        range->start = arguments[0];
}

static int create(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    const int *properties = (const int *)arguments[2];
    bool on_host = properties && properties[PROPERTY_LOCATION] >= LOCATION_HOST &&
                   properties[PROPERTY_LOCATION] <= LOCATION_HOST_CURRENT_NODE;
    return on_host ? record_call(id, real, arguments) : hook_forward(real, arguments);
}

/* A handle's memory is freed by its release or its unmapping, whichever comes later. */
static int let_go(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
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

int gpu_invoke(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    enum hook_shape shape = HOOKS[id].shape;
    if (!channel_page())
        return hook_forward(real, arguments);
    if (hook_is_plain(id))
        return record_call(id, real, arguments);
    if (shape >= SHAPE_TO_DEVICE && shape <= SHAPE_BATCH)
        return copy_memory(id, real, arguments);
    if (shape == SHAPE_WAIT)
        return wait_for_gpu(real, arguments);
    if (shape == SHAPE_CREATE)
        return create(id, real, arguments);
    if (shape == SHAPE_UNMAP || shape == SHAPE_RELEASE)
        return let_go(id, real, arguments);
    int result = hook_forward(real, arguments);
    if (result == 0)
        watch(id, real, arguments);
    return result;
}
