/* The calling thread's Python frames at any instant, as the launcher needs them to find their
 * names. The interpreter may be in the middle of changing them, so none of its functions is called,
 * and its memory is read through the kernel. Async-signal-safe; may change errno. */
#ifndef PRELOAD_CALLS_PYTHON_COPY_H
#define PRELOAD_CALLS_PYTHON_COPY_H

#include <stdbool.h>

#include "common/python_layout.h"

/* Finds the interpreter, if there is one. To be called first, and not from a signal handler. */
void python_copy_start(void);

bool python_copy_has_interpreter(void);

/* Returns how many it has copied, the innermost first. */
size_t python_copy_frames(struct python_frame *frames, size_t capacity);

#endif
