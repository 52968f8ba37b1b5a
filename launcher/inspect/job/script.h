/* Which script or source file a process works on, to tell it from others of the same program. */
#ifndef INSPECT_JOB_SCRIPT_H
#define INSPECT_JOB_SCRIPT_H

#include <sys/types.h>

#include "base/buffer.h"

/* Appends "python3 solver.py" for a process named python3. Returns false, and appends nothing, if
 * there is nothing to add to the name. */
bool script_label(pid_t pid, const char *name, struct buffer *out);

#endif
