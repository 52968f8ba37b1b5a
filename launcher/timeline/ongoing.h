/* What is going on at some moment of a run: the live processes with their latest readings, open
 * calls and pinned ranges, the verdict, and the open phases. A zeroed struct is ready. */
#ifndef TIMELINE_ONGOING_H
#define TIMELINE_ONGOING_H

#include "base/map.h"
#include "common/ops.h"
#include "timeline/event.h"

/* Each map has copies of the events that are still in effect. */
struct ongoing {
    struct map processes; /* such a map for each pid */
    struct map state;
    struct map marks;
    size_t count;
    bool overflowed; /* some were left out, to keep memory bounded */
};

/* Keeps the event if it starts something, and forgets those whose effect it ends. */
void ongoing_accept(struct ongoing *ongoing, const struct event *event);

/* Passes on all that were kept. */
void ongoing_replay(const struct ongoing *ongoing, struct sink sink);
void ongoing_free(struct ongoing *ongoing);

/* What a call did to memory. BYTES_OTHER if it failed, or if its op is not known. */
enum op_bytes call_effect(const struct call_event *call);

#endif
