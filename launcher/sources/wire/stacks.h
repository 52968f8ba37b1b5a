/* The stacks that come with records. Set `frames.emitter` and `page` in a zeroed struct. */
#ifndef SOURCES_WIRE_STACKS_H
#define SOURCES_WIRE_STACKS_H

#include "sources/wire/inbox.h"
#include "sources/wire/python_names.h"

struct stacks {
    struct frames frames;
    struct wire_page *page;
    struct python_names python;
    struct map recent;       /* the id of a call's latest stack, by where the call returned to */
    int64_t no_retry_before; /* of reading the mappings for an unknown address */
    size_t listed;           /* frames that were written for stacks_list */
    bool limit_noted;
};

/* For each record with a stack, before its sender is let go. Reads the process's mappings if they
 * are needed. */
void stacks_prepare(struct stacks *stacks, const struct wire_record *record, int64_t now);

/* Both of these write the frames that are new, and give the ring's slot back. */

/* Adds the stack to the tree of frames. Returns the id of the innermost, or ABSENT. */
int64_t stacks_add_to_tree(struct stacks *stacks, const struct message *message);

/* Appends the stack as a list of frames that have no callers, in the form of timeline/weighted.h.
 * This is for stacks that are too many for a tree. */
void stacks_list(struct stacks *stacks, const struct message *message, struct buffer *ids);

/* Adds the source lines, and frees everything. */
void stacks_finish(struct stacks *stacks);

#endif
