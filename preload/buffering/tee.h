/* `prog | tee log` is how scripts keep a log, so a pipe into a tee whose stdout is recorded counts
 * as recorded itself. The tee lists its pipe in the shared page, where the writers look it up. */
#ifndef PRELOAD_BUFFERING_TEE_H
#define PRELOAD_BUFFERING_TEE_H

/* For a process that runs, or is about to run, the program at `path`. Preserves errno, and may be
 * called in the child of a vfork. */
void tee_announce(const char *path);

/* For a program that is starting. A shell starts the writer of a pipe first, so if stdout is a pipe
 * of the job's own, this waits for a moment while the shell is still starting its reader. */
void tee_await(void);

#endif
