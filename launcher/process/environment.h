/* What benchline adds to the command's environment. */
#ifndef PROCESS_ENVIRONMENT_H
#define PROCESS_ENVIRONMENT_H

#include "process/workspace.h"

/* Changes this process's own environment, for the command to inherit. `buffer` is the name of the
 * buffering mode. The relay must have been opened. */
void environment_prepare(const struct workspace *workspace, const char *buffer, bool preload);

#endif
