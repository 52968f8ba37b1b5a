/* The tracer process's work: following a job's threads through their stops. */
#ifndef SOURCES_PTRACE_FOLLOW_H
#define SOURCES_PTRACE_FOLLOW_H

#include "sources/ptrace/task.h"
#include "timeline/event.h"

struct follow_setting {
    bool always; /* stay with dynamic programs too, for the static ones that they start */
    enum buffer_mode buffer;
};

/* Returns 0 or an errno. */
int follow_seize(pid_t pid);

/* Returns when no thread is left, or after SIGTERM when all have been let go. Both that and SIGCHLD
 * must be blocked. */
void follow_run(pid_t pid, struct launcher_link *link, struct follow_setting setting);

#endif
