/* Who made a call. Nothing is unwound here, since bad unwind data would crash the program: the
 * launcher gets a copy of the stack. */
#ifndef PRELOAD_CALLS_STACK_H
#define PRELOAD_CALLS_STACK_H

#include "common/wire.h"

/* Sends a call's record with a copy of the stack and, in Python, its frames. Preserves errno. */
void stack_send_with(struct wire_record *record, bool brief);

/* The same for a thread that may be anywhere: interrupted by a signal, or in malloc. With the ring
 * full it sends nothing and returns false, so samples never fill the pipe and make the job wait. */
bool stack_send_sample(struct wire_record *record);

#endif
