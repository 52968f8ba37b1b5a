/* A limit on file size (ulimit -f) does not bind a write to a pipe. So where the output goes to a
 * file, the launcher sends the SIGXFSZ that the kernel would have sent. A zeroed struct is ready.
 */
#ifndef MODES_RUN_FILE_LIMIT_H
#define MODES_RUN_FILE_LIMIT_H

#include "inspect/tree.h"
#include "process/relay.h"

struct file_limit {
    int64_t due;
    int64_t read; /* from the lane, at the last look */
};

void file_limit_tend(struct file_limit *limit, const struct lane *lane, struct tree *tree,
                     int64_t now);

#endif
