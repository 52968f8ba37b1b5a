/* --heap: a thread that reads glibc's heap now and then. mallinfo2 takes the arenas' locks, so
 * neither a signal handler nor the launcher can do that. */
#ifndef PRELOAD_CALLS_HEAP_H
#define PRELOAD_CALLS_HEAP_H

#include <stdbool.h>

/* Starts the thread if it is wanted, or tells the launcher why it cannot. */
void heap_start(bool malloc_is_glibcs);

/* In the child, which has no such thread. */
void heap_after_fork(void);

/* Ends the thread, for what a process may do only while it has a single one. Returns whether there
 * was one. Preserves errno, as does heap_after_fork. */
bool heap_stop(void);

#endif
