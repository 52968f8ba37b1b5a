/* Last changes to a new program's environment, which depend on the state at its exec. */
#ifndef PRELOAD_PROCESS_ENVIRONMENT_H
#define PRELOAD_PROCESS_ENVIRONMENT_H

#include <stdbool.h>

/* The environment itself if it needs none, or else a copy in the thread's scratch memory.
 * `same_streams` says that the program will have this process's stdin and stdout. Preserves errno.
 */
char *const *environment_for_exec(char *const *argv, char *const *environment, bool same_streams);

/* Whether the dynamic loader is only to describe a program or itself, and will run nothing. */
bool environment_runs_only_loader(char *const *argv, char *const *environment);

#endif
