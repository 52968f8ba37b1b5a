/* What benchline adds to the command's environment. */
#ifndef PROCESS_ENVIRONMENT_H
#define PROCESS_ENVIRONMENT_H

#include "process/workspace.h"

/* Changes this process's own environment, for the command to inherit. `buffer` is the name of the
 * buffering mode, and `stdout_is_file` says that the command will write to a regular file itself.
 */
void environment_prepare(const struct workspace *workspace, const char *buffer, bool preload,
                         bool stdout_is_file);

#endif
