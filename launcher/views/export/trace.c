/* --export-trace, for Perfetto: a bare array of trace events, one a line.
 *
 * The ids in the file are serial numbers and the real ones stand in the tracks' names: pids repeat
 * across hosts and over time, and Perfetto would merge them. Times are whole microseconds, since
 * fractions pass through doubles there and make neighbours overlap. */

#include <inttypes.h>
#include <stdio.h>

#include "base/json_write.h"
#include "base/utf8.h"
#include "views/export/export.h"
#include "views/text/style.h"

#define TRACKS_MAX 16384
#define NAME_WIDTH 120
#define CALL_LANES 4

struct track {
    int64_t pid;
    int64_t tid; /* 0 until the track is named */
};

/* Slices on a track must nest, so a call that overlaps the one before goes to a further lane. */
struct thread {
    struct track lanes[CALL_LANES];
    int64_t busy_until_ns[CALL_LANES];
};

struct process {
    int64_t id;
    bool covered;
    struct map threads; /* struct thread, by tid */
};

enum { COUNTERS = 10 };

/* The state that is reset for each run. */
struct run_tracks {
    int64_t id;
    int64_t offset_ns;
    const struct analysis *analysis;
    char label[72];
    struct track phases[PHASE_LANES];
    struct track streams[STREAM_COUNT];
    struct track notes;
    struct track stacks;
    int64_t counters[COUNTERS]; /* as last written */
    int64_t pinned_bytes;
};

struct trace {
    struct output *output;
    bool any_written;
    int64_t last_id;
    size_t runs;
    struct ranks ranks;
    struct run_tracks run;
    struct map processes; /* struct process, by pid */
    size_t threads;
    struct buffer name;
    struct buffer scratch;
};

static int64_t microseconds(const struct trace *trace, int64_t t_ns)
{
    return (trace->run.offset_ns + bounded_time(t_ns)) / MICROSECOND;
}

/* Leaves the event open for more members, then open_args and close_event. */
static struct buffer *open_event(struct trace *trace, const char *type, struct text name,
                                 struct track track, int64_t t_ns)
{
    struct buffer *out = &trace->output->buffer;
    buffer_puts(out, trace->any_written ? ",\n{" : "[\n{");
    trace->any_written = true;
    json_string(out, "ph", type);
    json_key(out, "name");
    json_put_string(out, name);
    json_int(out, "pid", track.pid);
    json_int(out, "tid", track.tid ? track.tid : track.pid);
    json_int(out, "ts", microseconds(trace, t_ns));
    return out;
}

static void open_args(struct buffer *out, const char *category)
{
    json_string(out, "cat", category);
    json_open(out, "args", '{');
}

static void close_event(struct trace *trace)
{
    buffer_puts(&trace->output->buffer, "}}");
    output_spill(trace->output);
}

/* The text as a short name that is safe to show. Valid until the next call. */
static struct text shown(struct trace *trace, struct text text)
{
    trace->name.size = 0;
    utf8_show_short(&trace->name, utf8_strip_escapes(text, &trace->scratch), NAME_WIDTH);
    return trace->name.size ? buffer_text(&trace->name) : text_of(" ");
}

static void put_name(struct trace *trace, struct track track, struct text name)
{
    const char *what = track.tid ? "thread_name" : "process_name";
    struct buffer *out = open_event(trace, "M", text_of(what), track, 0);
    open_args(out, NULL);
    json_text(out, "name", name);
    close_event(trace);
}

/* Names the track at its first use. */
static struct track use_track(struct trace *trace, struct track *track, int64_t pid,
                              const char *name, int lane)
{
    if (!track->tid) {
        *track = (struct track){pid, ++trace->last_id};
        struct buffer text = {0};
        buffer_puts(&text, name);
        if (lane)
            buffer_printf(&text, ", lane %d", lane + 1);
        put_name(trace, *track, buffer_text(&text));
        buffer_free(&text);
    }
    return *track;
}

static void name_process(struct trace *trace, struct process *process, int64_t pid,
                         struct text name, bool covered)
{
    struct buffer text = {0};
    process->covered = covered;
    buffer_puts(&text, trace->run.label);
    utf8_show_short(&text, name.size ? name : text_of("process"), NAME_WIDTH);
    buffer_printf(&text, " (pid %" PRId64 "%s)", or_zero(pid), covered ? "" : ", calls not seen");
    put_name(trace, (struct track){process->id, 0}, buffer_text(&text));
    buffer_free(&text);
}

static void forget_process(struct trace *trace, struct process *process)
{
    trace->threads -= process->threads.count;
    map_free(&process->threads);
    map_remove(&trace->processes, process);
}

static void forget_processes(struct trace *trace)
{
    while (trace->processes.count)
        forget_process(trace, map_first(&trace->processes));
}

/* Past the limit the oldest is forgotten, and gets new tracks if it appears again. */
static struct process *use_process(struct trace *trace, int64_t pid, bool name_it)
{
    while (trace->processes.count + trace->threads > TRACKS_MAX)
        forget_process(trace, map_first(&trace->processes));
    struct process *process = map_obtain(&trace->processes, KEY_OF(pid), sizeof *process, SIZE_MAX);
    if (!process->id) {
        process->id = ++trace->last_id;
        if (name_it)
            name_process(trace, process, pid, (struct text){0}, true);
    }
    return process;
}

/* Finds a lane of the span's thread that is free from its start on, and takes it. */
static struct track thread_track(struct trace *trace, const struct span *span)
{
    struct process *process = use_process(trace, span->pid, true);
    trace->threads -= process->threads.count;
    struct thread *thread =
        map_obtain(&process->threads, KEY_OF(span->tid), sizeof *thread, SIZE_MAX);
    trace->threads += process->threads.count;
    int lane = 0;
    if (span->kind == SPAN_CALL) {
        while (lane < CALL_LANES - 1 && thread->busy_until_ns[lane] > span->start_ns)
            lane++;
        if (thread->busy_until_ns[lane] > span->start_ns)
            thread->lanes[lane].tid = 0;
        thread->busy_until_ns[lane] = span->unfinished ? INT64_MAX : span->end_ns;
    }
    char name[32] = "";
    if (!thread->lanes[lane].tid)
        snprintf(name, sizeof name, "thread %" PRId64, or_zero(span->tid));
    return use_track(trace, &thread->lanes[lane], process->id, name, lane);
}

static void put_call_args(struct trace *trace, struct buffer *out, const struct span *span)
{
    const struct call_event *call = span->call->record;
    open_args(out, span->call->op->name);
    json_int(out, span->unfinished ? "unfinished_after_ns" : "dur_ns",
             span->end_ns - span->start_ns);
    json_int(out, "bytes", span->call->bytes);
    json_int(out, "result", call->result);
    json_int(out, "rss_before_bytes", call->rss_before_bytes);
    json_int(out, "rss_after_bytes", call->rss_after_bytes);
    json_int(out, "faults", call->faults);
    json_int(out, "cpu_ns", call->cpu_ns);
    json_int(out, "system_ns", call->system_ns);
    json_int(out, "stack_id", call->stack);
    if (call->stack != ABSENT && call->cpu_ns != ABSENT) { /* not for each call of a burst */
        trace->scratch.size = 0;
        sites_put_stack(&trace->scratch, &trace->run.analysis->sites, call->stack);
        json_text(out, "stack", buffer_text(&trace->scratch));
    }
    if (call->addr != ABSENT)
        buffer_printf(out, ",\"addr\":\"0x%" PRIx64 "\"", (uint64_t)call->addr);
}

static void trace_span(struct export_file *file, const struct span *span)
{
    struct trace *trace = file->state;
    struct track track = span->kind == SPAN_PHASE ? use_track(trace, &trace->run.phases[span->lane],
                                                              trace->run.id, "phases", span->lane)
                                                  : thread_track(trace, span);
    const char *type = span->kind == SPAN_MARK ? "i" : span->unfinished ? "B" : "X";
    struct buffer *out = open_event(trace, type, shown(trace, span->name), track, span->start_ns);
    if (*type == 'X')
        json_int(out, "dur",
                 microseconds(trace, span->end_ns) - microseconds(trace, span->start_ns));
    if (span->kind == SPAN_CALL)
        put_call_args(trace, out, span);
    else
        open_args(out, span->kind == SPAN_PHASE ? "phase" : "mark");
    json_int(out, "pid", span->pid);
    json_int(out, "tid", span->tid);
    close_event(trace);
}

/* The name is short and safe to show; where that changed the text, it follows in full. */
static void put_instant(struct trace *trace, struct track track, const char *category,
                        struct text text, int64_t t_ns)
{
    struct text name = shown(trace, text);
    struct buffer *out = open_event(trace, "i", name, track, t_ns);
    open_args(out, category);
    if (!text_equal(name, text))
        json_text(out, "text", text);
    close_event(trace);
}

static void put_note(struct trace *trace, struct text text, int64_t t_ns)
{
    put_instant(trace, use_track(trace, &trace->run.notes, trace->run.id, "notes", 0), "note", text,
                t_ns);
}

static void put_counter(struct trace *trace, int64_t id, const char *name, const char *unit,
                        int64_t value, int64_t t_ns)
{
    if (value == ABSENT)
        return;
    struct buffer *out = open_event(trace, "C", text_of(name), (struct track){id, 0}, t_ns);
    open_args(out, NULL);
    if (strcmp(unit, "cores") == 0)
        json_double(out, unit, ratio(value, 1000));
    else
        json_int(out, unit, value);
    close_event(trace);
}

/* The bytes so far, for a call or counts record of a copy. */
static void put_copied(struct trace *trace, const struct analysis *run, const struct event *event)
{
    const struct op_account *account =
        map_find(&run->accounts.ops, event->type == EVENT_CALL ? event->call.op : event->counts.op);
    if (account && account->op.bytes == BYTES_COPIED)
        put_counter(trace, trace->run.id, account->op.name, "bytes", account->totals.bytes,
                    event->t_ns);
}

static void put_sample(struct trace *trace, const struct sample_event *sample, int64_t t_ns)
{
    struct run_tracks *run = &trace->run;
    const struct {
        const char *name;
        const char *unit;
        int64_t value;
    } counters[COUNTERS] = {
        {"RSS", "bytes", sample->rss_bytes},
        {"RSS anonymous", "bytes", sample->anon_bytes},
        {"RSS file", "bytes", sample->file_bytes},
        {"RSS shared", "bytes", sample->shmem_bytes},
        {"swapped", "bytes", sample->swap_bytes},
        {"PSS", "bytes", sample->pss_bytes},
        {"GPU memory", "bytes", sample->gpu_memory_bytes},
        {"GPU memory, own", "bytes", sample->gpu_own_bytes},
        {"GPU busy", "percent", sample->gpu_util_percent},
        {"processes", "count", sample->procs},
    };
    for (size_t i = 0; i < COUNTERS; i++) {
        if (counters[i].value != run->counters[i])
            put_counter(trace, run->id, counters[i].name, counters[i].unit, counters[i].value,
                        t_ns);
        run->counters[i] = counters[i].value;
    }
    const struct cpu_rate *cpu = &run->analysis->memory.cpu;
    put_counter(trace, run->id, "CPU", "cores", cpu->millicores, cpu->from_ns);
}

static void put_usage(struct trace *trace, const struct usage_event *usage, int64_t t_ns)
{
    struct process *process = use_process(trace, usage->pid, true);
    if (usage->label.size)
        name_process(trace, process, usage->pid, usage->label, process->covered);
    put_counter(trace, process->id, "process RSS", "bytes", usage->rss_bytes, t_ns);
}

static void put_process(struct trace *trace, const struct process_event *event, int64_t t_ns)
{
    struct process *process = map_find(&trace->processes, KEY_OF(event->pid));
    if (event->event != PROCESS_EXIT) {
        name_process(trace, use_process(trace, event->pid, false), event->pid, event->name,
                     event->coverage != COVERAGE_NONE);
    } else if (process) {
        put_counter(trace, process->id, "process RSS", "bytes", 0, t_ns);
        forget_process(trace, process);
    }
}

/* Stacks are written at the end, when their files and lines are known. */
static void put_stacks(struct trace *trace, const struct sites *sites, int64_t t_ns)
{
    struct buffer text = {0};
    map_each (const struct site, site, &sites->by_stack) {
        text.size = 0;
        buffer_printf(&text, "stack %" PRId64 ", %s: ", site->stack, site->op->name);
        sites_put_stack(&text, sites, site->stack);
        put_instant(trace, use_track(trace, &trace->run.stacks, trace->run.id, "stacks", 0),
                    "stack", buffer_text(&text), t_ns);
    }
    buffer_free(&text);
}

static void end_run(struct trace *trace)
{
    const struct analysis *run = trace->run.analysis;
    if (run)
        put_stacks(trace, &run->sites, run->wall_ns);
    if (run && run->spans.phases_left_out)
        put_note(trace, text_of("Some phases are left out: too many were open at once."),
                 run->wall_ns);
    forget_processes(trace);
}

static void begin_run(struct trace *trace, struct export_plan plan, const struct analysis *run)
{
    end_run(trace);
    struct run_tracks *tracks = &trace->run;
    *tracks = (struct run_tracks){.id = ++trace->last_id,
                                  .analysis = run,
                                  .offset_ns = run_offset_ns(run, plan.earliest_unix_us)};
    for (size_t i = 0; i < COUNTERS; i++)
        tracks->counters[i] = ABSENT;
    /* A file may go on with further runs, which the plan has not seen. */
    bool by_rank = plan.by_rank && ranks_add(&trace->ranks, run->run.rank);
    if (plan.runs > 1 || trace->runs)
        snprintf(tracks->label, sizeof tracks->label,
                 "%s: ", run_number(run, trace->runs, by_rank).label);
    trace->runs++;

    struct buffer name = {0};
    buffer_puts(&name, tracks->label);
    put_command(&name, run, NAME_WIDTH);
    buffer_puts(&name, run->run.host.size ? " on " : "");
    utf8_show_short(&name, run->run.host, NAME_WIDTH);
    put_name(trace, (struct track){tracks->id, 0}, buffer_text(&name));
    buffer_free(&name);
    if (plan.earliest_unix_us != ABSENT)
        put_note(trace, text_of(CLOCK_CAVEAT), 0);
}

static void trace_event(struct export_file *file, const struct analysis *run,
                        const struct event *event)
{
    struct trace *trace = file->state;
    struct run_tracks *tracks = &trace->run;
    trace->output = &file->output;
    if (event->type == EVENT_RUN)
        begin_run(trace, file->plan, run);
    if (event->type == EVENT_CALL || event->type == EVENT_COUNTS)
        put_copied(trace, run, event);
    if (event->type == EVENT_LINE) {
        int stream = event->line.stream == UNKNOWN_CHOICE ? STREAM_BOTH : event->line.stream;
        const char *name = stream == STREAM_BOTH ? "output" : STREAM_NAMES[stream];
        put_instant(trace, use_track(trace, &tracks->streams[stream], tracks->id, name, 0), "line",
                    event->line.text, event->t_ns);
    } else if (event->type == EVENT_SAMPLE) {
        put_sample(trace, &event->sample, event->t_ns);
    } else if (event->type == EVENT_USAGE) {
        put_usage(trace, &event->usage, event->t_ns);
    } else if (event->type == EVENT_HEAP) {
        put_counter(trace, tracks->id, "heap in use", "bytes", run->heap.now.in_use_bytes,
                    event->t_ns);
        put_counter(trace, tracks->id, "heap held", "bytes", run->heap.now.held_bytes, event->t_ns);
    } else if (event->type == EVENT_PROCESS) {
        put_process(trace, &event->process, event->t_ns);
    } else if (event->type == EVENT_NOTE || event->type == EVENT_STATE) {
        put_note(trace, event->type == EVENT_NOTE ? event->note.text : event->state.text,
                 event->t_ns);
    } else if (event->type == EVENT_EXIT) {
        const struct cpu_rate *cpu = &run->memory.cpu;
        put_counter(trace, tracks->id, "CPU", "cores", cpu->millicores, cpu->from_ns);
        struct buffer outcome = {0};
        buffer_puts(&outcome, "The command ");
        put_outcome(&outcome, run);
        put_note(trace, buffer_text(&outcome), event->t_ns);
        buffer_free(&outcome);
    }
    if (run->pins.current_bytes != tracks->pinned_bytes) {
        tracks->pinned_bytes = run->pins.current_bytes;
        put_counter(trace, tracks->id, "pinned", "bytes", tracks->pinned_bytes, event->t_ns);
    }
}

static void trace_finish(struct export_file *file, struct runs runs,
                         const struct comparison *comparison)
{
    (void)runs;
    (void)comparison;
    end_run(file->state);
    buffer_puts(&file->output.buffer, "\n]\n");
}

static void trace_free(struct export_file *file)
{
    struct trace *trace = file->state;
    forget_processes(trace);
    map_free(&trace->processes);
    map_free(&trace->ranks.seen);
    buffer_free(&trace->name);
    buffer_free(&trace->scratch);
}

const struct export_format TRACE_EXPORT = {sizeof(struct trace), trace_event, trace_span,
                                           trace_finish, trace_free};
