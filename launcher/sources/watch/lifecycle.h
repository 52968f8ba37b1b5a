/* Process records: when each process starts, execs and exits, and whether its calls can be seen.
 *
 * A new program is covered if it sends a load record. So its process record waits for that, or
 * until it is clear that none will come. */
#ifndef SOURCES_WATCH_LIFECYCLE_H
#define SOURCES_WATCH_LIFECYCLE_H

#include "inspect/job/tree.h"
#include "process/workspace.h"
#include "sources/wire/inbox.h"
#include "timeline/emitter.h"

#define LIFECYCLE_RECENT 1024

struct lifecycle_setting {
    const char *path;            /* the file that the command was started from; NULL under -p */
    const char *folder;          /* the workspace's name, which covered processes have mapped */
    int reason_for_all;          /* why no process at all is covered, or UNKNOWN_CHOICE */
    int static_reason;           /* why a static command is not, if it stays silent */
    bool traced;                 /* the tracer may yet cover a static program */
    struct workspace *workspace; /* NULL under -p */
};

struct lifecycle {
    struct emitter *emitter;
    struct tree *tree;
    const struct probe *probe;
    struct lifecycle_setting setting;
    /* What the note on work outside the tree rests on. Stronger evidence replaces it. */
    enum { ELSEWHERE_NOTHING, ELSEWHERE_SUSPECTED, ELSEWHERE_SEEN } elsewhere;
    struct map statics; /* the reason for each static program so far, by its name */
    bool any_confined;  /* by seccomp, which then explains the silence of later programs */
    struct departure {
        pid_t pid;
        int64_t at;
    } recent[LIFECYCLE_RECENT]; /* of removed processes, when each was removed */
};

/* `lifecycle` must be zeroed. A short run then never touches most of its pages. */
void lifecycle_init(struct lifecycle *lifecycle, struct emitter *emitter, struct tree *tree,
                    struct lifecycle_setting setting);

/* For a load record, and for the announcement of an exec or a spawn. */
void lifecycle_hear(struct lifecycle *lifecycle, const struct message *message, int64_t t_ns);

/* A call came from this process, which may be a fork that nothing else has shown. */
void lifecycle_heard_from(struct lifecycle *lifecycle, pid_t pid, int64_t t_ns);

/* Whether lifecycle_settle has anything to do. */
bool lifecycle_unsettled(const struct lifecycle *lifecycle);

/* Draws conclusions from silence, and removes processes that are gone. The event pipe must have
 * been emptied since the tree was last read. With `final`, nothing stays open. */
void lifecycle_settle(struct lifecycle *lifecycle, int64_t now, bool final);

#endif
