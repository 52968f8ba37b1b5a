/* Two buffers that take turns, so that old lines are dropped without being looked at. */
#include "sources/output/tail.h"

/* An entry in a half. Its text follows: one line, or several whole ones with newlines between. */
struct entry {
    int64_t t_ns;
    int64_t length;
    struct text source;
    int32_t stream;
    uint16_t size;
    uint16_t partial;
};

static void add_entry(struct tail *tail, struct entry entry, const char *text, int64_t count)
{
    tail->lines += count;
    tail->bytes += entry.length - (count - 1);
    if (tail->newer_charge >= TAIL_BYTES) {
        struct buffer older = tail->halves[0];
        older.size = 0;
        tail->halves[0] = tail->halves[1];
        tail->halves[1] = older;
        tail->newer_charge = 0;
    }
    buffer_append(&tail->halves[1], &entry, sizeof entry);
    buffer_append(&tail->halves[1], text, entry.size);
    tail->newer_charge += line_charge(entry.size);
}

void tail_add_line(struct tail *tail, const struct line_event *line, int64_t t_ns)
{
    int64_t length = max64(line->bytes, (int64_t)line->text.size);
    add_entry(tail,
              (struct entry){t_ns, length, line->source, line->stream, (uint16_t)line->text.size,
                             line->partial},
              line->text.data, 1);
}

int64_t tail_add_unsplit(struct tail *tail, int stream, struct text source, struct text lines,
                         int64_t t_ns)
{
    int64_t count = text_count(lines, '\n', '\n') + 1;
    add_entry(
        tail,
        (struct entry){t_ns, (int64_t)lines.size, source, stream, (uint16_t)lines.size, false},
        lines.data, count);
    return count;
}

static void emit_line(struct tail *tail, struct emitter *emitter, const struct entry *entry,
                      struct text line, int64_t t_ns)
{
    bool cut = entry->length > entry->size;
    struct event event = event_blank(EVENT_LINE, t_ns);
    event.line.stream = entry->stream;
    event.line.text = line;
    event.line.source = entry->source;
    event.line.bytes = cut ? entry->length : ABSENT;
    event.line.partial = entry->partial;
    event.line.written_ns = entry->t_ns;
    emit_event(emitter, &event);
    tail->lines--;
    tail->bytes -= cut ? entry->length : (int64_t)line.size;
}

/* Takes the first line off a text of one or more. The text is left out once all are taken. */
static struct text take_line(struct text *text)
{
    const char *newline = memchr(text->data, '\n', text->size);
    struct text line = {text->data, newline ? (size_t)(newline - text->data) : text->size};
    *text = newline ? (struct text){newline + 1, text->size - line.size - 1} : (struct text){0};
    return line;
}

/* Goes through the lines, and emits them once more than `skipped` has been charged for them.
 * Returns the charge for all. */
static int64_t emit_after(struct tail *tail, struct emitter *emitter, int64_t skipped, int64_t t_ns)
{
    int64_t charged = 0;
    for (int i = 0; i < 2; i++) {
        const struct buffer *half = &tail->halves[i];
        struct entry entry;
        for (size_t at = 0; at < half->size; at += sizeof entry + entry.size) {
            memcpy(&entry, half->data + at, sizeof entry);
            for (struct text rest = {half->data + at + sizeof entry, entry.size}; rest.data;) {
                struct text line = take_line(&rest);
                charged += line_charge(line.size);
                if (charged > skipped)
                    emit_line(tail, emitter, &entry, line, t_ns);
            }
        }
    }
    return charged;
}

void tail_finish(struct tail *tail, struct emitter *emitter, int64_t t_ns)
{
    emit_after(tail, emitter, emit_after(tail, emitter, INT64_MAX, t_ns) - TAIL_BYTES, t_ns);
    buffer_free(&tail->halves[0]);
    buffer_free(&tail->halves[1]);
}
