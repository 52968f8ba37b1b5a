/* The pty that carries the command's output when it must look like a terminal. */
#ifndef PROCESS_PTY_H
#define PROCESS_PTY_H

#include <stdbool.h>

#include "common/wire.h"

/* Opens both ends, and notes the pty's path in `shared`. With a `terminal` (else -1), the pty takes
 * its modes and size, and `shared` names it for the shim. */
bool pty_open(struct wire_stream *shared, int terminal, int *master, int *slave);

/* Returns whether the size changed. */
bool pty_copy_size(int terminal, int master);

#endif
