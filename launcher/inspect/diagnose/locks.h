/* Who holds a lock on a file. */
#ifndef INSPECT_DIAGNOSE_LOCKS_H
#define INSPECT_DIAGNOSE_LOCKS_H

#include "base/proc.h"

/* `table` starts empty, and keeps /proc/locks from one call to the next, as that is slow to read.
 * Both return 0 if they find no process in sight. */

/* The process whose lock makes `pid` wait on the descriptor `fd`. */
pid_t locks_find_blocker(struct buffer *table, pid_t pid, int fd);

/* Another process that has a write lock on a file that `pid` has open, as `*fd`. */
pid_t locks_find_rival(struct buffer *table, pid_t pid, int *fd);

#endif
