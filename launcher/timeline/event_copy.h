/* Keeps an event past the call that passed it. */
#ifndef TIMELINE_EVENT_COPY_H
#define TIMELINE_EVENT_COPY_H

#include "base/buffer.h"
#include "timeline/event.h"

/* Owns memory that events point to, and frees it all at once. A zeroed struct is empty. */
struct pool {
    struct buffer blocks; /* void * */
    size_t bytes;
};

void *pool_allocate(struct pool *pool, size_t size); /* zeroed */

/* Adds a terminator, so the copy of a text is also a string. */
void *pool_copy(struct pool *pool, const void *data, size_t size);
void pool_free(struct pool *pool);

/* A deep copy, whose texts and lists are in the pool. Each text is cut to `text_max` bytes. */
struct event event_copy(const struct event *event, struct pool *pool, size_t text_max);

#endif
