/* Helper processes of the launcher: the keeper, the tracer and the GPU reader. */
#ifndef PROCESS_HELPER_H
#define PROCESS_HELPER_H

#include <sys/types.h>

#include "base/core.h"

/* Forks. The child keeps no descriptor above 2 but those listed, and must leave by _exit. */
pid_t helper_fork(const int *kept, size_t kept_count);

/* Takes `name` in place of benchline's name and arguments, so that a pkill aimed at benchline or at
 * the command does not find the helper. */
void helper_rename(const char *name);

#endif
