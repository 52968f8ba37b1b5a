/* One round of reading, ordering and emitting.
 *
 * 1. Read the output, and pass it on. Its bytes stay in the relay, not yet split into lines.
 * 2. Empty the event pipe. A sender writes a record before its later output, so this batch has
 *    every record that precedes any byte read so far.
 * 3. For each record, emit the lines up to its position, reading on if that lies further, and then
 *    the record. Those lines get the record's time, so that times agree with the order.
 * 4. Emit the rest of what was read, stamped with the time of step 1.
 *
 * A pty has no positions. There the sender waits while the launcher reads the pty dry, and goes on
 * when its ticket is acknowledged. */
#include "sources/order.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/hooks.h"
#include "inspect/job/fault_cost.h"
#include "inspect/job/rss_lag.h"
#include "sources/wire/namespaces.h"
#include "sources/wire/reports.h"

#define SKIM_AFTER_BYTES MIB
/* Nothing slows the writer of a file, so it may be far ahead. A round reads only this much to get
 * to its records, so that signals and samples are not kept waiting. */
#define ROUND_READS_BYTES (16 * MIB)
#define FAULT_COST_FROM_BYTES MIB
#define READER "The reader of the output"

void order_init(struct order *order, struct watch *watch, struct relay *relay,
                struct workspace *workspace, struct line_rules rules)
{
    *order = (struct order){
        .emitter = watch->emitter, .relay = relay, .workspace = workspace, .watch = watch};
    watch->tree.page = workspace->page;
    lines_want(&order->wanted, rules);
    lines_init(&order->lines, order->emitter, &order->wanted, relay->merged);
    order->lines.to_file = relay->streams[0].writer.is_regular;
}

static void record_lines(struct order *order, int index, int64_t position, int64_t t_ns)
{
    struct relay_stream *stream = &order->relay->streams[index];
    if (min64(position, stream->read) <= stream->taken)
        return;
    struct text bytes = relay_take(stream, position);
    samples_before_text(&order->watch->samples, t_ns);
    counters_before_text(&order->counters, order->emitter, order->workspace->page, t_ns);
    lines_feed(&order->lines, index, bytes, t_ns);
    stream->writer.whole_lines =
        !order->lines.splitters[index].binary_run && order->lines.budget > 0;
}

void order_note_stall(struct order *order, const char *who)
{
    if (!order->stall_noted)
        emit_note(order->emitter, NOTE_OUTPUT_STALLED,
                  "%s fell behind. While it did, calls were recorded before lines that they "
                  "followed, and lines were stamped late.",
                  who);
    order->stall_noted = true;
}

/* Of a long run of binary output, only the end of each burst is looked at, for a return to text. */
static size_t read_stream(struct order *order, int index, int64_t limit)
{
    struct relay_stream *stream = &order->relay->streams[index];
    if (order->lines.splitters[index].binary_run >= SKIM_AFTER_BYTES && limit > MIB) {
        size_t skimmed = relay_skim(stream);
        order->lines.binary_bytes += (int64_t)skimmed;
        limit = skimmed ? RELAY_SKIM_LEAVES : limit;
    }
    size_t size = relay_read(stream, (size_t)limit);
    order->read_this_round += (int64_t)size;
    return size;
}

/* Records the lines that were written before this record. */
static void catch_up(struct order *order, int index, const struct wire_record *record, int64_t t_ns)
{
    struct relay_stream *stream = &order->relay->streams[index];
    int64_t position = relay_locate(stream, record->position[index]);
    /* After an entry, the sender goes no further than the call's record, where it waits. */
    bool held_still = record->flags & WIRE_WAITING || record->kind == WIRE_ENTER;
    if (stream->shared->channel == CHANNEL_PTY && held_still) {
        if (relay_has_room(stream))
            relay_read_dry(stream);
        else
            order_note_stall(order, READER);
        position = stream->read;
    } else if (stream->shared->channel == CHANNEL_PTY) {
        position = 0;
    }
    /* Reads exactly as far as needed: what lies beyond may follow a record not yet received. */
    while (position != INT64_MAX && stream->read < position && stream_is_open(stream)) {
        bool far_behind = stream->file.fd >= 0 && order->read_this_round > ROUND_READS_BYTES;
        if (far_behind || !relay_has_room(stream)) {
            order_note_stall(order, far_behind ? ORDER_FILE_READER : READER);
            break;
        }
        record_lines(order, index, position, t_ns);
        if (!read_stream(order, index, position - stream->read))
            break;
    }
    record_lines(order, index, position, t_ns);
}

/* A sender whose stdout leads elsewhere has no position. Its record goes after all that has been
 * read, or as far as the next record that has one. */
static void fill_positions(struct message *messages, size_t count)
{
    int64_t next[WIRE_STREAMS] = {INT64_MAX, INT64_MAX};
    for (size_t i = count; i-- > 0;) {
        for (int index = 0; index < WIRE_STREAMS; index++) {
            int64_t *position = &messages[i].record.position[index];
            next[index] = *position = *position < 0 ? next[index] : *position;
        }
    }
}

static void emit_call(struct order *order, const struct message *message, int64_t t_ns)
{
    const struct wire_record *record = &message->record;
    int64_t stack =
        record->kind == WIRE_CALL && record->caller.pc
            ? stacks_emit(&order->stacks, order->emitter, order->workspace->page, message)
            : ABSENT;
    struct call_kind kind = calls_kind(record, order->counters.functions);
    calls_emit(order->emitter, record, kind, stack, t_ns);
    order->has_trims |= kind.bytes == BYTES_RELEASED;
    if (kind.bytes == BYTES_RELEASED && record->rss_after >= 0 &&
        record->rss_before > record->rss_after)
        order->released_bytes =
            sum64(order->released_bytes, record->rss_before - record->rss_after);
}

static void dispatch(struct order *order, const struct message *message, int64_t t_ns)
{
    const struct wire_record *record = &message->record;
    switch ((enum wire_kind)record->kind) {
    case WIRE_ENTER:
    case WIRE_CALL:
        lifecycle_heard_from(&order->watch->lifecycle, record->pid, t_ns);
        emit_call(order, message, t_ns);
        break;
    case WIRE_MARK:
        samples_before_text(&order->watch->samples, t_ns);
        marks_emit(&order->marks, order->emitter, message, t_ns);
        break;
    case WIRE_COUNTS:
        counters_hear(&order->counters, order->emitter, message, t_ns);
        break;
    case WIRE_RESCUED:
        lines_feed(&order->lines, LINES_RESCUED, message->text, t_ns);
        if (!message->text.size)
            lines_flush(&order->lines, LINES_RESCUED, t_ns);
        break;
    case WIRE_BLIND_SPOT:
        emit_note(order->emitter, NOTE_BLIND_SPOT,
                  "Calls of %.*s in process %d could not be timed and are missing from the counts.",
                  TEXT_ARGS(message->text), record->pid);
        break;

    case WIRE_ALLOCATOR:
    case WIRE_HEAP:
    case WIRE_RANGE:
    case WIRE_GRAPHS:
    case WIRE_UNAWAITED:
        reports_emit(order->emitter, message, t_ns);
        break;
    case WIRE_OWN_OUTPUT:
        missing_hear_own_output(&order->missing, message, t_ns);
        break;
    case WIRE_UNPATCHED:
        plans_hear_failure(&order->plans, message);
        break;
    case WIRE_ASK_PLAN:
    case WIRE_SYNC:
    case WIRE_WHO:
    case WIRE_NO_FOLDER:
        break;
    case WIRE_LOADED:
    case WIRE_EXEC:
    case WIRE_EXEC_FAILED:
    case WIRE_SPAWN:
        missing_hear(&order->missing, order->watch, message, t_ns);
        lifecycle_hear(&order->watch->lifecycle, message, t_ns);
    }
}

static void acknowledge(struct wire_page *page, uint32_t ticket)
{
    _Atomic uint32_t *ack = &page->acks[ticket % WIRE_ACKS];
    if ((int32_t)(ticket - *ack) > 0)
        *ack = ticket;
    syscall(SYS_futex, ack, FUTEX_WAKE, INT_MAX);
}

static void note_losses(struct order *order)
{
    uint64_t dropped = order->workspace->page->dropped;
    if (dropped && !order->dropped_noted)
        emit_note(order->emitter, NOTE_EVENTS_DROPPED,
                  "Events were lost before this point; the exit record has their number.");
    order->dropped_noted = dropped;
    pid_t confined = order->workspace->page->confined_pid;
    if (confined && !order->watch->lifecycle.any_confined)
        emit_note(order->emitter, NOTE_SECCOMP,
                  "Process %d installed a seccomp filter that forbids benchline's system calls. "
                  "From then on, calls and marks could not be seen in it or in what it started; "
                  "lines and memory could.",
                  confined);
    order->watch->lifecycle.any_confined = confined;
    if (order->inbox.garbage_bytes && !order->garbage_noted)
        emit_note(order->emitter, NOTE_BAD_EVENTS,
                  "A process wrote something to the event pipe that is no record; it was skipped.");
    order->garbage_noted = order->inbox.garbage_bytes;
}

/* What a survivor does after the command has ended is no part of the run. */
static bool is_after_end(const struct order *order, const struct wire_record *record)
{
    bool is_figure = record->kind == WIRE_ENTER || record->kind == WIRE_CALL ||
                     record->kind == WIRE_MARK || record->kind == WIRE_COUNTS ||
                     record->kind == WIRE_HEAP || record->kind == WIRE_RANGE;
    return is_figure && record->end_ns - order->emitter->origin_ns > order->emitter->end_t_ns;
}

/* Does what must be done while the sender waits. Returns whether the record is to be emitted. */
static bool prepare(struct order *order, struct message *message, int64_t t_ns, int64_t now)
{
    struct wire_record *record = &message->record;
    if (record->kind == WIRE_WHO) {
        namespaces_answer(order->workspace, record);
        return false;
    }
    if (record->kind == WIRE_NO_FOLDER)
        workspace_restore(order->workspace);
    if (is_after_end(order, record))
        return false;
    for (int index = 0; index < WIRE_STREAMS; index++)
        catch_up(order, index, record, t_ns);
    if (record->kind == WIRE_CALL)
        stacks_prepare(&order->stacks, record, now);
    if (record->kind == WIRE_ASK_PLAN)
        plans_answer(&order->plans, message);
    return !(record->flags & WIRE_INNER_CHILD) ||
           namespaces_find_child(&order->watch->tree, record);
}

void order_pump(struct order *order, enum order_depth depth)
{
    struct relay_stream *streams = order->relay->streams;
    order->read_this_round = 0;
    for (int i = 0; i < WIRE_STREAMS; i++) {
        if (depth == ORDER_DRY)
            relay_read_dry(&streams[i]);
        else if (depth == ORDER_READY && relay_wants_input(order->relay, &streams[i]))
            read_stream(order, i, INT64_MAX);
    }
    int64_t arrived = emitter_now(order->emitter);
    inbox_receive(&order->inbox, order->workspace->pipe_fd);
    int64_t now = order->emitter->clock();
    int64_t received = emitter_time(order->emitter, now);

    struct message *messages = BUFFER_ITEMS(&order->inbox.messages, struct message);
    size_t count = BUFFER_COUNT(&order->inbox.messages, struct message);
    fill_positions(messages, count);
    for (size_t i = 0; i < count; i++) {
        const struct wire_record *record = &messages[i].record;
        int64_t t_ns = min64(emitter_time(order->emitter, record->end_ns), received);
        bool counts = prepare(order, &messages[i], t_ns, now);
        if (record->flags & WIRE_WAITING)
            acknowledge(order->workspace->page, record->ticket);
        if (counts)
            dispatch(order, &messages[i], t_ns);
    }
    order->records += (int64_t)count;
    for (int i = 0; i < WIRE_STREAMS; i++) {
        record_lines(order, i, INT64_MAX, arrived);
        if (!stream_is_open(&streams[i]))
            lines_flush(&order->lines, i, arrived);
    }
    note_losses(order);
}

void order_tick(struct order *order, int64_t now, bool pipe_empty)
{
    struct watch *watch = order->watch;
    if (!pipe_empty) /* a waiting record would otherwise get the sample's later time */
        order_pump(order, ORDER_RECORDS);
    counters_tick(&order->counters, order->emitter, order->workspace->page);
    tree_adopt_forks(&watch->tree, &order->workspace->page->forks);
    watch_tick(watch, now);
    if (lifecycle_unsettled(&watch->lifecycle)) {
        order_pump(order, ORDER_RECORDS);
        lifecycle_settle(&watch->lifecycle, now, false);
    }
}

void order_stop(struct order *order)
{
    emitter_stop_clock(order->emitter);
    if (order->workspace->page->counters_used) /* earlier records keep their times */
        order_pump(order, ORDER_DRY);
    counters_finish(&order->counters, order->emitter, order->workspace->page);
}

void order_finish(struct order *order, struct exit_event *exit)
{
    lines_finish(&order->lines, emitter_now(order->emitter));
    watch_finish(order->watch, exit);
    /* The last sample may be too old for this, but it has the processes that nobody waited for. */
    int64_t writes = order->lines.count || order->watch->samples.written_count
                         ? proc_reaped_write_calls()
                         : ABSENT;
    exit->write_calls = writes > 0 ? max64(writes, exit->write_calls) : ABSENT;
    exit->dropped = (int64_t)order->workspace->page->dropped;
    plans_finish(&order->plans);
    if (exit->dropped && workspace_was_missing(order->workspace, 0))
        emit_note(
            order->emitter, NOTE_FOLDER_REMOVED,
            "benchline's temporary folder was deleted during the run, which may be why events "
            "were lost. Set TMPDIR to a place that is not cleaned.");
    if (order->has_trims)
        exit->rss_lag_bytes = rss_lag_measure();
    stacks_finish(&order->stacks, order->emitter);
    if (order->released_bytes >= FAULT_COST_FROM_BYTES) {
        exit->fault_mib_ns = fault_cost_per_mib(order->released_bytes, false);
        exit->huge_fault_mib_ns = fault_cost_per_mib(order->released_bytes, true);
    }
    patterns_free(&order->wanted);
    missing_free(&order->missing);
    marks_free(&order->marks);
    inbox_free(&order->inbox);
}
