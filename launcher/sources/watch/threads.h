/* What each thread of the job waits for, and its stack. */
#ifndef SOURCES_WATCH_THREADS_H
#define SOURCES_WATCH_THREADS_H

#include "inspect/diagnose/snapshot.h"
#include "sources/wire/frames.h"

/* Writes the frames, and passes each thread of the snapshot to `accept`. Sleeping threads are not
 * disturbed. With `may_pause`, each running one is stopped for a moment; without, it has a stack
 * only in Python. */
void threads_read(struct snapshot *snapshot, struct frames *frames, bool may_pause,
                  void (*accept)(void *context, const struct thread_event *thread), void *context);

#endif
