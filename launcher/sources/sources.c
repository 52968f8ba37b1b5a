/* Hands each record to the source that it is for, and gives the sources their turns. */
#include "sources/sources.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/hooks.h"
#include "inspect/job/calibration.h"
#include "sources/wire/namespaces.h"
#include "sources/wire/reports.h"

#define FAULT_COST_FROM_BYTES MIB

/* A line may start a phase, so the figures up to that moment are recorded before it. */
static void before_lines(void *context, int64_t t_ns)
{
    struct sources *sources = context;
    samples_before_text(&sources->watch->samples, t_ns);
    counters_before_text(&sources->counters, sources->emitter, sources->workspace->page, t_ns);
    kernel_times_boundary(&sources->kernels, t_ns, true);
    sampler_before_text(&sources->sampler, t_ns);
}

void sources_init(struct sources *sources, struct watch *watch, struct relay *relay,
                  struct workspace *workspace, struct line_rules rules, struct text_list functions)
{
    *sources = (struct sources){
        .emitter = watch->emitter,
        .workspace = workspace,
        .watch = watch,
        .order = {relay, workspace, &sources->lines, before_lines, .context = sources},
        .stacks = {.frames.emitter = watch->emitter, .page = workspace->page},
        .sampler.stacks = &sources->stacks,
        .blocks = {.stacks = &sources->stacks, .samples = &watch->samples},
        .counters.functions = functions,
        .kernels.emitter = watch->emitter,
    };
    watch->tree.page = workspace->page;
    watch->states.frames = &sources->stacks.frames;
    lines_want(&sources->wanted, rules);
    lines_init(&sources->lines, sources->emitter, &sources->wanted, relay->merged);
    sources->lines.to_file = relay->streams[0].writer.is_regular;
    plans_init(&sources->plans, sources->emitter, workspace, functions);
}

static void emit_call(struct sources *sources, const struct message *message, int64_t t_ns)
{
    const struct wire_record *record = &message->record;
    int64_t stack = record->kind == WIRE_CALL && record->caller.pc
                        ? stacks_add_to_tree(&sources->stacks, message)
                        : ABSENT;
    struct call_kind kind = calls_kind(record, sources->counters.functions);
    if (kind.bytes == BYTES_RELEASED && record->kind == WIRE_CALL)
        samples_before_release(&sources->watch->samples);
    calls_emit(sources->emitter, record, kind, stack, t_ns);
    sources->has_trims |= kind.bytes == BYTES_RELEASED;
    if (kind.bytes == BYTES_RELEASED && record->rss_after >= 0 &&
        record->rss_before > record->rss_after)
        sources->released_bytes =
            sum64(sources->released_bytes, record->rss_before - record->rss_after);
}

static void dispatch(struct sources *sources, const struct message *message, int64_t t_ns)
{
    const struct wire_record *record = &message->record;
    switch ((enum wire_kind)record->kind) {
    case WIRE_ENTER:
    case WIRE_CALL:
        lifecycle_heard_from(&sources->watch->lifecycle, record->pid, t_ns);
        emit_call(sources, message, t_ns);
        break;
    case WIRE_MARK:
        samples_before_text(&sources->watch->samples, t_ns);
        sampler_before_text(&sources->sampler, t_ns);
        kernel_times_boundary(&sources->kernels, t_ns, false);
        marks_emit(&sources->marks, sources->emitter, message, t_ns);
        break;
    case WIRE_SAMPLE:
        sampler_hear(&sources->sampler, message, t_ns);
        break;
    case WIRE_HEAP:
    case WIRE_ALLOCATED:
    case WIRE_FREED:
        lifecycle_heard_from(&sources->watch->lifecycle, record->pid, t_ns);
        blocks_hear(&sources->blocks, message);
        break;
    case WIRE_KERNELS:
        kernel_times_hear(&sources->kernels, message);
        break;
    case WIRE_COUNTS:
        counters_hear(&sources->counters, sources->emitter, message, t_ns);
        break;
    case WIRE_RESCUED:
        lines_feed(&sources->lines, LINES_RESCUED, message->text, t_ns);
        if (!message->text.size)
            lines_flush(&sources->lines, LINES_RESCUED, t_ns);
        break;
    case WIRE_BLIND_SPOT:
        emit_note(sources->emitter, NOTE_BLIND_SPOT,
                  "Calls of %.*s in process %d could not be timed and are missing from the counts.",
                  TEXT_ARGS(message->text), record->pid);
        break;

    case WIRE_ALLOCATOR:
    case WIRE_HEAP_UNSAMPLED:
    case WIRE_RANGE:
    case WIRE_CUDA:
    case WIRE_UNSAMPLED:
        reports_emit(sources->emitter, message, t_ns);
        break;
    case WIRE_OWN_OUTPUT:
        missing_hear_own_output(&sources->missing, message, t_ns);
        break;
    case WIRE_UNPATCHED:
        plans_hear_failure(&sources->plans, message);
        break;
    case WIRE_ASK_PLAN:
    case WIRE_HEAP_PEAK:
    case WIRE_SYNC:
    case WIRE_WHO:
    case WIRE_NO_FOLDER:
        break;
    case WIRE_LOADED:
    case WIRE_EXEC:
    case WIRE_EXEC_FAILED:
    case WIRE_SPAWN:
        if (record->kind != WIRE_SPAWN)
            blocks_forget(&sources->blocks, record->pid);
        missing_hear(&sources->missing, sources->watch, message, t_ns);
        lifecycle_hear(&sources->watch->lifecycle, message, t_ns);
    }
}

static void acknowledge(struct wire_page *page, uint32_t ticket)
{
    _Atomic uint32_t *ack = &page->acks[ticket % WIRE_ACKS];
    if ((int32_t)(ticket - *ack) > 0)
        *ack = ticket;
    syscall(SYS_futex, ack, FUTEX_WAKE, INT_MAX);
}

static void note_losses(struct sources *sources)
{
    uint64_t dropped = sources->workspace->page->dropped;
    if (dropped && !sources->dropped_noted)
        emit_note(sources->emitter, NOTE_EVENTS_DROPPED,
                  "Events were lost before this point; the exit record has their number.");
    sources->dropped_noted = dropped;
    pid_t confined = sources->workspace->page->confined_pid;
    if (confined && !sources->watch->lifecycle.any_confined)
        emit_note(sources->emitter, NOTE_SECCOMP,
                  "Process %d installed a seccomp filter that forbids benchline's system calls. "
                  "From then on, calls and marks could not be seen in it or in what it started; "
                  "lines and memory could.",
                  confined);
    sources->watch->lifecycle.any_confined = confined;
    if (sources->order.inbox.garbage_bytes && !sources->garbage_noted)
        emit_note(sources->emitter, NOTE_BAD_EVENTS,
                  "A process wrote something to the event pipe that is no record; it was skipped.");
    sources->garbage_noted = sources->order.inbox.garbage_bytes;
}

/* What a survivor does after the command has ended is no part of the run. */
static bool is_after_end(const struct sources *sources, const struct wire_record *record)
{
    bool is_figure = record->kind == WIRE_ENTER || record->kind == WIRE_CALL ||
                     record->kind == WIRE_MARK || record->kind == WIRE_COUNTS ||
                     record->kind == WIRE_HEAP || record->kind == WIRE_RANGE ||
                     record->kind == WIRE_KERNELS || record->kind == WIRE_HEAP_PEAK ||
                     !wire_has_position(record);
    return is_figure && record->end_ns - sources->emitter->origin_ns > sources->emitter->end_t_ns;
}

/* Does what must be done while the sender waits. Returns whether the record is to be emitted. */
static bool prepare(struct sources *sources, struct message *message, int64_t t_ns, int64_t now)
{
    struct wire_record *record = &message->record;
    if (record->kind == WIRE_WHO) {
        namespaces_answer(sources->workspace, record);
        return false;
    }
    if (record->kind == WIRE_NO_FOLDER)
        workspace_restore(sources->workspace);
    if (is_after_end(sources, record))
        return false;
    if (wire_has_position(record))
        order_emit_lines_before(&sources->order, record, t_ns);
    if (record->kind == WIRE_CALL || record->kind == WIRE_SAMPLE || record->kind == WIRE_ALLOCATED)
        stacks_prepare(&sources->stacks, record, now);
    if (record->kind == WIRE_HEAP_PEAK)
        blocks_read_peak(&sources->blocks, t_ns);
    if (record->kind == WIRE_ASK_PLAN)
        plans_answer(&sources->plans, message);
    return !(record->flags & WIRE_INNER_CHILD) ||
           namespaces_find_child(&sources->watch->tree, record);
}

void sources_pump(struct sources *sources, enum order_depth depth)
{
    struct message_list batch = order_begin_round(&sources->order, depth);
    int64_t now = sources->emitter->clock();
    for (size_t i = 0; i < batch.count; i++) {
        struct message *message = &batch.items[i];
        int64_t t_ns = emitter_time(sources->emitter, min64(message->record.end_ns, now));
        bool is_emitted = prepare(sources, message, t_ns, now);
        if (message->record.flags & WIRE_WAITING)
            acknowledge(sources->workspace->page, message->record.ticket);
        if (is_emitted)
            dispatch(sources, message, t_ns);
    }
    order_end_round(&sources->order);
    note_losses(sources);
}

void sources_tick(struct sources *sources, int64_t now)
{
    struct watch *watch = sources->watch;
    /* A waiting record would otherwise get the sample's later time. */
    sources_pump(sources, ORDER_RECORDS);
    counters_tick(&sources->counters, sources->emitter, sources->workspace->page);
    sampler_tick(&sources->sampler, emitter_time(sources->emitter, now));
    kernel_times_tick(&sources->kernels, emitter_time(sources->emitter, now));
    tree_adopt_forks(&watch->tree, &sources->workspace->page->forks);
    watch_tick(watch, now);
    blocks_tick(&sources->blocks, emitter_time(sources->emitter, now));
    if (lifecycle_unsettled(&watch->lifecycle)) {
        sources_pump(sources, ORDER_RECORDS);
        lifecycle_settle(&watch->lifecycle, now, false);
    }
}

void sources_stop(struct sources *sources)
{
    emitter_stop_clock(sources->emitter);
    if (sources->workspace->page->counters_used) /* earlier records keep their times */
        sources_pump(sources, ORDER_DRY);
    counters_finish(&sources->counters, sources->emitter, sources->workspace->page);
}

void sources_finish(struct sources *sources, struct exit_event *exit)
{
    sampler_flush(&sources->sampler, emitter_now(sources->emitter));
    kernel_times_finish(&sources->kernels);
    lines_finish(&sources->lines, emitter_now(sources->emitter));
    watch_finish(sources->watch, exit);
    /* The last sample may be too old for this, but it has the processes that nobody waited for. */
    int64_t writes = sources->lines.count || sources->watch->samples.written_count
                         ? proc_reaped_write_calls()
                         : ABSENT;
    exit->write_calls = writes > 0 ? max64(writes, exit->write_calls) : ABSENT;
    exit->dropped = (int64_t)sources->workspace->page->dropped;
    plans_finish(&sources->plans);
    if (exit->dropped && workspace_was_missing(sources->workspace, 0))
        emit_note(
            sources->emitter, NOTE_FOLDER_REMOVED,
            "benchline's temporary folder was deleted during the run, which may be why events "
            "were lost. Set TMPDIR to a place that is not cleaned.");
    if (sources->has_trims)
        exit->rss_lag_bytes = rss_lag_measure();
    stacks_finish(&sources->stacks);
    if (sources->released_bytes >= FAULT_COST_FROM_BYTES) {
        exit->fault_mib_ns = fault_cost_per_mib(sources->released_bytes, false);
        exit->huge_fault_mib_ns = fault_cost_per_mib(sources->released_bytes, true);
    }
    patterns_free(&sources->wanted);
    missing_free(&sources->missing);
    blocks_free(&sources->blocks);
    marks_free(&sources->marks);
    inbox_free(&sources->order.inbox);
}
