/* What each thread of the job waits for, and its stack. */
#ifndef SOURCES_WATCH_THREADS_H
#define SOURCES_WATCH_THREADS_H

#include "inspect/diagnose/snapshot.h"
#include "sources/wire/frames.h"

/* Writes a record for each thread of the snapshot, after the frames that they need. Sleeping
 * threads are not disturbed. With `may_pause`, each running one is stopped for a moment; without,
 * it has a stack only in Python. */
void threads_read(struct snapshot *snapshot, struct frames *frames, bool may_pause);

#endif
