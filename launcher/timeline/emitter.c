/* Keeps times from decreasing and texts valid. */
#include "timeline/emitter.h"

#include "base/utf8.h"
#include "timeline/event_copy.h"
#include "timeline/schema.h"

#define ACTIVITY                                                                    \
    (1U << EVENT_LINE | 1U << EVENT_OUTPUT | 1U << EVENT_ENTER | 1U << EVENT_CALL | \
     1U << EVENT_COUNTS | 1U << EVENT_MARK)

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

static void mend_text(struct text *text, struct pool *pool)
{
    if (utf8_valid(*text))
        return;
    struct buffer mended = {0};
    utf8_mend(&mended, *text);
    *text = (struct text){pool_copy(pool, mended.data, mended.size), mended.size};
    buffer_free(&mended);
}

static void mend_fields(struct event *event, const struct field *field, struct pool *pool)
{
    for (; field->key_size; field++) {
        if (field->kind == FIELD_AMOUNT) {
            int64_t *amount = FIELD_OF(event, field, int64_t);
            *amount = *amount < 0 ? ABSENT : *amount;
        } else if (field->kind == FIELD_TEXT) {
            mend_text(FIELD_OF(event, field, struct text), pool);
        } else if (field->kind == FIELD_LIST) {
            struct text_list *list = FIELD_OF(event, field, struct text_list);
            struct text *items = pool_copy(pool, list->items, list->count * sizeof *items);
            for (size_t i = 0; i < list->count; i++)
                mend_text(&items[i], pool);
            list->items = items;
        } else if (field->kind == FIELD_GROUP) {
            mend_fields(event, field->group, pool);
        }
    }
}

void emit_event(struct emitter *emitter, struct event *event)
{
    event->t_ns = emitter->last_t_ns =
        max64(min64(event->t_ns, emitter->end_t_ns), emitter->last_t_ns);
    if (1U << event->type & ACTIVITY)
        emitter->active_t_ns = event->t_ns;
    struct pool pool = {0};
    if (event->type == EVENT_LINE && !event->line.source.data)
        mend_text(&event->line.text, &pool);
    else
        mend_fields(event, SCHEMAS[event->type].fields, &pool);
    emitter->sink.accept(emitter->sink.context, event);
    if (pool.blocks.size)
        pool_free(&pool);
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
