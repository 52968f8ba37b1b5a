/* Starts the command with all that it would have inherited without benchline. */
#ifndef PROCESS_SPAWN_H
#define PROCESS_SPAWN_H

#include <sys/time.h>

#include "process/limits.h"
#include "process/relay.h"
#include "process/workspace.h"

/* What the launcher changes for itself and the command must get back. */
struct inheritance {
    sigset_t mask;
    struct sigaction child_action;
    struct limits limits;
    struct itimerval timers[3]; /* they survive exec, but not fork */
};

struct spawn {
    pid_t launcher;
    pid_t pid;
    int child_end;
    int channel; /* to the child; closes at the exec, or carries its errno */
};

/* Saves it, then lifts the limits and takes the default action for SIGCHLD. */
void spawn_save_inheritance(struct inheritance *inheritance);

/* Changes this process's own environment, for the command to inherit. `buffer` is the name of the
 * buffering mode. The relay must have been opened. */
void spawn_set_environment(const struct workspace *workspace, const char *buffer, bool preload);

/* Takes the descriptors that spawn_start needs. Called before the rest of the set-up, which can do
 * with fewer under a low limit. */
void spawn_prepare(struct spawn *spawn);

/* Forks. With `gated`, the child waits for spawn_finish. False with errno set. */
bool spawn_start(struct spawn *spawn, char *const *argv, const struct inheritance *inheritance,
                 const struct relay *relay, bool gated);

/* Has a gated child allow `tracer` to attach to it. */
void spawn_allow_tracer(struct spawn *spawn, pid_t tracer);

/* Waits for the exec. Returns 0, or its errno. */
int spawn_finish(struct spawn *spawn);

#endif
