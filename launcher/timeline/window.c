/* Each event is before the window, in it or after it. Those before are held for as long as they
 * stay true. Those after may still tell of it: a call that began in it, or the next sample, from
 * which the totals at its end are interpolated. */
#include "timeline/window.h"

#include <stdlib.h>

#include "base/units.h"
#include "base/utf8.h"
#include "common/ops.h"
#include "timeline/schema.h"

#define HELD_MAX 100000
#define USAGE_EVERY SECOND
#define HASH_PRIME 1099511628211u
/* The kernel's counters of one peak differ by this much. */
#define SAME_PEAK_ONE_IN 50
#define SAME_PEAK_BYTES MIB

#define IN_SAMPLE(field) offsetof(struct sample_event, field)
enum { TOTAL_CPU, TOTAL_FAULTS, TOTAL_MAJOR_FAULTS, TOTAL_WRITE_CALLS };
static const size_t TOTALS[] = {
    IN_SAMPLE(cpu_ns),          IN_SAMPLE(faults),
    IN_SAMPLE(major_faults),    IN_SAMPLE(write_calls),
    IN_SAMPLE(read_bytes),      IN_SAMPLE(write_bytes),
    IN_SAMPLE(cpu_pressure_ns), IN_SAMPLE(memory_pressure_ns),
    IN_SAMPLE(io_pressure_ns),
};
CHECK_ROWS(TOTALS, WINDOW_TOTALS);

struct process {
    struct map events; /* struct held_event: its program, usage, heap, open calls and pins */
    struct running_total cpu;
    bool carried; /* it began before the window */
};

struct key {
    int64_t type;
    int64_t first;
    int64_t second;
};

static void total_read(const struct window *window, struct running_total *total, int64_t t_ns,
                       int64_t value)
{
    total_add(total, window->from_ns, window->to_ns, t_ns, value);
}

static int64_t *total_in(struct sample_event *sample, size_t index)
{
    return (int64_t *)(void *)((char *)sample + TOTALS[index]);
}

/* Holding events. */

static void *obtain(struct window *window, struct map *map, struct text key, size_t size)
{
    void *value = map_find(map, key);
    if (value)
        return value;
    if (window->held == HELD_MAX) {
        window->overflowed = true;
        return NULL;
    }
    window->held++;
    return map_add(map, key, size);
}

/* Replaces what was held under this key. */
static void hold(struct window *window, struct map *map, struct text key, const struct event *event)
{
    struct held_event *held = obtain(window, map, key, sizeof *held);
    if (!held)
        return;
    held->times++;
    held_event_copy(held, event);
}

static void release(struct window *window, struct map *map, struct held_event *held)
{
    if (!held)
        return;
    held_event_free(held);
    map_remove(map, held);
    window->held--;
}

static void release_all(struct window *window, struct map *map)
{
    while (map->count)
        release(window, map, map_first(map));
    map_free(map);
}

static struct process *process_of(struct window *window, int64_t pid)
{
    size_t known = window->processes.count;
    struct process *process = obtain(window, &window->processes, KEY_OF(pid), sizeof *process);
    if (window->processes.count > known)
        *process = (struct process){.cpu = total_from(window->last_ns), .carried = !window->open};
    return process;
}

static void forget_process(struct window *window, struct process *process)
{
    release_all(window, &process->events);
    map_remove(&window->processes, process);
    window->held--;
}

static void hold_for(struct window *window, int64_t pid, struct key key, const struct event *event)
{
    struct process *process = process_of(window, pid);
    if (process)
        hold(window, &process->events, KEY_OF(key), event);
}

static void release_for(struct window *window, int64_t pid, struct key key)
{
    struct process *process = map_find(&window->processes, KEY_OF(pid));
    if (process)
        release(window, &process->events, map_find(&process->events, KEY_OF(key)));
}

/* Passing events on. */

static int64_t time_within(const struct window *window, int64_t t_ns)
{
    return t_ns == ABSENT ? ABSENT : max64(min64(t_ns, window->to_ns) - window->from_ns, 0);
}

static bool is_within(const struct window *window, int64_t t_ns)
{
    return t_ns >= window->from_ns && t_ns <= window->to_ns;
}

static void pass(struct window *window, struct event event)
{
    event.t_ns = time_within(window, window->last_ns);
    window->sink.accept(window->sink.context, &event);
}

static void carry(struct window *window, struct event event)
{
    event.t_ns = time_within(window, window->last_ns);
    window->sink.carry(window->sink.context, &event);
}

static void pass_if_within(struct window *window, const struct event *event)
{
    if (is_within(window, event->t_ns))
        pass(window, *event);
}

/* A high-water mark belongs to the window only if it rose there. */
static int64_t peak_within(const struct window *window, int64_t peak_bytes)
{
    int64_t earlier = or_zero(window->earlier_peak_bytes);
    bool rose = window->sampled_within &&
                peak_bytes > sum64(earlier, earlier / SAME_PEAK_ONE_IN + SAME_PEAK_BYTES);
    return rose || !window->from_ns ? peak_bytes : ABSENT;
}

/* The memory of the latest sample, which holds until the next one, with the totals of now. */
static void pass_sample(struct window *window, bool is_fresh)
{
    struct event event = window->sample.event;
    for (size_t i = 0; i < COUNT_OF(TOTALS); i++)
        if (!is_fresh || *total_in(&event.sample, i) != ABSENT)
            *total_in(&event.sample, i) = total_within(&window->totals[i]);
    event.sample.hwm_bytes = peak_within(window, event.sample.hwm_bytes);
    if (window->sampled)
        pass(window, event);
}

/* The window's start. */

static void tell_again(struct window *window, const struct held_event *held)
{
    struct event event = held->event;
    if (event.type == EVENT_PROCESS)
        event.process.event = PROCESS_START;
    if (event.type == EVENT_USAGE)
        event.usage.cpu_ns = event.usage.cpu_ns == ABSENT ? ABSENT : 0;
    if (event.type == EVENT_STATE)
        event.state.since_ns = 0;
    for (int64_t i = 0; i < (event.type == EVENT_MARK ? held->times : 1); i++)
        (event.type == EVENT_CALL ? carry : pass)(window, event);
}

static void tell_all_again(struct window *window, struct map *map)
{
    map_each (const struct held_event, held, map)
        tell_again(window, held);
    release_all(window, map);
}

static void open_window(struct window *window)
{
    window->open = true;
    window->last_ns = window->from_ns;
    map_each (struct process, process, &window->processes)
        tell_all_again(window, &process->events);
    tell_all_again(window, &window->verdict);
    tell_all_again(window, &window->marks);
    window->sink.opened(window->sink.context);
    pass_sample(window, false);
}

/* Each type of event. */

static void accept_run(struct window *window, struct event event)
{
    if (event.run.start_unix_us != ABSENT)
        event.run.start_unix_us = sum64(event.run.start_unix_us, window->from_ns / MICROSECOND);
    pass(window, event);
}

static void accept_line(struct window *window, struct event event)
{
    int64_t written_ns = event.line.written_ns == ABSENT ? event.t_ns : event.line.written_ns;
    event.line.written_ns = time_within(window, event.line.written_ns);
    if (!window->open || written_ns > window->to_ns)
        carry(window, event);
    else if (written_ns >= window->from_ns)
        pass(window, event);
}

static void accept_sample(struct window *window, struct event event)
{
    for (size_t i = 0; i < COUNT_OF(TOTALS); i++)
        total_read(window, &window->totals[i], event.t_ns, *total_in(&event.sample, i));
    if (window_cut(window))
        return;
    held_event_copy(&window->sample, &event);
    window->sampled = true;
    /* The first sample within may show a peak from just before the start. */
    if (!window->sampled_within)
        window->earlier_peak_bytes = max64(window->earlier_peak_bytes,
                                           max64(event.sample.hwm_bytes, event.sample.rss_bytes));
    window->sampled_within = window->open;
    if (window->open)
        pass_sample(window, true);
}

static enum op_bytes effect_of(const struct call_event *call)
{
    for (const struct op *op = OPS; op < OPS + OP_COUNT; op++)
        if (text_is(call->op, op->name))
            return op->returns_error && or_zero(call->result) ? BYTES_OTHER : op->bytes;
    return BYTES_OTHER;
}

/* A thread can be in several calls at once, but not in two of one op, or of one name of --time. */
static struct key entry_key(const struct call_event *call)
{
    struct text kind = text_is(call->op, FUNCTION_OP) ? call->name : call->op;
    uint64_t hash = 0;
    for (size_t i = 0; i < kind.size; i++)
        hash = hash * HASH_PRIME + (unsigned char)kind.data[i];
    return (struct key){EVENT_ENTER, call->tid, (int64_t)hash};
}

static void hold_call(struct window *window, const struct event *event)
{
    const struct call_event *call = &event->call;
    struct key range = {EVENT_CALL, call->addr, 0};
    enum op_bytes effect = effect_of(call);
    release_for(window, call->pid, entry_key(call));
    if (effect == BYTES_PINNED)
        hold_for(window, call->pid, range, event);
    else if (effect == BYTES_UNPINNED)
        release_for(window, call->pid, range);
}

static int64_t share_of(int64_t amount, double share)
{
    return amount == ABSENT ? ABSENT : round64(share * (double)amount);
}

/* Of a call across an edge, the window has some of the time. What was read around the whole call
 * is left out, as its bytes are. */
static struct event clip_call(const struct call_event *call, int64_t dur_ns)
{
    struct event event = event_blank(EVENT_CALL, 0);
    double share = ratio(dur_ns, call->dur_ns);
    event.call.op = call->op;
    event.call.name = call->name;
    event.call.pid = call->pid;
    event.call.tid = call->tid;
    event.call.result = call->result;
    event.call.stack = call->stack;
    event.call.dur_ns = dur_ns;
    event.call.cpu_ns = share_of(call->cpu_ns, share);
    event.call.system_ns = share_of(call->system_ns, share);
    event.call.nested_ns = share_of(call->nested_ns, share);
    return event;
}

/* A function of --time is counted as it begins, which for this call was before the window. */
static void count_again(struct window *window, const struct call_event *call)
{
    struct event event = event_blank(EVENT_COUNTS, 0);
    event.counts.op = call->op;
    event.counts.name = call->name;
    event.counts.count = 1;
    event.counts.start_ns = event.counts.end_ns = 0;
    pass(window, event);
}

static void accept_call(struct window *window, const struct event *event)
{
    const struct call_event *call = &event->call;
    int64_t dur_ns = min64(or_zero(call->dur_ns), event->t_ns);
    int64_t start_ns =
        min64(call->start_ns == ABSENT ? INT64_MAX : call->start_ns, event->t_ns - dur_ns);
    int64_t end_ns = start_ns + dur_ns;
    if (start_ns > window->to_ns || (start_ns == window->to_ns && dur_ns))
        return;
    struct event within = *event;
    if (start_ns < window->from_ns || end_ns > window->to_ns) {
        within = clip_call(call, time_within(window, end_ns) - time_within(window, start_ns));
        enum op_bytes effect = end_ns > window->to_ns ? BYTES_OTHER : effect_of(call);
        if (effect == BYTES_PINNED)
            carry(window, *event);
        else if (effect == BYTES_UNPINNED)
            within.call.addr = call->addr;
    }
    if (start_ns < window->from_ns && text_is(call->op, FUNCTION_OP))
        count_again(window, call);
    within.call.start_ns = time_within(window, start_ns);
    pass(window, within);
}

/* When these calls were made within their period is not known, so they are spread evenly. */
static void accept_counts(struct window *window, struct event event)
{
    struct counts_event *counts = &event.counts;
    int64_t end_ns = counts->end_ns == ABSENT ? event.t_ns : min64(counts->end_ns, event.t_ns);
    int64_t start_ns = min64(or_zero(counts->start_ns), end_ns);
    counts->start_ns = time_within(window, start_ns);
    counts->end_ns = time_within(window, end_ns);
    if (!is_within(window, start_ns) || !is_within(window, end_ns)) {
        double share = ratio(counts->end_ns - counts->start_ns, end_ns - start_ns);
        if (share <= 0)
            return;
        counts->count = share_of(counts->count, share);
        counts->bytes = share_of(counts->bytes, share);
        counts->wall_ns = share_of(counts->wall_ns, share);
        counts->total_ns = share_of(counts->total_ns, share);
        counts->max_ns = min64(counts->max_ns, counts->total_ns);
    }
    pass(window, event);
}

/* A pinned range has gone with its context, or its copies are told. */
static void accept_range(struct window *window, const struct event *event)
{
    if (!window->open && event->range.released)
        release_for(window, event->range.pid, (struct key){EVENT_CALL, event->range.addr, 0});
    pass_if_within(window, event);
}

static void accept_entry(struct window *window, struct event event)
{
    int64_t start_ns = event.call.start_ns == ABSENT ? event.t_ns : event.call.start_ns;
    event.call.start_ns = time_within(window, event.call.start_ns);
    if (!window->open)
        hold_for(window, event.call.pid, entry_key(&event.call), &event);
    else if (start_ns < window->to_ns)
        pass(window, event);
}

static void hold_mark(struct window *window, const struct event *event)
{
    const struct mark_event *mark = &event->mark;
    struct key numbers = {mark->pid, mark->id, mark->id == ABSENT ? mark->tid : 0};
    struct buffer key = {0};
    buffer_put(&key, KEY_OF(numbers));
    buffer_put(&key, utf8_cut(mark->name, HELD_TEXT_MAX));
    struct held_event *held = map_find(&window->marks, buffer_text(&key));
    if (mark->kind == MARK_BEGIN)
        hold(window, &window->marks, buffer_text(&key), event);
    else if (mark->kind == MARK_END && held && !--held->times)
        release(window, &window->marks, held);
    buffer_free(&key);
}

/* A process's usage is written only when it has changed, which it then did since the last look. */
static int64_t read_cpu_of(struct window *window, struct process *process, int64_t cpu_ns)
{
    if (!process || cpu_ns == ABSENT)
        return ABSENT;
    process->cpu.t_ns = max64(process->cpu.t_ns, window->last_ns - USAGE_EVERY);
    total_read(window, &process->cpu, window->last_ns, cpu_ns);
    return total_within(&process->cpu);
}

/* The window's share of the CPU time, for a process that ends after it. */
static void pass_last_usage(struct window *window, const struct process *process)
{
    struct event event = event_blank(EVENT_USAGE, 0);
    memcpy(&event.usage.pid, map_key(process).data, sizeof event.usage.pid);
    event.usage.cpu_ns = total_within(&process->cpu);
    pass(window, event);
}

/* A program that is not covered is recorded only when it has been waited for. The window's last
 * sample may show that it ran before that. */
static bool began_unseen_within(const struct window *window, const struct process_event *change)
{
    if (!window_cut(window) || change->event != PROCESS_START || change->coverage != COVERAGE_NONE)
        return false;
    struct share_list shares = window->sample.event.sample.rss_by_pid;
    for (size_t i = 0; i < shares.count; i++)
        if (shares.items[i].pid == change->pid)
            return true;
    return false;
}

static void accept_process(struct window *window, struct event event)
{
    struct process_event *change = &event.process;
    struct process *process = window_cut(window) ? map_find(&window->processes, KEY_OF(change->pid))
                                                 : process_of(window, change->pid);
    change->cpu_ns = read_cpu_of(window, process, change->cpu_ns);
    if (!process || process->carried) /* these are of its whole life */
        change->peak_rss_bytes = change->system_cpu_ns = change->faults = ABSENT;
    if (is_within(window, event.t_ns) || began_unseen_within(window, change))
        pass(window, event);
    if (process && change->event == PROCESS_EXIT) {
        if (window_cut(window))
            pass_last_usage(window, process);
        forget_process(window, process);
    } else if (process && !window->open && change->event != UNKNOWN_CHOICE) {
        if (change->event == PROCESS_EXEC)
            release_all(window, &process->events);
        hold_for(window, change->pid, (struct key){.type = EVENT_PROCESS}, &event);
    }
}

/* A label is written once, and outlasts the reading that it came with. */
static void hold_label(struct window *window, const struct usage_event *usage)
{
    struct event event = event_blank(EVENT_USAGE, 0);
    event.usage.pid = usage->pid;
    event.usage.label = usage->label;
    hold_for(window, usage->pid, (struct key){EVENT_USAGE, true, 0}, &event);
}

static void accept_usage(struct window *window, struct event event)
{
    struct usage_event *usage = &event.usage;
    struct process *process = map_find(&window->processes, KEY_OF(usage->pid));
    if (process && !window->open && usage->label.size)
        hold_label(window, usage);
    bool is_reading = usage->rss_bytes != ABSENT || usage->cpu_ns != ABSENT || usage->label.size;
    usage->cpu_ns = read_cpu_of(window, process, usage->cpu_ns);
    if (!is_reading) /* a fact such as its allocator, which holds at any time */
        pass(window, event);
    else if (window->open)
        pass_if_within(window, &event);
    else if (process)
        hold_for(window, usage->pid, (struct key){.type = EVENT_USAGE}, &event);
}

static void accept_state(struct window *window, struct event event)
{
    int64_t since_ns = event.state.since_ns == ABSENT ? event.t_ns : event.state.since_ns;
    event.state.since_ns = time_within(window, event.state.since_ns);
    if (!window->open)
        hold(window, &window->verdict, text_of(""), &event);
    else if (since_ns < window->to_ns)
        pass(window, event);
}

static void accept_note(struct window *window, const struct event *event)
{
    const struct note_kind *kind = note_kind_of(event->note.code);
    if (!kind || kind->scope == WHOLE_RUN || is_within(window, event->t_ns))
        pass(window, *event);
}

/* The window's end. */

static void pass_note(struct window *window, enum note_code code, struct buffer *text)
{
    struct event event = event_blank(EVENT_NOTE, 0);
    event.note.code = note_code_text(code);
    event.note.text = buffer_text(text);
    pass(window, event);
    buffer_free(text);
}

static bool has_failed(const struct exit_event *exit)
{
    return exit->timed_out || exit->signal != ABSENT || or_zero(exit->code);
}

static void close_window(struct window *window)
{
    window->ended = true;
    if (window_cut(window)) {
        map_each (const struct process, process, &window->processes)
            pass_last_usage(window, process);
        pass_sample(window, false);
    }
    struct buffer text = {0};
    if (window->overflowed) {
        buffer_puts(&text, "Too many processes, pins or phases were open at once to carry them all "
                           "into the window.");
        pass_note(window, NOTE_WINDOW_LIMIT, &text);
    }
    if (!window->from_ns && !window_cut(window))
        return;
    buffer_printf(
        &text, "This is the part from %s to %s of %s recorded.", label_duration(window->from_ns).s,
        label_duration(min64(window->to_ns, window->last_ns)).s, label_duration(window->last_ns).s);
    if (window->from_ns)
        buffer_puts(&text, " Times count from the start of that part.");
    if (window->failed_later)
        buffer_puts(&text, " The command failed after it.");
    pass_note(window, NOTE_WINDOW, &text);
}

/* How a run ended after the window is no part of it, so that exit is like one of -p. */
static void accept_exit(struct window *window, const struct event *given)
{
    struct event event = window_cut(window) ? event_blank(EVENT_EXIT, 0) : *given;
    struct exit_event *exit = &event.exit;
    const int64_t read[] = {given->exit.cpu_ns, given->exit.faults, given->exit.major_faults,
                            given->exit.write_calls};
    int64_t *within[] = {&exit->cpu_ns, &exit->faults, &exit->major_faults, &exit->write_calls};
    for (size_t i = TOTAL_CPU; i <= TOTAL_WRITE_CALLS; i++) {
        total_read(window, &window->totals[i], given->t_ns, read[i]);
        *within[i] = read[i] == ABSENT ? ABSENT : total_within(&window->totals[i]);
    }
    exit->dropped = given->exit.dropped;
    exit->rss_lag_bytes = given->exit.rss_lag_bytes;
    exit->fault_mib_ns = given->exit.fault_mib_ns;
    exit->huge_fault_mib_ns = given->exit.huge_fault_mib_ns;
    exit->peak_rss_bytes = peak_within(window, exit->peak_rss_bytes);
    if (window->from_ns)
        exit->system_cpu_ns = exit->launcher_cpu_ns = ABSENT;
    window->failed_later = window_cut(window) && has_failed(&given->exit);
    close_window(window);
    pass(window, event);
}

void window_accept(struct window *window, const struct event *event)
{
    if (!window->open && event->t_ns >= window->from_ns && event->type != EVENT_RUN)
        open_window(window);
    window->last_ns = event->t_ns;
    switch (event->type) {
    case EVENT_RUN:
        accept_run(window, *event);
        break;
    case EVENT_LINE:
        accept_line(window, *event);
        break;
    case EVENT_SAMPLE:
        accept_sample(window, *event);
        break;
    case EVENT_ENTER:
        accept_entry(window, *event);
        break;
    case EVENT_CALL:
        (window->open ? accept_call : hold_call)(window, event);
        break;
    case EVENT_COUNTS:
        accept_counts(window, *event);
        break;
    case EVENT_RANGE:
        accept_range(window, event);
        break;
    case EVENT_MARK:
        (window->open ? pass_if_within : hold_mark)(window, event);
        break;
    case EVENT_HEAP:
        if (!window->open)
            hold_for(window, event->heap.pid, (struct key){.type = EVENT_HEAP}, event);
        pass_if_within(window, event);
        break;
    case EVENT_OUTPUT:
        pass_if_within(window, event);
        break;
    case EVENT_PROCESS:
        accept_process(window, *event);
        break;
    case EVENT_USAGE:
        accept_usage(window, *event);
        break;
    case EVENT_STATE:
        accept_state(window, *event);
        break;
    case EVENT_NOTE:
        accept_note(window, event);
        break;
    case EVENT_FRAME:
    case EVENT_FUNCTION:
        pass(window, *event);
        break;
    case EVENT_EXIT:
        if (window->open)
            accept_exit(window, event);
    }
}

void window_init(struct window *window, int64_t from_ns, int64_t to_ns, struct window_sink sink)
{
    *window = (struct window){.sink = sink,
                              .from_ns = or_zero(from_ns),
                              .to_ns = to_ns == ABSENT ? INT64_MAX : to_ns,
                              .earlier_peak_bytes = ABSENT};
    for (size_t i = 0; i < WINDOW_TOTALS; i++)
        window->totals[i] = total_from(0);
}

bool window_finish(struct window *window)
{
    if (window->open && !window->ended)
        close_window(window);
    while (window->processes.count)
        forget_process(window, map_first(&window->processes));
    map_free(&window->processes);
    release_all(window, &window->marks);
    release_all(window, &window->verdict);
    held_event_free(&window->sample);
    return window->open || !window->from_ns;
}
