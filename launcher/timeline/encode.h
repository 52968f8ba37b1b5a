/* Events as JSON Lines. */
#ifndef TIMELINE_ENCODE_H
#define TIMELINE_ENCODE_H

#include "base/buffer.h"
#include "timeline/event.h"

/* Appends one record and its newline. */
void encode_event(struct buffer *out, const struct event *event);

#endif
