/* How a record lists stacks with a weight each: as "3;7;12 500", which is the ids of frames from
 * the outermost in, and then the weight. In memory they are weights, keyed by the ids. */
#ifndef TIMELINE_WEIGHTED_H
#define TIMELINE_WEIGHTED_H

#include "base/buffer.h"
#include "base/weights.h"
#include "timeline/event.h"

/* Holds the texts of one list. Starts zeroed. */
struct weighted_list {
    struct buffer bytes;
    struct buffer items;
};

struct text_list weighted_write(struct weighted_list *storage, const struct weights *stacks);
void weighted_list_free(struct weighted_list *storage);

/* Adds the list's stacks, with `share` of their weights. Skips items of another form. */
void weighted_read(struct weights *stacks, struct text_list list, double share, size_t limit);

/* Takes the innermost id off a stack. ABSENT when there is none. */
int64_t weighted_pop(struct text *stack);

#endif
