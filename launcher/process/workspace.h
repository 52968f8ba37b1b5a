/* The private folder through which senders reach the launcher: the event pipe and the shared page.
 */
#ifndef PROCESS_WORKSPACE_H
#define PROCESS_WORKSPACE_H

#include <limits.h>
#include <stdbool.h>

#include "common/wire.h"

struct workspace {
    char folder[WIRE_FOLDER_MAX]; /* empty if none could be made */
    char shim[PATH_MAX];          /* a path fit for LD_PRELOAD; empty if there is none */
    bool shim_is_linked;          /* that path leads through the folder */
    int pipe_fd;                  /* -1 without a folder */
    struct wire_page *page;       /* never NULL: without a folder it is merely not shared */
    int page_fd;                  /* -1 without a folder */
    char library[PATH_MAX];       /* where the link to the shim's folder leads */
    int64_t check_due;            /* the clock, as are these: */
    int64_t touch_due;
    int64_t missed_at; /* when the files were last found missing; 0 if never */
    bool is_missing;
};

/* Does what it can. Returns what went wrong, for a warning, or NULL. A suffix to the shim's
 * file name picks a variant with more hooks. */
const char *workspace_create(struct workspace *workspace, const char *shim_suffix);

/* Opens the event pipe once more. */
int workspace_open_pipe(const struct workspace *workspace, int flags);

/* Shows senders that the launcher is running. */
void workspace_beat(struct workspace *workspace);

/* A cleaner of /tmp, or the job, may delete the folder. This keeps its files young, and now and
 * then puts back what is gone. */
void workspace_tend(struct workspace *workspace, int64_t now);

/* Puts it back at once. */
void workspace_restore(struct workspace *workspace);

/* Whether it was gone at some time from `clock_ns` on, as far as is known. */
bool workspace_was_missing(struct workspace *workspace, int64_t clock_ns);

/* Tells senders to stop. Async-signal-safe. */
void workspace_close(struct workspace *workspace);

/* Async-signal-safe. */
void workspace_remove(const struct workspace *workspace);

#endif
