/* A crash of the launcher must not cost a ten-hour job. The keeper takes over the output, and the
 * launcher does no more than forward signals, wait for the command and leave with its status. */
#ifndef PROCESS_CRASH_H
#define PROCESS_CRASH_H

#include "process/children.h"
#include "process/signals.h"

/* Installs the handlers. Call it after the last fork; the arguments must outlive the process. */
void crash_guard(struct signals *signals, struct relay *relay, struct workspace *workspace,
                 const struct children *children);

/* Does not return if a crash signal has come from outside. Such a signal waits for this call, where
 * no output is half way between a read and a write. */
void crash_check(void);

#endif
