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

#define SKIM_AFTER_BYTES MIB
/* Nothing slows the writer of a file, so it may be far ahead. A round reads only this much to get
 * to its records, so that signals and samples are not kept waiting. */
#define ROUND_READS_BYTES (16 * MIB)
#define READER "The reader of the output"

static void record_lines(struct order *order, int index, int64_t position, int64_t t_ns)
{
    struct relay_stream *stream = &order->relay->streams[index];
    if (min64(position, stream->read) <= stream->taken)
        return;
    struct text bytes = relay_take(stream, position);
    order->before_lines(order->context, t_ns);
    lines_feed(order->lines, index, bytes, t_ns);
    stream->writer.whole_lines =
        !order->lines->splitters[index].binary_run && order->lines->budget > 0;
}

void order_note_stall(struct order *order, const char *who)
{
    if (!order->stall_noted)
        emit_note(order->lines->emitter, NOTE_OUTPUT_STALLED,
                  "%s fell behind. While it did, calls were recorded before lines that they "
                  "followed, and lines were stamped late.",
                  who);
    order->stall_noted = true;
}

/* Of a long run of binary output, only the end of each burst is looked at, for a return to text. */
static size_t read_stream(struct order *order, int index, int64_t limit)
{
    struct relay_stream *stream = &order->relay->streams[index];
    if (order->lines->splitters[index].binary_run >= SKIM_AFTER_BYTES && limit > MIB) {
        size_t skimmed = relay_skim(stream);
        order->lines->binary_bytes += (int64_t)skimmed;
        limit = skimmed ? RELAY_SKIM_LEAVES : limit;
    }
    size_t size = relay_read(stream, (size_t)limit);
    order->read_this_round += (int64_t)size;
    return size;
}

static void catch_up(struct order *order, int index, const struct wire_record *record, int64_t t_ns)
{
    struct relay_stream *stream = &order->relay->streams[index];
    int64_t position = relay_locate(stream, record->position[index]);
    /* After an entry, the sender goes no further than the call's record, where it waits. */
    bool sender_waits = record->flags & WIRE_WAITING || record->kind == WIRE_ENTER;
    if (stream->shared->channel == CHANNEL_PTY && sender_waits) {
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

struct message_list order_begin_round(struct order *order, enum order_depth depth)
{
    struct relay_stream *streams = order->relay->streams;
    order->read_this_round = 0;
    for (int i = 0; i < WIRE_STREAMS; i++) {
        if (depth == ORDER_DRY)
            relay_read_dry(&streams[i]);
        else if (depth == ORDER_READY && relay_wants_input(order->relay, &streams[i]))
            read_stream(order, i, INT64_MAX);
    }
    order->read_t_ns = emitter_now(order->lines->emitter);
    inbox_receive(&order->inbox, order->workspace->pipe_fd);
    struct message_list batch = {BUFFER_ITEMS(&order->inbox.messages, struct message),
                                 BUFFER_COUNT(&order->inbox.messages, struct message)};
    fill_positions(batch.items, batch.count);
    order->records += (int64_t)batch.count;
    return batch;
}

void order_emit_lines_before(struct order *order, const struct wire_record *record, int64_t t_ns)
{
    for (int index = 0; index < WIRE_STREAMS; index++)
        catch_up(order, index, record, t_ns);
}

void order_end_round(struct order *order)
{
    for (int i = 0; i < WIRE_STREAMS; i++) {
        record_lines(order, i, INT64_MAX, order->read_t_ns);
        if (!stream_is_open(&order->relay->streams[i]))
            lines_flush(order->lines, i, order->read_t_ns);
    }
}
