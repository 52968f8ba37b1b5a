/* --time: patches the functions that the launcher has matched, in each object as it is loaded.
 * Without the option, and on AArch64, these do nothing. They preserve errno. */
#ifndef PRELOAD_TIMING_TIMING_H
#define PRELOAD_TIMING_TIMING_H

void timing_start(void);

/* Looks for objects that were loaded without notice, as all are under musl. */
void timing_catch_up(void);

#endif
