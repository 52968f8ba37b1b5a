/* Turns the stacks that come with calls into frame records. A zeroed struct is ready. */
#ifndef SOURCES_WIRE_STACKS_H
#define SOURCES_WIRE_STACKS_H

#include "sources/wire/inbox.h"
#include "symbols/modules.h"
#include "timeline/emitter.h"

struct stacks {
    struct modules modules;
    struct map frames; /* those that have been emitted, by their caller and their place */
    struct map recent; /* the id of the latest stack, by where the call returned to */
};

/* For each call, before its sender is let go. Reads the process's mappings if they are needed. */
void stacks_prepare(struct stacks *stacks, const struct wire_record *record, int64_t now);

/* Emits the frames that are new, gives the ring's slot back, and returns the id of the innermost
 * frame, or ABSENT. */
int64_t stacks_emit(struct stacks *stacks, struct emitter *emitter, struct wire_page *page,
                    const struct message *message);

/* Emits the frames again with their source lines, within two seconds, and frees everything. */
void stacks_finish(struct stacks *stacks, struct emitter *emitter);

#endif
