/* The line splitter. */
#include "sources/lines.h"

#include <inttypes.h>

#include "base/units.h"
#include "base/utf8.h"

#define TAIL_BYTES MIB
/* A record costs about 60 bytes whatever its text, so `yes` would otherwise fill the disk. */
#define LEAST_CHARGE 16

/* Output is judged a block at a time, by the start of the block. */
#define BLOCK_BYTES ((size_t)(4 * KIB))
#define PROBE_BYTES ((size_t)KIB)

/* A line in the tail; its text follows. */
struct held_line {
    int64_t t_ns;
    int64_t length;
    int32_t stream;
    uint16_t size;
    uint16_t partial;
};

void lines_init(struct lines *lines, struct merge *merge, struct patterns *phases, bool merged)
{
    *lines = (struct lines){.merge = merge, .phases = phases, .budget = RUN_TEXT_MAX};
    lines->splitters[0].stream = merged ? STREAM_BOTH : STREAM_STDOUT;
    lines->splitters[1].stream = STREAM_STDERR;
    lines->splitters[LINES_RESCUED].stream = STREAM_STDOUT;
}

static int64_t charge(size_t size)
{
    return max64((int64_t)size + 1, LEAST_CHARGE);
}

static void hold(struct lines *lines, const struct event *event, int64_t length)
{
    if (!lines->lines_over++)
        merge_note(lines->merge, "text_limit",
                   "The output passed the %s of text that a timeline keeps. From here on, only "
                   "lines that start a phase and the last %s are recorded.",
                   label_bytes(RUN_TEXT_MAX).s, label_bytes(TAIL_BYTES).s);
    lines->bytes_over += length;
    if (lines->tail_bytes[1] >= TAIL_BYTES) {
        struct buffer older = lines->tail[0];
        older.size = 0;
        lines->tail[0] = lines->tail[1];
        lines->tail[1] = older;
        lines->tail_bytes[0] = lines->tail_bytes[1];
        lines->tail_bytes[1] = 0;
    }
    const struct line_event *line = &event->line;
    struct held_line held = {event->t_ns, length, line->stream, (uint16_t)line->text.size,
                             line->partial};
    buffer_append(&lines->tail[1], &held, sizeof held);
    buffer_put(&lines->tail[1], line->text);
    lines->tail_bytes[1] += charge(line->text.size);
}

static void emit(struct lines *lines, int input, struct text text, int64_t length, bool partial,
                 int64_t t_ns)
{
    if (text.size > LINE_TEXT_MAX)
        text = utf8_cut(text, LINE_TEXT_MAX);
    struct event event;
    event.type = EVENT_LINE;
    event.t_ns = t_ns;
    event.line = (struct line_event){.stream = lines->splitters[input].stream,
                                     .text = text,
                                     .bytes = length > (int64_t)text.size ? length : ABSENT,
                                     .partial = partial,
                                     .rescued = input == LINES_RESCUED,
                                     .written_ns = ABSENT};
    lines->count++;
    if (lines->budget > 0)
        lines->budget -= charge(text.size);
    else if (input != LINES_RESCUED && !patterns_match(lines->phases, text).data) {
        hold(lines, &event, length);
        return;
    }
    merge_emit(lines->merge, &event);
}

static void emit_started(struct lines *lines, int input, bool partial, int64_t t_ns)
{
    struct splitter *splitter = &lines->splitters[input];
    emit(lines, input, buffer_text(&splitter->start), splitter->length, partial, t_ns);
    splitter->start.size = 0;
    splitter->length = 0;
}

void lines_flush(struct lines *lines, int input, int64_t t_ns)
{
    if (lines->splitters[input].length)
        emit_started(lines, input, true, t_ns);
}

static void split(struct lines *lines, int input, struct text bytes, int64_t t_ns)
{
    struct splitter *splitter = &lines->splitters[input];
    for (const char *at = bytes.data, *end = at + bytes.size; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        struct text piece = {at, (size_t)((newline ? newline : end) - at)};
        at += piece.size + (newline != NULL);
        if (newline && !splitter->length) {
            emit(lines, input, piece, (int64_t)piece.size, false, t_ns);
            continue;
        }
        /* One byte more than is kept shows whether the cut would split a character. */
        size_t room = LINE_TEXT_MAX + 1 - splitter->start.size;
        buffer_append(&splitter->start, piece.data, min_size(piece.size, room));
        splitter->length += (int64_t)piece.size;
        if (newline)
            emit_started(lines, input, false, t_ns);
    }
}

/* Text has no use for these; bell to carriage return, and escape, are left out. */
static inline bool is_control(unsigned char c)
{
    return c < 0x20 && (unsigned char)(c - '\a') > '\r' - '\a' && c != 0x1b;
}

static bool looks_binary(struct text block)
{
    if (block.size < PROBE_BYTES)
        return false;
    uint16_t controls = 0;
    for (size_t i = 0; i < PROBE_BYTES; i++)
        controls = (uint16_t)(controls + is_control((unsigned char)block.data[i]));
    return controls > PROBE_BYTES / 20; /* random bytes have twice that */
}

static bool looks_like_text(struct text block)
{
    struct text probe = utf8_cut(block, PROBE_BYTES);
    for (size_t i = 0; i < probe.size; i++)
        if (is_control((unsigned char)probe.data[i]))
            return false;
    return memchr(probe.data, '\n', probe.size) && utf8_valid(probe);
}

void lines_feed(struct lines *lines, int input, struct text bytes, int64_t t_ns)
{
    struct splitter *splitter = &lines->splitters[input];
    for (size_t at = 0; at < bytes.size; at += BLOCK_BYTES) {
        struct text block = {bytes.data + at, min_size(bytes.size - at, BLOCK_BYTES)};
        bool binary = splitter->binary_run ? !looks_like_text(block) : looks_binary(block);
        splitter->binary_run = binary ? splitter->binary_run + (int64_t)block.size : 0;
        if (!binary) {
            split(lines, input, block, t_ns);
            continue;
        }
        lines_flush(lines, input, t_ns);
        if (!lines->binary_bytes)
            merge_note(lines->merge, "binary_output",
                       "Binary output is passed on but not recorded.");
        lines->binary_bytes += (int64_t)block.size;
    }
}

static void emit_tail(struct lines *lines, int64_t t_ns)
{
    int64_t left = lines->tail_bytes[0] + lines->tail_bytes[1];
    for (int half = 0; half < 2; half++) {
        const struct buffer *tail = &lines->tail[half];
        struct held_line held;
        for (size_t at = 0; at < tail->size; at += sizeof held + held.size) {
            memcpy(&held, tail->data + at, sizeof held);
            left -= charge(held.size);
            if (left >= TAIL_BYTES)
                continue;
            struct event event;
            event_init(&event, EVENT_LINE, t_ns);
            event.line.stream = held.stream;
            event.line.text = (struct text){tail->data + at + sizeof held, held.size};
            event.line.bytes = held.length > held.size ? held.length : ABSENT;
            event.line.partial = held.partial;
            event.line.written_ns = held.t_ns;
            merge_emit(lines->merge, &event);
            lines->lines_over--;
            lines->bytes_over -= held.length;
        }
        buffer_free(&lines->tail[half]);
    }
}

void lines_finish(struct lines *lines, int64_t t_ns)
{
    for (int input = 0; input < LINES_INPUTS; input++) {
        lines_flush(lines, input, t_ns);
        buffer_free(&lines->splitters[input].start);
    }
    bool passed_limit = lines->lines_over;
    emit_tail(lines, t_ns);
    if (passed_limit)
        merge_note(lines->merge, "text_limit",
                   "%" PRId64 " lines (%s) past the limit of %s of text were passed on but not "
                   "recorded, and metrics leave them out. Lines that start a phase and the last "
                   "%s were kept.",
                   lines->lines_over, label_bytes(lines->bytes_over).s, label_bytes(RUN_TEXT_MAX).s,
                   label_bytes(TAIL_BYTES).s);
    if (lines->binary_bytes)
        merge_note(lines->merge, "binary_output",
                   "%s of binary output (%" PRId64 " bytes) was passed on but not recorded.",
                   label_bytes(lines->binary_bytes).s, lines->binary_bytes);
}
