/* Keeps an event past the call that passed it. A zeroed struct is ready. */
#ifndef TIMELINE_EVENT_COPY_H
#define TIMELINE_EVENT_COPY_H

#include "base/buffer.h"
#include "timeline/event.h"

#define HELD_TEXT_MAX 256 /* longer texts are cut, except a state's */

/* A copy of an event, with all that it points to. */
struct held_event {
    struct event event;
    struct buffer owned; /* void * */
    int64_t times;
};

/* Replaces what `held` had. */
void held_event_copy(struct held_event *held, const struct event *event);
void held_event_free(struct held_event *held);

#endif
