/* A limit on file size (ulimit -f) does not bind a write to a pipe. So where the output goes to a
 * file, the launcher stops the file at the job's limit, and sends the SIGXFSZ that the kernel would
 * have sent. A zeroed struct is ready. */
#ifndef MODES_RUN_FILE_LIMIT_H
#define MODES_RUN_FILE_LIMIT_H

#include "inspect/tree.h"
#include "process/relay.h"

struct file_limit {
    int64_t look_due;
    int64_t position; /* how much had been written to the lane after the last look */
    int64_t company;  /* a sum that changes when a holder of the pipe comes or goes */
    int64_t held_since;
    int64_t hold_due; /* the next check of a held lane, or else the earliest next hold */
    bool was_full;
    bool fatal; /* the job was one process, which the signal would have ended */
};

void file_limit_tend(struct file_limit *limit, struct lane *lane, struct tree *tree, int64_t now);

static inline int64_t file_limit_due(const struct file_limit *limit, const struct lane *lane)
{
    return lane->held ? limit->hold_due : INT64_MAX;
}

/* For a child that has ended and is about to be reaped. */
void file_limit_last_look(struct file_limit *limit, struct lane *lane, const struct tree *tree,
                          pid_t pid);

/* When all of the output has been read. Returns whether the command, which has ended, would
 * have died of SIGXFSZ before that. */
bool file_limit_finish(const struct file_limit *limit, struct lane *lane, struct tree *tree);

#endif
