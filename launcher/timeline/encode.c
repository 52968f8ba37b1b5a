/* Walks the schema to write a record. */
#include "timeline/encode.h"

#include <inttypes.h>

#include "base/json_write.h"
#include "timeline/schema.h"

static bool is_present(const struct event *event, const struct field *field)
{
    if (field->kind <= FIELD_ADDRESS)
        return *FIELD_OF(event, field, const int64_t) != ABSENT;
    if (field->kind == FIELD_FLAG)
        return *FIELD_OF(event, field, const bool);
    if (field->kind == FIELD_CHOICE)
        return *FIELD_OF(event, field, const int) != UNKNOWN_CHOICE;
    if (field->kind == FIELD_SHARES)
        return FIELD_OF(event, field, const struct share_list)->count;
    return field->kind != FIELD_TEXT || FIELD_OF(event, field, const struct text)->data;
}

static void encode_fields(struct buffer *out, const struct event *event, const struct field *field);

static void encode_shares(struct buffer *out, const struct share_list *shares)
{
    for (size_t i = 0; i < shares->count; i++) {
        buffer_puts(out, i ? ",\"" : "{\"");
        buffer_int(out, shares->items[i].pid);
        buffer_puts(out, "\":");
        buffer_int(out, shares->items[i].bytes);
    }
    buffer_putc(out, '}');
}

static void encode_value(struct buffer *out, const struct event *event, const struct field *field)
{
    switch (field->kind) {
    case FIELD_AMOUNT:
    case FIELD_INTEGER:
        buffer_int(out, *FIELD_OF(event, field, const int64_t));
        break;
    case FIELD_ADDRESS:
        buffer_printf(out, "\"0x%" PRIx64 "\"", *FIELD_OF(event, field, const uint64_t));
        break;
    case FIELD_FLAG:
        buffer_puts(out, "true");
        break;
    case FIELD_CHOICE:
        buffer_putc(out, '"');
        buffer_puts(out, field->choices[*FIELD_OF(event, field, const int)]);
        buffer_putc(out, '"');
        break;
    case FIELD_TEXT:
        json_put_string(out, *FIELD_OF(event, field, const struct text));
        break;
    case FIELD_LIST: {
        const struct text_list *list = FIELD_OF(event, field, const struct text_list);
        buffer_putc(out, '[');
        for (size_t i = 0; i < list->count; i++)
            json_text(out, NULL, list->items[i]);
        buffer_putc(out, ']');
        break;
    }
    case FIELD_SHARES:
        encode_shares(out, FIELD_OF(event, field, const struct share_list));
        break;
    case FIELD_GROUP:
        buffer_putc(out, '{');
        encode_fields(out, event, field->group);
        buffer_putc(out, '}');
        break;
    }
}

static void encode_fields(struct buffer *out, const struct event *event, const struct field *field)
{
    for (; field->key_size; field++) {
        if (!is_present(event, field))
            continue;
        buffer_puts(out, out->data[out->size - 1] == '{' ? "\"" : ",\"");
        buffer_append(out, field->key, field->key_size);
        buffer_puts(out, "\":");
        encode_value(out, event, field);
    }
}

static bool is_ordinary(const struct line_event *line)
{
    return line->stream != UNKNOWN_CHOICE && line->text.data && line->bytes == ABSENT &&
           !line->partial && !line->rescued && line->written_ns == ABSENT && !line->source.data;
}

/* Writes the same bytes as encode_fields would, at half the cost. Lines can number millions. */
static void encode_ordinary_line(struct buffer *out, const struct event *event)
{
    /* Lines that were read together begin alike. */
    static struct {
        int64_t t_ns;
        int stream;
        struct buffer text;
    } start;
    if (!start.text.size || start.t_ns != event->t_ns || start.stream != event->line.stream) {
        start.t_ns = event->t_ns;
        start.stream = event->line.stream;
        start.text.size = 0;
        buffer_puts(&start.text, "{\"type\":\"line\",\"t_ns\":");
        buffer_int(&start.text, event->t_ns);
        buffer_puts(&start.text, ",\"stream\":\"");
        buffer_puts(&start.text, STREAM_NAMES[start.stream]);
        buffer_puts(&start.text, "\",\"text\":");
    }
    buffer_put(out, buffer_text(&start.text));
    json_put_string(out, event->line.text);
    buffer_puts(out, "}\n");
}

void encode_event(struct buffer *out, const struct event *event)
{
    if (event->type == EVENT_LINE && is_ordinary(&event->line)) {
        encode_ordinary_line(out, event);
        return;
    }
    buffer_puts(out, "{\"type\":\"");
    buffer_put(out, SCHEMAS[event->type].name);
    buffer_puts(out, "\",\"t_ns\":");
    buffer_int(out, event->t_ns);
    encode_fields(out, event, SCHEMAS[event->type].fields);
    buffer_puts(out, "}\n");
}
