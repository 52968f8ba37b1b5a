/* A crash of the launcher must not cost a ten-hour job. The keeper takes over the output, and the
 * launcher does no more than forward signals, wait for the command and leave with its status. */
#ifndef PROCESS_CRASH_H
#define PROCESS_CRASH_H

#include "process/children.h"
#include "process/signals.h"

/* Installs the handlers. The arguments must outlive the process. `lost_status` replaces a 0 if
 * output was lost. */
void crash_guard(struct signals *signals, struct relay *relay, struct workspace *workspace,
                 const struct children *children, int lost_status);

/* The job is still ended then: by SIGTERM at the first clock reading, by SIGKILL at the second. */
void crash_keep_timeout(int64_t terminate_at, int64_t kill_at, int status);

/* Unblocks SIGALRM, and has it sent after this time and then again and again. */
void crash_set_alarm(int64_t after_ns);

/* Does not return if the launcher is about to reach a limit on CPU time, and then calls
 * `before` first. Call it where no output is half way between a read and a write. */
void crash_check(void (*before)(void *context), void *context);

#endif
