/* CUDA spins while it waits, so CPU time cannot tell waiting from work. Each way of waiting has
 * evidence of its own instead. */
#include "preload/cuda/waits.h"

#include <sys/resource.h>

#include "common/sys.h"
#include "preload/calls/counters.h"
#include "preload/core/shim.h"
#include "preload/cuda/driver.h"

#define SECOND_NS 1000000000LL
#define FREE_NS 500000 /* what a free may take besides its system time */

#define SPIN_NS 20000          /* the longest time between polls in which nothing else is done */
#define OTHER_POLLS_AT_MOST 64 /* of other streams and events, before one is taken as given up */

/* The driver's queue holds about 1,024 launches. Those in this range show what a launch costs. */
#define USUAL_LAUNCHES_FROM 512
#define USUAL_LAUNCHES 256
#define LAUNCH_SLACK_NS 5000
#define SLOW_ONE_IN 4          /* of the time, */
#define SLOW_AHEAD_NS 10000000 /* over about this long */

/* Asking the driver about a small copy would cost as much as the copy. It takes at most this. */
#define SMALL_COPY_BYTES (256 << 10)
#define SMALL_COPY_NS 20000
#define SMALL_COPY_BYTES_PER_NS 4
#define MEASURE_EVERY_NS 1000000 /* it holds the thread up by 6 to 25 µs */
#define MEASURE_TRIES 2000       /* about a millisecond */
#define SHORTEST_WAIT_NS 50000   /* less may be the end of the copy before */
#define CAPTURE_MODE_RELAXED 2

static atomic_bool has_launched;
static atomic_uint launches_queued; /* at most; it stops rising past the usual launches */

void waits_count(enum op_id op, int64_t start_ns, int64_t end_ns, int64_t bytes,
                 const uintptr_t *arguments)
{
    if (!counters_allow_record(op, start_ns, end_ns, bytes)) {
        counters_add(counters_own(op), start_ns, end_ns, bytes);
        return;
    }
    struct wire_record record = counters_record(op, start_ns, end_ns);
    record.bytes = bytes;
    if (op != OP_COPY_PINNED && arguments) /* those belong to the site of their pin */
        record.caller = hook_caller(arguments);
    counters_send(&record);
}

static void count_wait(int64_t start_ns, int64_t wait_ns, const uintptr_t *arguments)
{
    waits_count(OP_GPU_WAIT, start_ns, start_ns + wait_ns, WIRE_UNKNOWN, arguments);
}

/* Shows in the page where the thread is, in case it stays there. */
static struct wire_counter *enter(enum op_id op, int64_t since_ns, const uintptr_t *arguments)
{
    struct wire_counter *counter = counters_own(op);
    counter->caller = hook_caller(arguments);
    counters_enter(counter, since_ns);
    return counter;
}

static struct timed time_call(enum op_id op, hook_fn *real, const uintptr_t *arguments)
{
    struct timed timed = {.start_ns = sys_now()};
    struct wire_counter *counter = enter(op, timed.start_ns, arguments);
    timed.result = hook_forward(real, arguments);
    timed.end_ns = sys_now();
    counters_enter(counter, 0);
    return timed;
}

static void queue_emptied(void)
{
    atomic_store_explicit(&launches_queued, 0, memory_order_relaxed);
}

int waits_synchronise(hook_fn *real, const uintptr_t *arguments)
{
    struct timed timed = time_call(OP_GPU_WAIT, real, arguments);
    queue_emptied();
    count_wait(timed.start_ns, timed.end_ns - timed.start_ns, arguments);
    return timed.result;
}

/* A thread polls from the second time that it finds one stream or event not ready, with no other
 * call of CUDA in between. Between two polls it waits, except while it does work of its own. */
static PER_THREAD struct polling {
    int64_t since_ns; /* 0 if the thread has no such stream or event */
    uintptr_t handle;
    int other_polls;
    int64_t last_ns;
    int64_t cpu_ns;    /* the thread's, at that time */
    int64_t step_ns;   /* between the last two polls; 0 after only one */
    int64_t waited_ns; /* not yet counted */
} polling;

static int64_t thread_cpu_ns(void)
{
    struct timespec cpu = {0};
    sys_call(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &cpu);
    return cpu.tv_sec * SECOND_NS + cpu.tv_nsec;
}

/* Returns how much of the time since the last poll was waiting. */
static int64_t add_poll(void)
{
    int64_t step_ns = sys_now() - polling.last_ns;
    int64_t cpu_ns = step_ns < SPIN_NS ? polling.cpu_ns + step_ns : thread_cpu_ns();
    int64_t work_ns = cpu_ns - polling.cpu_ns;
    polling.last_ns += step_ns;
    polling.cpu_ns = cpu_ns;
    polling.step_ns = step_ns;
    polling.other_polls = 0;
    return work_ns < SPIN_NS ? step_ns : work_ns < step_ns ? step_ns - work_ns : 0;
}

void waits_end_polling(const uintptr_t *arguments)
{
    if (polling.since_ns && polling.waited_ns) {
        counters_enter(counters_own(OP_GPU_WAIT), 0);
        count_wait(polling.last_ns - polling.waited_ns, polling.waited_ns, arguments);
    }
    polling.since_ns = 0;
}

int waits_poll(hook_fn *real, const uintptr_t *arguments)
{
    int result = hook_forward(real, arguments);
    bool is_same = polling.since_ns && polling.handle == arguments[0];
    if (is_same && result == CUDA_NOT_READY) {
        int64_t wait_ns = add_poll();
        polling.waited_ns += wait_ns;
        if (wait_ns > polling.step_ns / 2)
            enter(OP_GPU_WAIT, polling.since_ns, arguments)->ended_ns = polling.last_ns;
    } else if (is_same) {
        /* The GPU may have been ready long ago, while the thread waited for something else. */
        int64_t at_most_ns = 2 * polling.step_ns;
        int64_t wait_ns = at_most_ns ? add_poll() : 0;
        polling.waited_ns += wait_ns < at_most_ns ? wait_ns : at_most_ns;
        waits_end_polling(arguments);
    } else if (result == CUDA_NOT_READY &&
               (!polling.since_ns || ++polling.other_polls > OTHER_POLLS_AT_MOST)) {
        waits_end_polling(NULL);
        int64_t now = sys_now();
        polling = (struct polling){now, arguments[0], .last_ns = now, .cpu_ns = thread_cpu_ns()};
    }
    return result;
}

/* A launch is slow now and then for reasons of its own. With a full queue, slow launches have
 * lately taken a good part of the thread's time. */
static bool queue_is_full(int64_t excess_ns, int64_t now)
{
    static PER_THREAD int64_t slow_until; /* each slow launch moves it on */
    int64_t until = (slow_until > now ? slow_until : now) + SLOW_ONE_IN * excess_ns;
    slow_until = until < now + 2 * SLOW_AHEAD_NS ? until : now + 2 * SLOW_AHEAD_NS;
    return until > now + SLOW_AHEAD_NS;
}

/* A launch is timed only when the queue may be filling up. */
int waits_launch(hook_fn *real, const uintptr_t *arguments)
{
    static _Atomic int64_t usual_total_ns;
    unsigned queued = launches_queued;
    bool may_be_full = queued >= USUAL_LAUNCHES_FROM + USUAL_LAUNCHES;
    if (!may_be_full)
        atomic_store_explicit(&launches_queued, queued + 1, memory_order_relaxed);
    atomic_store_explicit(&has_launched, true, memory_order_relaxed);
    if (queued < USUAL_LAUNCHES_FROM)
        return hook_forward(real, arguments);
    struct timed timed = time_call(OP_GPU_WAIT, real, arguments);
    int64_t took_ns = timed.end_ns - timed.start_ns;
    int64_t usual_ns = usual_total_ns / USUAL_LAUNCHES;
    if (!may_be_full)
        usual_total_ns = took_ns + (queued == USUAL_LAUNCHES_FROM ? 0 : usual_total_ns);
    else if (took_ns > 2 * usual_ns + LAUNCH_SLACK_NS &&
             queue_is_full(took_ns - usual_ns, timed.end_ns))
        count_wait(timed.start_ns, took_ns - usual_ns, arguments);
    return timed.result;
}

static int64_t thread_system_ns(void)
{
    struct rusage usage = {0};
    sys_call(SYS_getrusage, RUSAGE_THREAD, &usage);
    return usage.ru_stime.tv_sec * SECOND_NS + usage.ru_stime.tv_usec * 1000;
}

/* A free waits for every kernel. Its own work is done in system calls. */
int waits_free(hook_fn *real, const uintptr_t *arguments)
{
    if (!has_launched)
        return hook_forward(real, arguments);
    int64_t system_ns = thread_system_ns();
    struct timed timed = time_call(OP_GPU_WAIT, real, arguments);
    int64_t wait_ns = timed.end_ns - timed.start_ns - (thread_system_ns() - system_ns);
    queue_emptied();
    if (wait_ns >= FREE_NS)
        count_wait(timed.start_ns, wait_ns, arguments);
    return timed.result;
}

/* An event that the GPU will reach when it has done what the stream holds now; or 0. */
static uintptr_t mark_stream(uintptr_t stream)
{
    uintptr_t event = 0;
    if (DRIVER(cuEventCreate, &event, 0) != 0)
        return 0;
    if (DRIVER(cuEventRecord, event, stream) == 0)
        return event;
    DRIVER(cuEventDestroy_v2, event);
    return 0;
}

/* The GPU's time from `start` until now, or WIRE_UNKNOWN. It does not wait for long, since another
 * thread may have put a kernel into the stream. */
static int64_t time_since(uintptr_t start, uintptr_t stream)
{
    uintptr_t end = mark_stream(stream);
    if (!end)
        return WIRE_UNKNOWN;
    float milliseconds = 0;
    int result = CUDA_NOT_READY;
    for (int i = 0; i < MEASURE_TRIES && result == CUDA_NOT_READY; i++)
        result = DRIVER(cuEventElapsedTime, &milliseconds, start, end);
    DRIVER(cuEventDestroy_v2, end);
    return result == 0 ? (int64_t)(milliseconds * 1e6F) : WIRE_UNKNOWN;
}

/* How much of a call that has just returned was copying, given an event from just before it. The
 * thread's last measurement stands in for one that would come too soon, or that fails. */
static int64_t copying_ns(uintptr_t before, uintptr_t stream, struct copy copy, struct timed timed)
{
    static PER_THREAD struct measurement {
        int64_t at_ns;
        double ns_per_byte;
    } measurements[2];
    struct measurement *last = &measurements[copy.kind == MEMORY_PINNED];
    if (DRIVER(cuEventQuery, before) == CUDA_NOT_READY) /* the driver has only staged the bytes */
        return INT64_MAX;
    int64_t ns =
        timed.end_ns - last->at_ns < MEASURE_EVERY_NS ? WIRE_UNKNOWN : time_since(before, stream);
    if (ns != WIRE_UNKNOWN)
        *last = (struct measurement){timed.end_ns, (double)ns / (double)copy.bytes};
    return last->at_ns ? (int64_t)(last->ns_per_byte * (double)copy.bytes) : WIRE_UNKNOWN;
}

/* Events add no order to the job's work, as a synchronise would. A query would spoil the capture of
 * a graph: on this stream always, and on another thread's unless this thread's mode is relaxed. */
static struct timed time_large_copy(enum op_id op, hook_fn *real, const uintptr_t *arguments,
                                    struct copy copy, uintptr_t stream, int64_t *own_ns)
{
    int capturing = 0;
    int mode = CAPTURE_MODE_RELAXED;
    if (DRIVER(cuStreamIsCapturing, stream, &capturing) != 0 || capturing ||
        DRIVER(cuThreadExchangeStreamCaptureMode, &mode) != 0) {
        *own_ns = capturing ? INT64_MAX : WIRE_UNKNOWN;
        return time_call(op, real, arguments);
    }
    int state = DRIVER(cuStreamQuery, stream);
    uintptr_t before = state == CUDA_NOT_READY ? mark_stream(stream) : 0;
    DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    struct timed timed = time_call(op, real, arguments);
    *own_ns = state == 0 ? INT64_MAX : WIRE_UNKNOWN;
    if (before) {
        mode = CAPTURE_MODE_RELAXED;
        DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
        *own_ns = timed.result ? INT64_MAX : copying_ns(before, stream, copy, timed);
        DRIVER(cuEventDestroy_v2, before);
        DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    }
    return timed;
}

struct timed waits_copy(enum hook_id id, hook_fn *real, const uintptr_t *arguments,
                        struct copy copy)
{
    enum op_id op = copy.kind == MEMORY_PINNED ? OP_COPY_PINNED : OP_COPY_PAGEABLE;
    bool is_asynchronous = hook_is_asynchronous(id);
    bool is_large = copy.bytes >= SMALL_COPY_BYTES && (op == OP_COPY_PAGEABLE || !is_asynchronous);
    int64_t own_ns = has_launched && copy.bytes < SMALL_COPY_BYTES
                         ? SMALL_COPY_NS + copy.bytes / SMALL_COPY_BYTES_PER_NS
                         : INT64_MAX;
    struct timed timed =
        is_large ? time_large_copy(op, real, arguments, copy, copies_stream(id, arguments), &own_ns)
                 : time_call(op, real, arguments);
    if (!is_asynchronous)
        queue_emptied();
    int64_t wait_ns = timed.end_ns - timed.start_ns - own_ns;
    if (timed.result)
        return timed;
    if (own_ns == WIRE_UNKNOWN) {
        if (has_launched)
            driver_report(WIRE_COPIES_HOLD_WAITS, NULL);
    } else if (wait_ns > (is_large ? SHORTEST_WAIT_NS : 0)) {
        count_wait(timed.start_ns, wait_ns, arguments);
        timed.start_ns += wait_ns;
    }
    return timed;
}
