/* The bytes that Python has been given for stdout and has not yet written. All of these functions
 * are called with the GIL. */
#ifndef PRELOAD_BUFFERING_PYTHON_QUEUE_H
#define PRELOAD_BUFFERING_PYTHON_QUEUE_H

#include <stdbool.h>
#include <stddef.h>

/* For a new interpreter. Returns false if memory is short. */
bool queue_start(size_t capacity);

/* In the child. */
void queue_after_fork(void);

bool queue_is_empty(void);

/* Keeps the bytes for later, if that takes no waiting. */
bool queue_add(const char *bytes, size_t size);

/* Each returns false with a Python exception set: the write's error, or a signal handler's. */
bool queue_write(const char *bytes, size_t size); /* writes the queue, and then these */
bool queue_flush(void);

#endif
