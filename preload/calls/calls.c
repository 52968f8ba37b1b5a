/* The event path of a timed call: readings, the entry record, the real call, the call record. */
#include "preload/calls/calls.h"

#include <errno.h>
#include <sys/resource.h>

#include "common/call.h"
#include "common/sys.h"
#include "preload/calls/counters.h"
#include "preload/calls/python.h"
#include "preload/calls/ranges.h"
#include "preload/calls/stack.h"
#include "preload/core/channel.h"
#include "preload/core/libc.h"
#include "preload/core/self.h"
#include "preload/core/shim.h"
#include "preload/core/symbols.h"

/* Too short to have changed any reading, each of which takes longer than this. */
#define INSTANT_NS 1000

/* A call in progress. One that is abandoned without a return must not hide the calls that follow,
 * so it is forgotten at a longjmp. After an exception or a setcontext, the next call shows that it
 * was abandoned: by being no deeper in the stack, or by entering the same function. */
struct open_call {
    uintptr_t frame; /* 0 if there is none */
    hook_fn *real;
    uint64_t serial; /* counts the calls that have used this struct */
    struct running_call running;
    bool started_gpu;
};

/* Functions of one cause call each other, as the CUDA runtime calls the driver. */
static PER_THREAD struct open_call open_calls[CAUSE_GPU_INIT + 1];
static PER_THREAD struct burst burst;
static const char *_Atomic other_allocator; /* until the first trim */

/* A new thread may have had no fault yet. A process has, unless the kernel does not count them. */
static bool faults_are_counted(const struct rusage *of_thread)
{
    struct rusage of_process;
    return of_thread->ru_minflt > 0 ||
           (sys_call(SYS_getrusage, RUSAGE_SELF, &of_process) == 0 && of_process.ru_minflt > 0);
}

/* The kernel brings the thread's times up to date when its clock is read, so that comes first. */
static void take_readings(const struct running_call *call, struct call_reading *reading, bool again)
{
    int saved_errno = errno;
    struct timespec cpu;
    if (sys_call(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &cpu) == 0)
        reading->cpu_ns = cpu.tv_sec * 1000000000LL + cpu.tv_nsec;
    struct rusage usage;
    if (call->detailed && sys_call(SYS_getrusage, RUSAGE_THREAD, &usage) == 0 &&
        faults_are_counted(&usage)) {
        reading->faults = usage.ru_minflt + usage.ru_majflt;
        reading->system_ns = usage.ru_stime.tv_sec * 1000000000LL + usage.ru_stime.tv_usec * 1000;
    }
    if (call->detailed) {
        struct memory_use use = self_memory(call->record.pid, again);
        reading->rss = use.rss;
        reading->data = use.data;
    }
    errno = saved_errno;
}

static void start_clock(struct running_call *call)
{
    call->before = CALL_NOT_READ;
    if (call->detailed)
        take_readings(call, &call->before, false);
    call->before.time_ns = sys_now();
}

/* A call that took no time is not worth a second copy of what is most likely the same stack. */
static bool wants_stack(const struct wire_record *record)
{
    static PER_THREAD struct {
        int32_t pid;
        struct wire_caller caller;
    } copied;
    bool repeats = record->end_ns - record->start_ns < INSTANT_NS && copied.pid == record->pid &&
                   copied.caller.pc == record->caller.pc && copied.caller.sp == record->caller.sp &&
                   !python_is_running();
    copied.pid = record->pid;
    copied.caller = record->caller;
    return !repeats;
}

/* `unpinned` is the range that the call is about to end, if any. */
static void finish(struct running_call *call, int result, const uintptr_t *arguments,
                   struct range *unpinned)
{
    struct call_reading after = CALL_NOT_READ;
    after.time_ns = sys_now();
    int64_t duration = after.time_ns - call->before.time_ns;
    /* The output position and the descriptor that were checked at the entry of a brief call still
     * hold. */
    bool brief = after.time_ns - call->record.start_ns < CALL_BRIEF_NS;
    if (call->detailed && duration < INSTANT_NS) {
        after = call->before;
        after.time_ns += duration;
        after.cpu_ns += after.cpu_ns < 0 ? 0 : duration;
    } else if (call->detailed || !brief) {
        take_readings(call, &after, brief);
    }
    if (!brief)
        call->record.position[0] = WIRE_UNKNOWN;
    call_return(call, &burst, result, (const uint64_t *)call->address_slot, after);
    call->record.caller = hook_caller(arguments);
    enum hook_id id = call->record.detail;
    if (!result && unpinned)
        ranges_end(unpinned, &call->record);
    else if (!result && hook_op(id)->bytes == BYTES_PINNED)
        ranges_add(id, arguments, &call->record);
    if ((call->detailed || !brief) && wants_stack(&call->record))
        stack_send_with(&call->record, brief);
    else
        channel_send(&call->record, NULL);
    call_sent(call, &burst, sys_now());
}

static void report_allocator(const char *library, bool trimming)
{
    struct wire_record record = channel_record(WIRE_ALLOCATOR);
    record.detail = trimming;
    if (library)
        channel_send(&record, library);
}

bool calls_start(void)
{
    struct definition allocator = symbols_at_start("malloc");
    if (allocator.object != symbols_at_start("gnu_get_libc_version").object)
        other_allocator = allocator.object;
    if (other_allocator && channel_page())
        report_allocator(other_allocator, false);
    return !other_allocator;
}

static int record_call(enum hook_id id, hook_fn *real, const uintptr_t *arguments,
                       struct open_call *open)
{
    struct running_call *call = &open->running;
    uint64_t serial = ++open->serial;
    if (hook_op(id)->cause == CAUSE_TRIMMING && other_allocator)
        report_allocator(atomic_exchange(&other_allocator, NULL), true);
    bool unpins = hook_op(id)->bytes == BYTES_UNPINNED;
    bool unmaps = HOOKS[id].shape == SHAPE_UNMAP;
    struct range *range = !unpins  ? NULL
                          : unmaps ? ranges_holding(arguments[0])
                                   : ranges_find(arguments[0]);
    channel_quick_record(&call->record, WIRE_ENTER);
    if (call_enter(call, &burst, id, range ? range->key : arguments[0], arguments[1]))
        channel_send(&call->record, NULL);
    struct wire_counter *waiting =
        unpins ? counters_own(OP_UNPIN) : NULL; /* it waits for the GPU */
    start_clock(call);
    if (waiting)
        counters_enter(waiting, call->before.time_ns);
    int result = hook_forward(real, arguments);
    if (waiting)
        counters_enter(waiting, 0);
    /* If this call was wrongly taken for abandoned, its inner call was recorded in its place. */
    if (serial == open->serial)
        finish(call, result, arguments, range);
    return result;
}

static bool inside(enum cause cause, uintptr_t frame)
{
    return frame < open_calls[cause].frame;
}

#define DEFINE_JUMP(name)                                           \
    EXPORT void jump_##name(void *to, int value) __asm__(#name);    \
    void jump_##name(void *to, int value)                           \
    {                                                               \
        for (size_t i = 0; i < COUNT_OF(open_calls); i++)           \
            open_calls[i].frame = 0;                                \
        ((void (*)(void *, int))libc_next(LIBC_##name))(to, value); \
    }

DEFINE_JUMP(longjmp)
DEFINE_JUMP(_longjmp)
DEFINE_JUMP(siglongjmp)
DEFINE_JUMP(__longjmp_chk) /* what the others become under _FORTIFY_SOURCE */

int calls_invoke(enum hook_id id, hook_fn *real, const uintptr_t *arguments)
{
    enum cause cause = hook_op(id)->cause;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    struct open_call *pinning = &open_calls[CAUSE_PINNING];
    if (open_calls[cause].real == real)
        open_calls[cause].frame = 0;
    const struct wire_page *page = channel_page();
    if (!page || (cause != CAUSE_TRIMMING && inside(CAUSE_GPU_INIT, frame)))
        return hook_forward(real, arguments);
    if (cause == CAUSE_TRIMMING && page->skips_trims)
        return 0; /* nothing was released */

    /* The runtime starts CUDA inside its first call. All up to the end of that, and up to the
     * driver's own pin if that is seen, is start-up: the outer call's clock starts again. */
    if (inside(cause, frame)) {
        if (cause == CAUSE_PINNING && pinning->started_gpu) {
            pinning->started_gpu = false;
            start_clock(&pinning->running);
        }
        return hook_forward(real, arguments);
    }
    open_calls[cause].frame = frame;
    open_calls[cause].real = real;
    open_calls[cause].started_gpu = false;
    int result = record_call(id, real, arguments, &open_calls[cause]);
    open_calls[cause].frame = 0;
    if (cause == CAUSE_GPU_INIT && inside(CAUSE_PINNING, frame)) {
        pinning->started_gpu = true;
        start_clock(&pinning->running);
    }
    return result;
}
