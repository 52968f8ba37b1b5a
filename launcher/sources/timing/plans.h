/* The launcher's side of --time: answers the shim's questions with plans, and records what each
 * name matched, or why it could not be timed. */
#ifndef SOURCES_TIMING_PLANS_H
#define SOURCES_TIMING_PLANS_H

#include "base/map.h"
#include "process/workspace.h"
#include "sources/timing/match.h"
#include "sources/wire/inbox.h"
#include "timeline/emitter.h"

#define MATCHES_MAX 256 /* functions, for each name */

struct timed_name {
    struct wanted wanted;
    size_t matches;
    bool explained; /* it has had a record */
};

struct plans {
    struct emitter *emitter;
    struct workspace *workspace;
    struct buffer names; /* struct timed_name */
    struct map files;    /* struct planned_file, by the key of its plan */
    struct map failures; /* those of the shim that have been recorded */
    char *unreadable;    /* the first file that could not be read */
    size_t size;         /* of the plans that have been published */
    int64_t hook_ns;     /* 0 until it is needed */
};

/* Before the command starts. */
void plans_announce(struct wire_page *page, size_t names);

void plans_init(struct plans *plans, struct emitter *emitter, struct workspace *workspace,
                struct text_list names);

/* For WIRE_ASK_PLAN, before its sender is let go. */
void plans_answer(struct plans *plans, const struct message *message);

/* For WIRE_UNPATCHED. */
void plans_hear_failure(struct plans *plans, const struct message *message);

/* Explains the names that never matched, and frees everything. */
void plans_finish(struct plans *plans);

#endif
