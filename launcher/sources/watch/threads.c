/* A sleeping thread's stack is read as it lies, and counts only if the thread has not run
 * meanwhile. Under Python, the native frames stop at the interpreter, and its own follow. */
#include "sources/watch/threads.h"

#include <errno.h>

#include "inspect/diagnose/locks.h"
#include "inspect/diagnose/pause.h"
#include "inspect/diagnose/runtime.h"
#include "inspect/diagnose/waits.h"
#include "symbols/python.h"

#define READINGS_MAX 4
#define BETWEEN_READINGS (500 * MICROSECOND)
#define RETRYING_FOR (200 * MILLISECOND) /* these two are for all threads together */
#define PAUSING_FOR SECOND
#define FRAMES_MAX 30000
#define DEPTH_KEPT 100 /* leaves room for inlined functions in what the analysis follows */

struct reading {
    struct snapshot *snapshot;
    struct frames *frames;
    bool may_pause;
    int64_t began;
    /* Of the present process. It is read through a thread, since its first may have exited. */
    pid_t pid;
    pid_t through;
    struct python python;
    struct map python_states; /* a uint64_t for each tid */
    char tool[128];
    /* Of the present thread. */
    pid_t tid;
    struct backtrace native;
    struct python_stack interpreted;
};

struct thread {
    struct thread_event event;
    struct buffer state;
    struct buffer advice;
    int64_t switches; /* before its wait was read */
};

static void begin_process(struct reading *reading, const struct thread_reading *first)
{
    reading->pid = first->pid;
    reading->through = first->tid;
    modules_read(&reading->frames->modules, first->tid, 0, 0, clock_now());
    runtime_name_stack_tool(reading->tool, sizeof reading->tool, first->pid, first->tid);
    map_free(&reading->python_states);
    struct buffer states = {0};
    if (python_find(&reading->python, &reading->frames->modules, first->tid))
        python_threads(&reading->python, &states);
    buffer_each (const struct python_thread, each, &states) {
        const struct thread_reading *thread =
            snapshot_find_pthread(reading->snapshot, first, each->pthread);
        if (thread && !map_find(&reading->python_states, KEY_OF(thread->tid)))
            *(uint64_t *)map_add(&reading->python_states, KEY_OF(thread->tid), sizeof(uint64_t)) =
                each->state;
    }
    buffer_free(&states);
}

static void read_python(struct reading *reading)
{
    const uint64_t *state = map_find(&reading->python_states, KEY_OF(reading->tid));
    if (!state || !python_stack_read(&reading->python, *state, &reading->interpreted))
        reading->interpreted.count = 0;
}

static void read_stacks(void *context, struct registers registers)
{
    struct reading *reading = context;
    char block[REMOTE_BLOCK];
    backtrace_take(&reading->native, &reading->frames->modules, reading->through, registers,
                   &(struct remote){.pid = reading->through, .block = block});
    read_python(reading);
}

/* Returns the id of the innermost frame, or ABSENT. */
static int64_t write_frames(struct reading *reading, enum stack_end *end)
{
    const struct backtrace *native = &reading->native;
    const struct python_stack *interpreted = &reading->interpreted;
    size_t count = native->count;
    *end = native->end;
    if (interpreted->count) {
        for (count = 0;
             count < native->certain && native->frames[count].module != reading->python.module;)
            count++;
        *end = interpreted->whole ? STACK_WHOLE : STACK_CUT;
    }
    if (count + interpreted->count > DEPTH_KEPT && *end == STACK_WHOLE)
        *end = STACK_CUT;
    count = min_size(count, DEPTH_KEPT);
    int64_t id = ABSENT;
    bool has_room = true;
    struct buffer function = {0};
    struct buffer file = {0};
    for (size_t i = min_size(interpreted->count, DEPTH_KEPT - count); has_room && i--;) {
        int64_t line;
        if (!python_name_frame(&reading->python, interpreted->frames[i], &function, &file, &line))
            continue;
        struct source_place place = {buffer_text(&function), buffer_text(&file), line};
        id = frames_python(reading->frames, id, &place, FRAMES_MAX);
        has_room = id != ABSENT;
    }
    while (has_room && count--) {
        if (starts_with(basename(native->frames[count].module->path), WIRE_SHIM_NAME))
            continue;
        id = frames_native(reading->frames, id, &native->frames[count], FRAMES_MAX);
        has_room = id != ABSENT;
    }
    buffer_free(&function);
    buffer_free(&file);
    return id;
}

/* False if the thread was awake, or woke meanwhile. */
static bool read_asleep(struct reading *reading, const struct thread_reading *source,
                        struct thread *thread, struct wait *wait)
{
    thread->switches = snapshot_switches(source);
    thread->state.size = 0;
    buffer_puts(&thread->state, "waiting for ");
    *wait = wait_read(&thread->state, reading->snapshot, source);
    if (wait->pc)
        read_stacks(reading, (struct registers){wait->pc, wait->sp, .interrupted = true});
    return wait->refused ? source->state != 'R'
                         : !wait->awake && snapshot_switches(source) == thread->switches;
}

/* A program such as sqlite3 does not wait for a lock, but sleeps and tries again. */
static void name_rival(struct buffer *state, struct snapshot *snapshot, pid_t pid)
{
    int fd;
    struct proc_stat stat;
    struct descriptor file;
    pid_t rival = locks_find_rival(&snapshot->file_locks, pid, &fd);
    if (!rival || !proc_read_stat(rival, &stat))
        return;
    descriptor_inspect(&file, pid, fd);
    buffer_printf(state, "; it has %s open, which %s (pid %d) has locked", file.target, stat.name,
                  rival);
}

/* Where that gives no stack, `advice` gets the reason. */
static void read_running(struct reading *reading, const struct thread_reading *source,
                         struct buffer *advice)
{
    const struct wire_caller *caller = &source->gpu_caller;
    int64_t deadline = reading->began + PAUSING_FOR;
    int error = ETIMEDOUT;
    reading->native.count = reading->native.certain = 0;
    if (caller->pc) { /* the stack above a call that spins does not change */
        read_stacks(reading,
                    (struct registers){.pc = caller->pc, .sp = caller->sp, .fp = caller->fp});
        return;
    }
    if (reading->may_pause && clock_now() < deadline)
        error = pause_thread(source->tid, deadline, read_stacks, reading);
    if (error)
        read_python(reading);
    if (!error || reading->interpreted.count)
        return;
    buffer_puts(advice,
                !reading->may_pause
                    ? "--why --pause stops running threads for a moment, to read their stacks"
                : error == ETIMEDOUT ? "Some running threads could not be stopped in time"
                                     : "A running thread could not be stopped: it is traced "
                                       "already, or ptrace is forbidden");
}

static void read_thread(struct reading *reading, const struct thread_reading *source,
                        struct thread *thread)
{
    struct wait wait;
    bool asleep = false;
    reading->tid = source->tid;
    reading->native.count = reading->native.certain = reading->interpreted.count = 0;
    for (int i = 1; !(asleep = read_asleep(reading, source, thread, &wait)) && i < READINGS_MAX &&
                    clock_now() - reading->began < RETRYING_FOR;
         i++)
        nanosleep(&(struct timespec){.tv_nsec = BETWEEN_READINGS}, NULL);
    if (wait.refused)
        buffer_printf(&thread->advice, "Stacks need the right to trace the process. %s",
                      waits_permission_needed(source->pid));
    else if (!asleep)
        read_running(reading, source, &thread->advice);
    if (!thread->advice.size)
        buffer_puts(&thread->advice, reading->tool);
    bool stopped = source->state == 'T' || source->state == 't';
    if (stopped || (!asleep && !source->gpu_call)) {
        thread->state.size = 0;
        buffer_puts(&thread->state, stopped ? "stopped" : THREAD_RUNNING);
        wait = (struct wait){.kind = WAIT_STUCK};
    }
    if (wait.kind == WAIT_SLEEP && source->tid == source->pid)
        name_rival(&thread->state, reading->snapshot, source->pid);

    static const char *const ENDS[] = {"whole", "cut", "uncertain"};
    enum stack_end end;
    int64_t stack = write_frames(reading, &end);
    thread->event =
        (struct thread_event){.pid = source->pid,
                              .tid = source->tid,
                              .name = text_of(source->thread_name),
                              .state = buffer_text(&thread->state),
                              .waits_for_tid = wait.for_tid ? wait.for_tid : ABSENT,
                              .endless = wait.for_tid && !wait.timed && thread->switches != ABSENT,
                              .routine = wait.kind != WAIT_STUCK,
                              .stack = stack,
                              .stack_end = text_of(stack == ABSENT ? NULL : ENDS[end]),
                              .advice = {thread->advice.data, thread->advice.size}};
}

void threads_read(struct snapshot *snapshot, struct frames *frames, bool may_pause)
{
    struct reading reading = {snapshot, frames, may_pause, .began = clock_now()};
    int64_t t_ns = emitter_now(frames->emitter);
    struct map threads = {0};
    map_each (const struct thread_reading, source, &snapshot->threads) {
        if (proc_is_benchline(source->name))
            continue;
        if (source->pid != reading.pid)
            begin_process(&reading, source);
        read_thread(&reading, source,
                    map_add(&threads, KEY_OF(source->tid), sizeof(struct thread)));
    }
    /* Threads that pass a lock to and fro each wait for the other, but not at the same time. So a
     * wait is endless only if it has lasted until all the others were read. */
    map_each (struct thread, thread, &threads) {
        thread->event.endless =
            thread->event.endless &&
            snapshot_switches(map_find(&snapshot->threads, map_key(thread))) == thread->switches;
        emit_event(frames->emitter, &(struct event){EVENT_THREAD, t_ns, .thread = thread->event});
        buffer_free(&thread->state);
        buffer_free(&thread->advice);
    }
    map_free(&threads);
    map_free(&reading.python_states);
}
