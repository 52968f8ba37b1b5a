/* The calling thread's Python frames, in CPython 3.9 to 3.15. */
#ifndef PRELOAD_CALLS_PYTHON_H
#define PRELOAD_CALLS_PYTHON_H

#include <stdbool.h>

#include "common/python_layout.h"

/* NULL for any other version, a debug build, and an interpreter that was loaded with dlopen. */
const struct python_layout *python_layout(void);
bool python_is_running(void);

/* Writes as many as fit, in the form of WIRE_CALL's text. Returns the size. */
size_t python_frames(char *text, size_t capacity);

#endif
