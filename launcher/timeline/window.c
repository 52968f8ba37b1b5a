/* An event from before the window is kept for as long as it stays in effect. One from after the
 * window may still say something about it: a call may have begun in it, and the totals at its end
 * are interpolated from the next sample. */
#include "timeline/window.h"

#include "base/units.h"
#include "timeline/weighted.h"

#define PROCESSES_MAX 100000
#define USAGE_EVERY SECOND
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
    struct running_total cpu;
    bool began_before; /* the window */
};

/* Running totals. */

/* One that was 0 at this time. */
static struct running_total total_from(int64_t t_ns)
{
    return (struct running_total){t_ns, ABSENT, ABSENT, ABSENT};
}

static int64_t interpolate(const struct running_total *total, int64_t edge_ns, int64_t t_ns,
                           int64_t value)
{
    int64_t earlier = or_zero(total->value);
    double share = ratio(max64(edge_ns - total->t_ns, 0), t_ns - total->t_ns);
    return min64(sum64(earlier, round64(share * (double)(value - earlier))), value);
}

/* Takes a reading from the latest event. */
static void total_read(const struct window *window, struct running_total *total, int64_t value)
{
    int64_t t_ns = window->last_ns;
    if (value == ABSENT)
        return;
    value = max64(value, total->value);
    if (total->at_from == ABSENT && t_ns >= window->from_ns)
        total->at_from = interpolate(total, window->from_ns, t_ns, value);
    if (total->at_to == ABSENT && t_ns > window->to_ns)
        total->at_to = interpolate(total, window->to_ns, t_ns, value);
    total->t_ns = t_ns;
    total->value = value;
}

/* What has been added within the window so far. */
static int64_t total_within(const struct running_total *total)
{
    if (total->value == ABSENT || total->at_from == ABSENT)
        return total->value == ABSENT ? ABSENT : 0;
    return (total->at_to == ABSENT ? total->value : total->at_to) - total->at_from;
}

static int64_t *total_in(struct sample_event *sample, size_t index)
{
    return (int64_t *)(void *)((char *)sample + TOTALS[index]);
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

/* For an event that may start or end something that lasts. Once the window is open, it is passed on
 * if it `is_wanted`. */
static void pass_or_keep(struct window *window, const struct event *event, bool is_wanted)
{
    if (!window->open)
        ongoing_accept(&window->ongoing, event);
    else if (is_wanted)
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

/* The memory of the latest sample, which is valid until the next one, with the present totals. */
static void pass_sample(struct window *window, bool is_fresh)
{
    struct event event = window->sample;
    for (size_t i = 0; i < COUNT_OF(TOTALS); i++)
        if (!is_fresh || *total_in(&event.sample, i) != ABSENT)
            *total_in(&event.sample, i) = total_within(&window->totals[i]);
    event.sample.hwm_bytes = peak_within(window, event.sample.hwm_bytes);
    if (window->sampled)
        pass(window, event);
}

/* The window's start. */

static void replay_event(void *context, const struct event *kept)
{
    struct event event = *kept;
    if (event.type == EVENT_PROCESS)
        event.process.event = PROCESS_START;
    if (event.type == EVENT_STATE)
        event.state.since_ns = 0;
    (event.type == EVENT_CALL ? carry : pass)(context, event);
}

static void open_window(struct window *window)
{
    window->open = true;
    window->last_ns = window->from_ns;
    ongoing_replay(&window->ongoing, (struct sink){replay_event, window});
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
        total_read(window, &window->totals[i], *total_in(&event.sample, i));
    if (window_cut(window))
        return;
    pool_free(&window->sample_pool);
    window->sample = event_copy(&event, &window->sample_pool, SIZE_MAX);
    window->sampled = true;
    /* The first sample within may show a peak from just before the start. */
    if (!window->sampled_within)
        window->earlier_peak_bytes = max64(window->earlier_peak_bytes,
                                           max64(event.sample.hwm_bytes, event.sample.rss_bytes));
    window->sampled_within = window->open;
    if (window->open)
        pass_sample(window, true);
}

static int64_t share_of(int64_t amount, double share)
{
    return amount == ABSENT ? ABSENT : round64(share * (double)amount);
}

/* A call that crosses an edge of the window keeps its share of the time. Its bytes, and the
 * readings taken before and after it, are of the whole call, so they are left out. */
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
        enum op_bytes effect = end_ns > window->to_ns ? BYTES_OTHER : call_effect(call);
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

/* How much of a period is in the window. What a record sums up is taken to be spread evenly over
 * its period. */
static double share_within(const struct window *window, int64_t start_ns, int64_t end_ns)
{
    if (is_within(window, start_ns) && is_within(window, end_ns))
        return 1;
    return ratio(time_within(window, end_ns) - time_within(window, start_ns), end_ns - start_ns);
}

static void accept_counts(struct window *window, struct event event)
{
    struct counts_event *counts = &event.counts;
    int64_t end_ns = counts->end_ns == ABSENT ? event.t_ns : min64(counts->end_ns, event.t_ns);
    int64_t start_ns = min64(or_zero(counts->start_ns), end_ns);
    double share = share_within(window, start_ns, end_ns);
    if (share <= 0)
        return;
    counts->start_ns = time_within(window, start_ns);
    counts->end_ns = time_within(window, end_ns);
    if (share < 1) {
        counts->count = share_of(counts->count, share);
        counts->bytes = share_of(counts->bytes, share);
        counts->wall_ns = share_of(counts->wall_ns, share);
        counts->total_ns = share_of(counts->total_ns, share);
        counts->max_ns = min64(counts->max_ns, counts->total_ns);
    }
    pass(window, event);
}

static void accept_profile(struct window *window, struct event event)
{
    struct profile_event *profile = &event.profile;
    int64_t start_ns = min64(or_zero(profile->start_ns), event.t_ns);
    double share = share_within(window, start_ns, event.t_ns);
    if (share <= 0)
        return;
    struct weights stacks = {0};
    struct weighted_list storage = {0};
    profile->start_ns = time_within(window, start_ns);
    if (share < 1) {
        weighted_read(&stacks, profile->stacks, share, SIZE_MAX);
        profile->stacks = weighted_write(&storage, &stacks);
        profile->samples = share_of(profile->samples, share);
        profile->lost_ns = share_of(profile->lost_ns, share);
    }
    pass(window, event);
    weighted_list_free(&storage);
    weights_free(&stacks);
}

static void accept_entry(struct window *window, struct event event)
{
    int64_t start_ns = event.call.start_ns == ABSENT ? event.t_ns : event.call.start_ns;
    event.call.start_ns = time_within(window, event.call.start_ns);
    pass_or_keep(window, &event, start_ns < window->to_ns);
}

/* A usage record is written only after a change, which therefore came in the last USAGE_EVERY. */
static int64_t read_cpu_of(struct window *window, struct process *process, int64_t cpu_ns)
{
    if (!process || cpu_ns == ABSENT)
        return ABSENT;
    process->cpu.t_ns = max64(process->cpu.t_ns, window->last_ns - USAGE_EVERY);
    total_read(window, &process->cpu, cpu_ns);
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
    struct share_list shares = window->sample.sample.rss_by_pid;
    for (size_t i = 0; i < shares.count; i++)
        if (shares.items[i].pid == change->pid)
            return true;
    return false;
}

static void accept_process(struct window *window, struct event event)
{
    struct process_event *change = &event.process;
    struct process *process = map_find(&window->processes, KEY_OF(change->pid));
    if (!process && !window_cut(window)) {
        process =
            map_obtain(&window->processes, KEY_OF(change->pid), sizeof *process, PROCESSES_MAX);
        if (process)
            *process = (struct process){total_from(event.t_ns), !window->open};
        window->overflowed |= !process;
    }
    change->cpu_ns = read_cpu_of(window, process, change->cpu_ns);
    if (!process || process->began_before) /* these figures are of its whole life */
        change->peak_rss_bytes = change->system_cpu_ns = change->faults = ABSENT;
    pass_or_keep(window, &event, !window_cut(window) || began_unseen_within(window, change));
    if (process && change->event == PROCESS_EXIT) {
        if (window_cut(window))
            pass_last_usage(window, process);
        map_remove(&window->processes, process);
    }
}

static void accept_usage(struct window *window, struct event event)
{
    struct usage_event *usage = &event.usage;
    struct process *process = map_find(&window->processes, KEY_OF(usage->pid));
    bool is_reading = usage->rss_bytes != ABSENT || usage->cpu_ns != ABSENT || usage->label.size;
    usage->cpu_ns = read_cpu_of(window, process, usage->cpu_ns);
    if (is_reading)
        pass_or_keep(window, &event, !window_cut(window));
    else /* a fact such as its allocator, which is true at any time */
        pass(window, event);
}

static void accept_state(struct window *window, struct event event)
{
    int64_t since_ns = event.state.since_ns == ABSENT ? event.t_ns : event.state.since_ns;
    event.state.since_ns = time_within(window, event.state.since_ns);
    pass_or_keep(window, &event, since_ns < window->to_ns);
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
    if (window->overflowed || window->ongoing.overflowed) {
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

/* If the run ended after the window, the exit record gets no status, as with -p. */
static void accept_exit(struct window *window, const struct event *given)
{
    struct event event = window_cut(window) ? event_blank(EVENT_EXIT, 0) : *given;
    struct exit_event *exit = &event.exit;
    const int64_t read[] = {given->exit.cpu_ns, given->exit.faults, given->exit.major_faults,
                            given->exit.write_calls};
    int64_t *within[] = {&exit->cpu_ns, &exit->faults, &exit->major_faults, &exit->write_calls};
    for (size_t i = TOTAL_CPU; i <= TOTAL_WRITE_CALLS; i++) {
        total_read(window, &window->totals[i], read[i]);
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
        if (window->open)
            accept_call(window, event);
        else
            ongoing_accept(&window->ongoing, event);
        break;
    case EVENT_COUNTS:
        accept_counts(window, *event);
        break;
    case EVENT_PROFILE:
        accept_profile(window, *event);
        break;
    case EVENT_RANGE:
    case EVENT_MARK:
    case EVENT_HEAP:
    case EVENT_HOLDERS:
    case EVENT_OUTPUT:
        pass_or_keep(window, event, !window_cut(window));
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
    case EVENT_THREAD:
        if (is_within(window, event->t_ns))
            pass(window, *event);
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
    map_free(&window->processes);
    ongoing_free(&window->ongoing);
    pool_free(&window->sample_pool);
    return window->open || !window->from_ns;
}
