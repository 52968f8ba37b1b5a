/* The line splitter. */
#include "sources/output/lines.h"

#include <inttypes.h>

#include "base/units.h"
#include "base/utf8.h"

#define BAR_EVERY (250 * MILLISECOND)
#define OUTPUT_EVERY (500 * MILLISECOND)
#define GAP_FROM (100 * MILLISECOND)
#define AT_ONCE_WITHIN (20 * MILLISECOND)
#define LATER_BYTES_MAX ((size_t)(4 * MIB))

/* Output is judged to be binary or text in blocks, each by its start. */
#define BINARY_BLOCK_BYTES ((size_t)(4 * KIB))
#define PROBE_BYTES ((size_t)KIB)
/* 5% of the probe. Text has next to none, and random or compressed bytes have about 10%. */
#define CONTROLS_MAX (KIB / 20)

void lines_want(struct patterns *patterns, struct line_rules rules)
{
    char problem[128]; /* none: the options have been checked */
    for (size_t i = 0; i < rules.phase.count; i++)
        patterns_add(patterns, rules.phase.items[i], problem, sizeof problem);
    for (size_t i = 0; i < rules.phase_end.count; i++)
        patterns_add(patterns, rules.phase_end.items[i], problem, sizeof problem);
    for (size_t i = 0; i < rules.metric.count; i++)
        patterns_add(patterns, text_of(strchr(rules.metric.items[i].data, '=') + 1), problem,
                     sizeof problem);
}

void lines_init(struct lines *lines, struct emitter *emitter, struct patterns *phases, bool merged)
{
    *lines = (struct lines){.emitter = emitter, .phases = phases, .budget = RUN_TEXT_MAX};
    lines->splitters[0].stream = merged ? STREAM_BOTH : STREAM_STDOUT;
    lines->splitters[1].stream = STREAM_STDERR;
    lines->splitters[LINES_RESCUED] = (struct splitter){.stream = STREAM_STDOUT, .rescued = true};
    lines->silence.last_output_ns = ABSENT;
}

static void note_limit(struct lines *lines)
{
    if (!lines->tail.lines)
        emit_note(lines->emitter, NOTE_TEXT_LIMIT,
                  "The output passed the %s of text that a timeline keeps. From here on, only "
                  "lines that start a phase and the last %s are recorded.",
                  label_bytes(RUN_TEXT_MAX).s, label_bytes(TAIL_BYTES).s);
}

/* Gives the tail all the whole lines of a block in one piece, which only the end of the run will
 * split. Returns how many bytes they take up. */
static size_t add_unsplit(struct lines *lines, struct splitter *splitter, struct text block,
                          int64_t t_ns)
{
    const char *last = memrchr(block.data, '\n', block.size);
    if (!last)
        return 0;
    block.size = (size_t)(last - block.data);
    note_limit(lines);
    lines->count += tail_add_unsplit(&lines->tail, splitter->stream, splitter->source, block, t_ns);
    return block.size + 1;
}

/* Later gaps count only if they end in several lines at once: a program that has printed before and
 * then prints one line more most likely flushes by itself. */
static void rank_latest_gap(struct silence *silence)
{
    struct gap gap = silence->latest;
    if (gap.length_ns >= silence->longest.length_ns && (gap.is_first || gap.lines > 1))
        silence->longest = gap;
    if (gap.length_ns >= silence->before_phase.length_ns && gap.has_phase && gap.lines > 1)
        silence->before_phase = gap;
}

static void count_line_after_gap(struct lines *lines, struct text text, int64_t t_ns)
{
    struct gap *gap = &lines->silence.latest;
    if (!gap->length_ns || t_ns - gap->ended_ns > AT_ONCE_WITHIN)
        return;
    gap->lines++;
    gap->has_phase = gap->has_phase || patterns_match(lines->phases, text).data;
    rank_latest_gap(&lines->silence);
}

static void emit(struct lines *lines, struct splitter *splitter, struct text text, int64_t length,
                 bool partial, int64_t t_ns)
{
    if (text.size > LINE_TEXT_MAX)
        text = utf8_cut(text, LINE_TEXT_MAX);
    struct event event;
    event.type = EVENT_LINE;
    event.t_ns = t_ns;
    event.line = (struct line_event){.stream = splitter->stream,
                                     .text = text,
                                     .bytes = length > (int64_t)text.size ? length : ABSENT,
                                     .partial = partial,
                                     .rescued = splitter->rescued,
                                     .written_ns = ABSENT,
                                     .source = splitter->source};
    lines->count++;
    if (splitter == &lines->splitters[0])
        count_line_after_gap(lines, text, t_ns);
    if (lines->budget > 0)
        lines->budget -= line_charge(text.size);
    else if (!splitter->rescued && !patterns_match(lines->phases, text).data) {
        note_limit(lines);
        tail_add_line(&lines->tail, &event.line, t_ns);
        return;
    }
    lines->recorded_ns = t_ns;
    emit_event(lines->emitter, &event);
}

static void emit_started(struct lines *lines, struct splitter *splitter, bool partial, int64_t t_ns)
{
    emit(lines, splitter, buffer_text(&splitter->start), splitter->length, partial, t_ns);
    splitter->start.size = 0;
    splitter->length = 0;
}

void splitter_flush(struct lines *lines, struct splitter *splitter, int64_t t_ns)
{
    if (splitter->length)
        emit_started(lines, splitter, true, t_ns);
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
static struct text break_bar(struct lines *lines, struct splitter *splitter, struct text piece,
                             int64_t t_ns)
{
    bool due = splitter->length && t_ns - splitter->started_ns >= BAR_EVERY;
    const char *last = due ? memrchr(piece.data, '\r', piece.size) : NULL;
    if (!last)
        return piece;
    size_t size = (size_t)(last - piece.data);
    extend(splitter, (struct text){piece.data, size}, t_ns);
    emit_started(lines, splitter, true, t_ns);
    return (struct text){last, piece.size - size};
}

static void split(struct lines *lines, struct splitter *splitter, struct text bytes, int64_t t_ns)
{
    bool only_counted = lines->budget <= 0 && !splitter->rescued && !patterns_any(lines->phases);
    for (const char *at = bytes.data, *end = at + bytes.size; at < end;) {
        if (only_counted && !splitter->length)
            at += add_unsplit(lines, splitter, (struct text){at, (size_t)(end - at)}, t_ns);
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        struct text piece = {at, (size_t)((newline ? newline : end) - at)};
        at += piece.size + (newline != NULL);
        if (newline && !splitter->length) {
            emit(lines, splitter, piece, (int64_t)piece.size, false, t_ns);
            continue;
        }
        extend(splitter, newline ? piece : break_bar(lines, splitter, piece, t_ns), t_ns);
        if (newline)
            emit_started(lines, splitter, false, t_ns);
    }
}

/* Control characters, except those found in text: bell to carriage return, and escape. */
static int64_t count_controls(struct text probe)
{
    return text_count(probe, 0, 0x1f) - text_count(probe, '\a', '\r') -
           text_count(probe, 0x1b, 0x1b);
}

/* A doubtful block is taken for the same kind as the one before it. */
static bool is_binary(struct text block, bool after_binary)
{
    if (!after_binary)
        return block.size >= PROBE_BYTES &&
               count_controls((struct text){block.data, PROBE_BYTES}) > CONTROLS_MAX;
    struct text probe = utf8_cut(block, PROBE_BYTES);
    return !memchr(probe.data, '\n', probe.size) || count_controls(probe) || !utf8_valid(probe);
}

void splitter_feed(struct lines *lines, struct splitter *splitter, struct text bytes, int64_t t_ns)
{
    for (size_t at = 0; at < bytes.size; at += BINARY_BLOCK_BYTES) {
        struct text block = {bytes.data + at, min_size(bytes.size - at, BINARY_BLOCK_BYTES)};
        bool binary = is_binary(block, splitter->binary_run);
        splitter->binary_run = binary ? splitter->binary_run + (int64_t)block.size : 0;
        if (!binary) {
            split(lines, splitter, block, t_ns);
            continue;
        }
        splitter_flush(lines, splitter, t_ns);
        if (!lines->binary_bytes)
            emit_note(lines->emitter, NOTE_BINARY_OUTPUT,
                      "Binary output is passed on but not recorded.");
        lines->binary_bytes += (int64_t)block.size;
    }
    if (bytes.size && !splitter->rescued && t_ns - lines->recorded_ns >= OUTPUT_EVERY) {
        lines->recorded_ns = t_ns;
        struct event event = {.type = EVENT_OUTPUT, .t_ns = t_ns, .output = {splitter->stream}};
        emit_event(lines->emitter, &event);
    }
}

static void measure_silence(struct silence *silence, struct text bytes, int64_t t_ns)
{
    int64_t length = t_ns - or_zero(silence->last_output_ns);
    if (length >= GAP_FROM) {
        silence->latest = (struct gap){length, t_ns, .is_first = silence->last_output_ns == ABSENT};
        rank_latest_gap(silence);
    }
    silence->last_output_ns = t_ns;
    silence->saw_small_write |= bytes.size < BLOCK_FROM_BYTES;
}

void lines_feed(struct lines *lines, int input, struct text bytes, int64_t t_ns)
{
    if (input == 0 && bytes.size)
        measure_silence(&lines->silence, bytes, t_ns);
    if ((input == 0 || input == LINES_RESCUED) && lines->keeps_later &&
        lines->later.size < LATER_BYTES_MAX)
        buffer_put(&lines->later, bytes);
    lines->any_rescued |= input == LINES_RESCUED;
    splitter_feed(lines, &lines->splitters[input], bytes, t_ns);
}

void lines_flush(struct lines *lines, int input, int64_t t_ns)
{
    splitter_flush(lines, &lines->splitters[input], t_ns);
}

void lines_finish(struct lines *lines, int64_t t_ns)
{
    for (int input = 0; input < LINES_INPUTS; input++) {
        lines_flush(lines, input, t_ns);
        buffer_free(&lines->splitters[input].start);
    }
    buffer_free(&lines->later);
    bool passed_limit = lines->tail.lines;
    tail_finish(&lines->tail, lines->emitter, t_ns);
    if (passed_limit)
        emit_note(lines->emitter, NOTE_TEXT_LIMIT,
                  "%" PRId64 " lines (%s) past the limit of %s of text were passed on but not "
                  "recorded, and metrics leave them out. Lines that start a phase and the last "
                  "%s were kept.",
                  lines->tail.lines, label_bytes(lines->tail.bytes).s, label_bytes(RUN_TEXT_MAX).s,
                  label_bytes(TAIL_BYTES).s);
    if (lines->binary_bytes)
        emit_note(lines->emitter, NOTE_BINARY_OUTPUT,
                  "%s of binary output (%" PRId64 " bytes) was passed on but not recorded.%s",
                  label_bytes(lines->binary_bytes).s, lines->binary_bytes,
                  lines->to_file ? " If its writer seeks in files, use --no-capture." : "");
}
