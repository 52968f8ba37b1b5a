/* Turns a thread's stops into the same records that the shim would send. */
#include "sources/ptrace/task.h"

#if defined(__x86_64__)

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/proc.h"
#include "common/sender.h"
#include "inspect/diagnose/stdio_peek.h"

#define TRAPS_AT_MOST_NS 50000

static int64_t position_in(struct launcher_link *link, int stream)
{
    if (link->page->streams[stream].channel == CHANNEL_FILE)
        return sender_position(link->page, stream, link->streams[stream]);
    if (link->opened[stream] < 0 && link->streams[stream] >= 0)
        link->opened[stream] =
            file_open(O_WRONLY | O_NONBLOCK, "/proc/self/fd/%d", link->streams[stream]);
    return sender_position(link->page, stream, link->opened[stream]);
}

void link_release_streams(struct launcher_link *link)
{
    for (int stream = 0; stream < WIRE_STREAMS; stream++)
        fd_close(&link->opened[stream]);
}

void task_send(struct launcher_link *link, struct wire_record record, struct text text)
{
    for (int stream = 0; stream < WIRE_STREAMS; stream++)
        record.position[stream] = position_in(link, stream);
    sender_post(link->page, link->pipe, &record, text.data, text.size);
}

struct wire_record task_record(const struct task *task, enum wire_kind kind)
{
    struct wire_record record;
    sender_begin(&record, kind, task->pid, task->breakpoints.tid);
    record.start_ns = record.end_ns = clock_now();
    return record;
}

static struct call_reading take_readings(const struct task *task, bool slow)
{
    struct call_reading reading = CALL_NOT_READ;
    char text[1024];
    struct proc_stat stat;
    pid_t tid = task->breakpoints.tid;
    if ((task->call.detailed || slow) &&
        file_read(text, sizeof text, "/proc/%d/task/%d/schedstat", tid, tid) &&
        proc_column(text, 0) > 0)
        reading.cpu_ns = proc_column(text, 0);
    if (task->call.detailed && file_read(text, sizeof text, "/proc/%d/task/%d/statm", tid, tid)) {
        reading.rss = or_zero(proc_column(text, STATM_RESIDENT)) * getpagesize();
        reading.data = or_zero(proc_column(text, STATM_DATA)) * getpagesize();
    }
    if (task->call.detailed && file_read(text, sizeof text, "/proc/%d/task/%d/stat", tid, tid) &&
        proc_parse_stat(text, &stat)) {
        reading.faults = stat.own_faults;
        reading.system_ns = stat.system_ns;
    }
    return reading;
}

/* The thread's own CPU time pays for the two traps of each call. The cheapest call so far shows
 * about what they cost, and they vary by as much again. A call without readings is taken to be like
 * the last that had them. */
static void leave_out_traps(struct task *task, struct wire_record *record)
{
    if (record->cpu_ns < 0) {
        record->cpu_ns = task->least_cpu_ns ? task->last_work_ns : WIRE_UNKNOWN;
        return;
    }
    if (task->call.detailed)
        task->least_cpu_ns = min64(task->least_cpu_ns ? task->least_cpu_ns : TRAPS_AT_MOST_NS,
                                   max64(record->cpu_ns, 1));
    record->cpu_ns = max64(record->cpu_ns - 2 * task->least_cpu_ns, 0);
    record->system_ns = min64(record->system_ns, record->cpu_ns);
    if (record->end_ns - record->start_ns < CALL_BRIEF_NS)
        task->last_work_ns = record->cpu_ns;
}

static void enter(struct task *task, struct launcher_link *link, const struct hit *hit)
{
    struct running_call *call = &task->call;
    task->in_call = true;
    task->interrupted = false;
    task->call_stack = hit->stack;
    call->record = task_record(task, WIRE_ENTER);
    if (call_enter(call, &task->burst, (enum hook_id)hit->hook, hit->arguments[0],
                   hit->arguments[1]))
        task_send(link, call->record, (struct text){0});
    breakpoints_watch_return(&task->breakpoints, hit->return_address);
    call->record.caller.pc = hit->return_address;
    call->before = take_readings(task, false);
    call->before.time_ns = clock_now();
}

static void leave(struct task *task, struct launcher_link *link, const struct hit *hit)
{
    struct running_call *call = &task->call;
    int64_t now = clock_now();
    struct call_reading after = take_readings(task, now - call->before.time_ns >= CALL_BRIEF_NS);
    after.time_ns = now;
    uint64_t address;
    bool allocates =
        call->address_slot &&
        proc_read_memory(task->breakpoints.tid, call->address_slot, &address, sizeof address);
    call_return(call, &task->burst, hit->result, allocates ? &address : NULL, after);
    call->record.flags |= task->has_returned ? 0 : WIRE_FIRST_STACK;
    task->has_returned = true;
    leave_out_traps(task, &call->record);
    task->in_call = false;
    task_send(link, call->record, (struct text){0});
    call_sent(call, &task->burst, clock_now());
}

static bool has_return_address(const struct task *task)
{
    uint64_t word;
    return !proc_read_memory(task->breakpoints.tid, task->call_stack, &word, sizeof word) ||
           word == task->call.record.caller.pc;
}

/* A function that is entered inside another, or by its tail call, is an inner layer of the same
 * call. But the outer one may have been left, by a longjmp or an exception. It has if its return
 * address is gone from the stack, or if it could not have called this function. */
static bool is_inner_layer(const struct task *task, const struct hit *hit)
{
    const struct hook *outer = &HOOKS[task->call.record.detail];
    const struct hook *inner = &HOOKS[hit->hook];
    bool could_call =
        inner != outer && (inner->op == outer->op || (OPS[outer->op].cause == CAUSE_PINNING &&
                                                      OPS[inner->op].cause == CAUSE_GPU_INIT));
    return task->in_call && hit->stack <= task->call_stack && could_call &&
           has_return_address(task);
}

/* A handler may jump to just the place where the call would have returned. Only a true return reads
 * the return address, so that is watched from here on. */
void task_signalled(struct task *task)
{
    if (!task->in_call || task->interrupted || task->call_stack % sizeof(uint64_t))
        return;
    task->interrupted = true;
    breakpoints_watch_word(&task->breakpoints, task->call_stack);
}

void task_hit(struct task *task, struct launcher_link *link, const struct hit *hit)
{
    if (hit->hook >= 0) {
        if (!is_inner_layer(task, hit))
            enter(task, link, hit);
        return;
    }
    if (task->in_call && hit->stack > task->call_stack && hit->pc == task->call.record.caller.pc)
        leave(task, link, hit);
    else if (task->in_call && !has_return_address(task))
        task->in_call = false;
    if (task->interrupted && !task->in_call) {
        task->interrupted = false;
        breakpoints_watch_word(&task->breakpoints, 0);
    }
}

void task_rescue(const struct task *task, struct launcher_link *link)
{
    struct buffer pending = {0};
    int64_t whole;
    stdio_peek(task->breakpoints.tid, &pending, &whole);
    for (size_t at = 0; at < pending.size; at += WIRE_TEXT_MAX)
        task_send(link, task_record(task, WIRE_RESCUED),
                  (struct text){pending.data + at, pending.size - at});
    if (pending.size)
        task_send(link, task_record(task, WIRE_RESCUED), (struct text){0});
    buffer_free(&pending);
}

#endif
