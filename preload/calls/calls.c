/* The event path of a timed call: readings, the entry record, the real call, the call record. */
#include "preload/calls/calls.h"

#include <errno.h>
#include <sys/resource.h>

#include "common/burst.h"
#include "common/sys.h"
#include "preload/channel.h"
#include "preload/self.h"
#include "preload/shim.h"
#include "preload/symbols.h"

struct reading {
    int64_t time_ns;
    int64_t rss;
    int64_t faults;
};

/* A call in progress. It is known by its stack frame rather than by a flag, so that one left by
 * longjmp or an exception does not hide the calls that follow. */
struct open_call {
    uintptr_t frame;
    int32_t pid;
    struct reading start;
    bool detailed;
    bool started_gpu;
};

enum layer { LAYER_TRIM, LAYER_MEMORY, LAYER_INIT, LAYER_COUNT };

static PER_THREAD struct open_call open_calls[LAYER_COUNT];
static PER_THREAD struct burst burst;
static const char *_Atomic other_allocator; /* until that has been reported */

static void read_memory(const struct open_call *call, struct reading *reading, bool again)
{
    reading->rss = reading->faults = WIRE_UNKNOWN;
    if (!call->detailed)
        return;
    int saved_errno = errno;
    reading->rss = self_rss(call->pid, again);
    struct rusage usage;
    /* No thread gets this far without a fault, so 0 means a kernel that does not count them. */
    if (syscall(SYS_getrusage, RUSAGE_THREAD, &usage) == 0 && usage.ru_minflt > 0)
        reading->faults = usage.ru_minflt + usage.ru_majflt;
    errno = saved_errno;
}

static void start_clock(struct open_call *call)
{
    read_memory(call, &call->start, false);
    call->start.time_ns = sys_now();
}

static void finish(const struct open_call *call, struct wire_record *record)
{
    struct reading end = {.time_ns = sys_now()};
    /* What was found out at the entry of a brief call still holds. */
    bool brief = end.time_ns - record->start_ns < BURST_CALL_NS;
    read_memory(call, &end, brief);
    if (!brief)
        record->position[0] = WIRE_UNKNOWN;
    record->kind = WIRE_CALL;
    record->start_ns = call->start.time_ns;
    record->end_ns = end.time_ns;
    record->rss_before = call->start.rss;
    record->rss_after = end.rss;
    if (call->start.faults != WIRE_UNKNOWN && end.faults != WIRE_UNKNOWN)
        record->faults = end.faults - call->start.faults;
    channel_send(record, NULL);
    burst_note_call(&burst, record, sys_now());
}

void calls_start(void)
{
    struct definition allocator = symbols_anywhere("malloc");
    if (allocator.object != symbols_anywhere("gnu_get_libc_version").object)
        other_allocator = allocator.object;
}

static void report_allocator(void)
{
    const char *library = atomic_exchange(&other_allocator, NULL);
    if (library) {
        struct wire_record record = channel_record(WIRE_ALLOCATOR);
        channel_send(&record, library);
    }
}

static int record_call(enum hook_id id, hook_fn *real, const uintptr_t *arguments,
                       struct open_call *call)
{
    const struct hook *hook = &HOOKS[id];
    if (hook->op == OP_TRIM && other_allocator)
        report_allocator();
    struct wire_record record = channel_quick_record(WIRE_ENTER);
    record.detail = (uint8_t)id;
    record.bytes = hook_size(hook, arguments[1]);
    if (hook_takes_address(hook)) {
        record.addr = arguments[0];
        record.flags |= WIRE_HAS_ADDR;
    }
    call->pid = record.pid;
    call->started_gpu = false;
    call->detailed = burst_wants_detail(&burst, &record);
    if (call->detailed)
        channel_send(&record, NULL);

    start_clock(call);
    int result = hook_forward(real, arguments);

    record.result = result;
    if (hook_returns_address(hook) && result == 0 && arguments[0]) {
        record.addr = *(const uintptr_t *)arguments[0];
        record.flags |= WIRE_HAS_ADDR;
    }
    finish(call, &record);
    return result;
}

static bool inside(enum layer layer, uintptr_t frame)
{
    return frame < open_calls[layer].frame;
}

int calls_invoke(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    enum op op = HOOKS[id].op;
    enum layer layer = op == OP_TRIM ? LAYER_TRIM : op == OP_GPU_INIT ? LAYER_INIT : LAYER_MEMORY;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    struct open_call *memory = &open_calls[LAYER_MEMORY];
    if (!channel_page() || (layer != LAYER_TRIM && inside(LAYER_INIT, frame)))
        return hook_forward(real, arguments);

    /* The runtime starts CUDA inside its first call. All up to the end of that, and up to the
     * driver's own pin if that is seen, is start-up: the outer call's clock starts again. */
    if (inside(layer, frame)) {
        if (layer == LAYER_MEMORY && memory->started_gpu) {
            memory->started_gpu = false;
            start_clock(memory);
        }
        return hook_forward(real, arguments);
    }
    open_calls[layer].frame = frame;
    int result = record_call(id, real, arguments, &open_calls[layer]);
    open_calls[layer].frame = 0;
    if (layer == LAYER_INIT && inside(LAYER_MEMORY, frame)) {
        memory->started_gpu = true;
        start_clock(memory);
    }
    return result;
}
