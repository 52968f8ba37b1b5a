/* Walks the schema to copy what an event points to. */
#include "timeline/event_copy.h"

#include <stdlib.h>

#include "base/utf8.h"
#include "timeline/schema.h"

void *pool_allocate(struct pool *pool, size_t size)
{
    void *block = allocate(size + 1);
    buffer_append(&pool->blocks, &block, sizeof block);
    pool->bytes += size;
    return block;
}

void *pool_copy(struct pool *pool, const void *data, size_t size)
{
    void *copy = pool_allocate(pool, size);
    return size ? memcpy(copy, data, size) : copy;
}

void pool_free(struct pool *pool)
{
    buffer_each (void *, block, &pool->blocks)
        free(*block);
    buffer_free(&pool->blocks);
    pool->bytes = 0;
}

static void copy_text(struct text *text, struct pool *pool, size_t text_max)
{
    if (!text->data)
        return;
    *text = utf8_cut(*text, text_max);
    text->data = pool_copy(pool, text->data, text->size);
}

static void copy_fields(struct event *event, const struct field *field, struct pool *pool,
                        size_t text_max)
{
    for (; field->key_size; field++) {
        if (field->kind == FIELD_TEXT) {
            copy_text(FIELD_OF(event, field, struct text), pool, text_max);
        } else if (field->kind == FIELD_LIST) {
            struct text_list *list = FIELD_OF(event, field, struct text_list);
            struct text *items = pool_copy(pool, list->items, list->count * sizeof *items);
            for (size_t i = 0; i < list->count; i++)
                copy_text(&items[i], pool, text_max);
            list->items = items;
        } else if (field->kind == FIELD_SHARES) {
            struct share_list *list = FIELD_OF(event, field, struct share_list);
            list->items = pool_copy(pool, list->items, list->count * sizeof *list->items);
        } else if (field->kind == FIELD_GROUP) {
            copy_fields(event, field->group, pool, text_max);
        }
    }
}

struct event event_copy(const struct event *event, struct pool *pool, size_t text_max)
{
    struct event copy = *event;
    copy_fields(&copy, SCHEMAS[event->type].fields, pool, text_max);
    return copy;
}
