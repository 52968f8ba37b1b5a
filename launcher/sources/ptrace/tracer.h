/* The ptrace back end, for static programs, where preloading cannot reach.
 *
 * The tracer is a process of its own that sends the shim's records over the event pipe. So the job
 * runs on when the launcher is stopped, and if the launcher dies the tracer still clears its
 * breakpoints before it lets go. */
#ifndef SOURCES_PTRACE_TRACER_H
#define SOURCES_PTRACE_TRACER_H

#include "inspect/job/program.h"
#include "process/spawn.h"
#include "process/workspace.h"
#include "timeline/event.h"

enum ptrace_mode { PTRACE_AUTO, PTRACE_ALWAYS, PTRACE_NEVER };

/* Whether to trace this command. If not, `*reason` says why a static one will not be covered. */
bool tracer_is_wanted(enum ptrace_mode mode, const struct program *program, int *reason);

/* Attaches to a gated child. Returns the tracer's pid, which the caller reaps, or 0 if none could
 * be started. `*error` is 0 if it has attached. SIGTERM makes it let go and exit. */
pid_t tracer_start(struct spawn *spawn, const struct workspace *workspace,
                   const struct relay *relay, enum ptrace_mode mode, enum buffer_mode buffer,
                   int *error);

#endif
