/* Copies by the schema. */
#include "timeline/event_copy.h"

#include <stdlib.h>

#include "base/utf8.h"
#include "timeline/schema.h"

#define EVIDENCE_MAX 2048

void held_event_free(struct held_event *held)
{
    buffer_each (void *, memory, &held->owned)
        free(*memory);
    buffer_free(&held->owned);
}

static void *own_copy(struct held_event *held, const void *data, size_t size)
{
    void *copy = allocate(size);
    if (size)
        memcpy(copy, data, size);
    buffer_append(&held->owned, &copy, sizeof copy);
    return copy;
}

static void copy_text(struct held_event *held, struct text *text)
{
    if (!text->data)
        return;
    *text = utf8_cut(*text, held->event.type == EVENT_STATE ? EVIDENCE_MAX : HELD_TEXT_MAX);
    text->data = own_copy(held, text->data, text->size);
}

static void copy_list(struct held_event *held, struct text_list *list)
{
    struct text *items = own_copy(held, list->items, list->count * sizeof *items);
    for (size_t i = 0; i < list->count; i++)
        copy_text(held, &items[i]);
    list->items = items;
}

void held_event_copy(struct held_event *held, const struct event *event)
{
    held_event_free(held);
    held->event = *event;
    for (const struct field *field = SCHEMAS[event->type].fields; field->key_size; field++) {
        if (field->kind == FIELD_TEXT) {
            copy_text(held, FIELD_OF(&held->event, field, struct text));
        } else if (field->kind == FIELD_LIST) {
            copy_list(held, FIELD_OF(&held->event, field, struct text_list));
        } else if (field->kind == FIELD_SHARES) {
            struct share_list *list = FIELD_OF(&held->event, field, struct share_list);
            list->items = own_copy(held, list->items, list->count * sizeof *list->items);
        }
    }
}
