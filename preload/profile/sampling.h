/* --profile in the job. Each thread has a timer on its own CPU clock, whose signal makes the thread
 * copy the top of its stack for the launcher. Unlike perf events, such a timer needs no privilege
 * and counts time in the kernel.
 *
 * The kernel raises the signal only as a running thread returns to user mode, so it interrupts no
 * system call. That holds only while the signal does not stay blocked: a pending one would reach
 * sigwait, or end a ppoll. signals.c sees to that, and hides the handler from the program. */
#ifndef PRELOAD_PROFILE_SAMPLING_H
#define PRELOAD_PROFILE_SAMPLING_H

#include <signal.h>
#include <stdbool.h>

#include "preload/core/parts.h"
#include "preload/core/shim.h"

/* It is ignored by default, so a program that resets its handlers survives it, and SIGPROF stays
 * free for the program's own profiler. */
#define SAMPLE_SIGNAL SIGURG

/* sampling.c */

bool sampling_is_on(void);

/* For the calling thread. They may change errno. */
void sampling_start_thread(void);
void sampling_stop_thread(void);

/* signals.c */

/* Whether the program believes that this thread blocks the signal. */
extern PER_THREAD bool signals_seems_blocked;

/* Installs the handler. False if the program has one of its own. */
bool signals_take(void (*handler)(int, siginfo_t *, void *));

/* Puts the program's disposition back, and discards pending signals. */
void signals_give_back(void);

/* Unblocks the signal in this thread, and notes if it was blocked. */
void signals_unblock(void);

/* threads.c */

/* Gives the first thread its signal stack. */
bool threads_start(void);

#endif
