/* Keeps times from decreasing and texts valid. */
#include "timeline/emitter.h"

#include <stdlib.h>

#include "base/utf8.h"
#include "timeline/schema.h"

void emitter_init(struct emitter *emitter, struct sink sink, int64_t (*clock)(void),
                  int64_t origin_ns)
{
    *emitter = (struct emitter){
        .sink = sink, .clock = clock, .origin_ns = origin_ns, .end_t_ns = INT64_MAX};
}

void emitter_stop_clock(struct emitter *emitter)
{
    emitter_stop_clock_at(emitter, emitter->clock());
}

void emitter_stop_clock_at(struct emitter *emitter, int64_t clock_ns)
{
    emitter->end_t_ns = max64(emitter_time(emitter, clock_ns), emitter->last_t_ns);
}

/* `owned` collects the allocations, as pointers. */
static void mend_text(struct text *text, struct buffer *owned)
{
    if (utf8_valid(*text))
        return;
    struct buffer mended = {0};
    utf8_mend(&mended, *text);
    *text = buffer_text(&mended);
    buffer_append(owned, &mended.data, sizeof mended.data);
}

static void mend_list(struct text_list *list, struct buffer *owned)
{
    struct text *items = allocate(list->count * sizeof *items);
    for (size_t i = 0; i < list->count; i++) {
        items[i] = list->items[i];
        mend_text(&items[i], owned);
    }
    list->items = items;
    buffer_append(owned, &list->items, sizeof(void *));
}

static void mend_fields(struct event *event, const struct field *field, struct buffer *owned)
{
    for (; field->key_size; field++) {
        if (field->kind == FIELD_AMOUNT) {
            int64_t *amount = FIELD_OF(event, field, int64_t);
            *amount = *amount < 0 ? ABSENT : *amount;
        } else if (field->kind == FIELD_TEXT) {
            mend_text(FIELD_OF(event, field, struct text), owned);
        } else if (field->kind == FIELD_LIST) {
            mend_list(FIELD_OF(event, field, struct text_list), owned);
        } else if (field->kind == FIELD_GROUP) {
            mend_fields(event, field_group(field), owned);
        }
    }
}

void emit_event(struct emitter *emitter, struct event *event)
{
    event->t_ns = emitter->last_t_ns =
        max64(min64(event->t_ns, emitter->end_t_ns), emitter->last_t_ns);
    struct buffer owned = {0};
    if (event->type == EVENT_LINE && !event->line.source.data)
        mend_text(&event->line.text, &owned);
    else
        mend_fields(event, SCHEMAS[event->type].fields, &owned);
    emitter->sink.accept(emitter->sink.context, event);
    if (!owned.size)
        return;
    buffer_each (void *, memory, &owned)
        free(*memory);
    buffer_free(&owned);
}

void emit_note(struct emitter *emitter, enum note_code code, const char *format, ...)
{
    struct buffer text = {0};
    BUFFER_FORMAT(&text, format);

    struct event event = event_blank(EVENT_NOTE, emitter->last_t_ns);
    event.note = (struct note_event){note_code_text(code), buffer_text(&text)};
    emit_event(emitter, &event);
    buffer_free(&text);
}
