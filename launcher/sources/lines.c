/* The line splitter. */
#include "sources/lines.h"

#include <inttypes.h>
#include <limits.h>

#include "base/chunk.h"
#include "base/units.h"
#include "base/utf8.h"

#define TAIL_BYTES MIB
/* A record costs about 60 bytes whatever its text, so `yes` would otherwise fill the disk. */
#define LEAST_CHARGE 16

#define BAR_EVERY (250 * MILLISECOND)
#define OUTPUT_EVERY (500 * MILLISECOND)

/* Output is judged a block at a time, by the start of the block. */
#define BLOCK_BYTES ((size_t)(4 * KIB))
#define PROBE_BYTES ((size_t)KIB)

/* An entry in the tail. Its text follows: one line, or several whole ones with newlines between. */
struct held {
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

static void hold(struct lines *lines, struct held held, const char *text, int64_t count)
{
    if (!lines->lines_over)
        merge_note(lines->merge, "text_limit",
                   "The output passed the %s of text that a timeline keeps. From here on, only "
                   "lines that start a phase and the last %s are recorded.",
                   label_bytes(RUN_TEXT_MAX).s, label_bytes(TAIL_BYTES).s);
    lines->lines_over += count;
    lines->bytes_over += held.length - (count - 1);
    if (lines->tail_bytes[1] >= TAIL_BYTES) {
        struct buffer older = lines->tail[0];
        older.size = 0;
        lines->tail[0] = lines->tail[1];
        lines->tail[1] = older;
        lines->tail_bytes[0] = lines->tail_bytes[1];
        lines->tail_bytes[1] = 0;
    }
    buffer_append(&lines->tail[1], &held, sizeof held);
    buffer_append(&lines->tail[1], text, held.size);
    lines->tail_bytes[1] += charge(held.size);
}

static int64_t count_newlines(struct text text)
{
    int64_t count = 0;
    size_t at = 0;
    while (at + sizeof(chunk) <= text.size) {
        chunk counts = {0};
        size_t last = min_size(at + (SCHAR_MAX - 1) * sizeof(chunk), text.size - sizeof(chunk));
        for (; at <= last; at += sizeof(chunk))
            counts -= chunk_at(text.data + at) == '\n';
        count += chunk_sum(counts);
    }
    for (; at < text.size; at++)
        count += text.data[at] == '\n';
    return count;
}

/* Holds all the whole lines of a block in one piece, which only the end of the run will split.
 * Returns how many bytes they take up. */
static size_t hold_unsplit(struct lines *lines, int input, struct text block, int64_t t_ns)
{
    const char *last = memrchr(block.data, '\n', block.size);
    if (!last)
        return 0;
    block.size = (size_t)(last - block.data);
    int64_t count = count_newlines(block) + 1;
    struct held held = {t_ns, (int64_t)block.size, lines->splitters[input].stream,
                        (uint16_t)block.size, false};
    lines->count += count;
    hold(lines, held, block.data, count);
    return block.size + 1;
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
        hold(lines, (struct held){t_ns, length, event.line.stream, (uint16_t)text.size, partial},
             text.data, 1);
        return;
    }
    lines->recorded_ns = t_ns;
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

static void extend(struct splitter *splitter, struct text piece, int64_t t_ns)
{
    if (!splitter->length)
        splitter->started_ns = t_ns;
    /* One byte more than is kept shows whether the cut would split a character. */
    size_t room = LINE_TEXT_MAX + 1 - splitter->start.size;
    buffer_append(&splitter->start, piece.data, min_size(piece.size, room));
    splitter->length += (int64_t)piece.size;
}

/* A progress bar may go on for hours without a newline, so now and then a carriage return ends its
 * line. Returns the rest of the piece. */
static struct text break_bar(struct lines *lines, int input, struct text piece, int64_t t_ns)
{
    struct splitter *splitter = &lines->splitters[input];
    bool due = splitter->length && t_ns - splitter->started_ns >= BAR_EVERY;
    const char *last = due ? memrchr(piece.data, '\r', piece.size) : NULL;
    if (!last)
        return piece;
    size_t size = (size_t)(last - piece.data);
    extend(splitter, (struct text){piece.data, size}, t_ns);
    emit_started(lines, input, true, t_ns);
    return (struct text){last, piece.size - size};
}

static void split(struct lines *lines, int input, struct text bytes, int64_t t_ns)
{
    struct splitter *splitter = &lines->splitters[input];
    bool only_counted =
        lines->budget <= 0 && input != LINES_RESCUED && !patterns_any(lines->phases);
    for (const char *at = bytes.data, *end = at + bytes.size; at < end;) {
        if (only_counted && !splitter->length)
            at += hold_unsplit(lines, input, (struct text){at, (size_t)(end - at)}, t_ns);
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        struct text piece = {at, (size_t)((newline ? newline : end) - at)};
        at += piece.size + (newline != NULL);
        if (newline && !splitter->length) {
            emit(lines, input, piece, (int64_t)piece.size, false, t_ns);
            continue;
        }
        extend(splitter, newline ? piece : break_bar(lines, input, piece, t_ns), t_ns);
        if (newline)
            emit_started(lines, input, false, t_ns);
    }
}

/* Those that text has no use for: bell to carriage return, and escape, are left out. */
static chunk controls_in(chunk c)
{
    return ((c & -0x20) == 0) & ((c < '\a') | (c > '\r')) & (c != 0x1b);
}

static int64_t count_controls(struct text probe)
{
    chunk counts = {0};
    size_t at = 0;
    for (; at + sizeof(chunk) <= probe.size; at += sizeof(chunk))
        counts -= controls_in(chunk_at(probe.data + at));
    char rest[sizeof(chunk)];
    memset(rest, ' ', sizeof rest);
    memcpy(rest, probe.data + at, probe.size - at);
    return chunk_sum(counts - controls_in(chunk_at(rest)));
}

static bool looks_binary(struct text block)
{
    /* Random bytes have twice that share. */
    return block.size >= PROBE_BYTES &&
           count_controls((struct text){block.data, PROBE_BYTES}) > (int64_t)PROBE_BYTES / 20;
}

static bool looks_like_text(struct text block)
{
    struct text probe = utf8_cut(block, PROBE_BYTES);
    return memchr(probe.data, '\n', probe.size) && !count_controls(probe) && utf8_valid(probe);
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
    if (bytes.size && input != LINES_RESCUED && t_ns - lines->recorded_ns >= OUTPUT_EVERY) {
        lines->recorded_ns = t_ns;
        struct event event = {.type = EVENT_OUTPUT, .t_ns = t_ns, .output = {splitter->stream}};
        merge_emit(lines->merge, &event);
    }
}

static void emit_held(struct lines *lines, const struct held *held, struct text line, int64_t t_ns)
{
    bool cut = held->length > held->size;
    struct event event;
    event_init(&event, EVENT_LINE, t_ns);
    event.line.stream = held->stream;
    event.line.text = line;
    event.line.bytes = cut ? held->length : ABSENT;
    event.line.partial = held->partial;
    event.line.written_ns = held->t_ns;
    merge_emit(lines->merge, &event);
    lines->lines_over--;
    lines->bytes_over -= cut ? held->length : (int64_t)line.size;
}

/* Takes the first line off a text of one or more. The text is left out once all are taken. */
static struct text take_line(struct text *text)
{
    const char *newline = memchr(text->data, '\n', text->size);
    struct text line = {text->data, newline ? (size_t)(newline - text->data) : text->size};
    *text = newline ? (struct text){newline + 1, text->size - line.size - 1} : (struct text){0};
    return line;
}

/* Goes through the tail, and emits its lines once more than `skipped` has been charged for them.
 * Returns the charge for all. */
static int64_t emit_tail(struct lines *lines, int64_t skipped, int64_t t_ns)
{
    int64_t charged = 0;
    for (int half = 0; half < 2; half++) {
        const struct buffer *tail = &lines->tail[half];
        struct held held;
        for (size_t at = 0; at < tail->size; at += sizeof held + held.size) {
            memcpy(&held, tail->data + at, sizeof held);
            for (struct text rest = {tail->data + at + sizeof held, held.size}; rest.data;) {
                struct text line = take_line(&rest);
                charged += charge(line.size);
                if (charged > skipped)
                    emit_held(lines, &held, line, t_ns);
            }
        }
    }
    return charged;
}

void lines_finish(struct lines *lines, int64_t t_ns)
{
    for (int input = 0; input < LINES_INPUTS; input++) {
        lines_flush(lines, input, t_ns);
        buffer_free(&lines->splitters[input].start);
    }
    bool passed_limit = lines->lines_over;
    emit_tail(lines, emit_tail(lines, INT64_MAX, t_ns) - TAIL_BYTES, t_ns);
    buffer_free(&lines->tail[0]);
    buffer_free(&lines->tail[1]);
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
