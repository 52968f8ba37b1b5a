/* Stops a running thread for a moment, as a debugger does. A system call that the thread enters
 * just then may fail with EINTR or do less than it was asked. */
#ifndef INSPECT_DIAGNOSE_PAUSE_H
#define INSPECT_DIAGNOSE_PAUSE_H

#include <sys/types.h>

#include "symbols/unwind.h"

/* Calls `look` while the thread is stopped. Returns 0, ETIMEDOUT if the thread had not stopped when
 * the clock reached `deadline`, or the error of ptrace. */
int pause_thread(pid_t tid, int64_t deadline, void (*look)(void *context, struct registers),
                 void *context);

#endif
