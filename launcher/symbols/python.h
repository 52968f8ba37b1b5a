/* CPython's frames, read from another process. Its memory may hold anything. */
#ifndef SYMBOLS_PYTHON_H
#define SYMBOLS_PYTHON_H

#include "common/python_layout.h"
#include "symbols/modules.h"

#define PYTHON_DEPTH_MAX 256

struct python {
    pid_t pid;
    const struct module *module; /* that holds the interpreter */
    const struct python_layout *layout;
    int header; /* 0, or PYTHON_FREE_THREADED_HEADER */
    uint64_t runtime;
    uint64_t code_type;
};

/* False unless the process has a version with a known layout. modules_read must have been called
 * for it. */
bool python_find(struct python *python, struct modules *modules, pid_t pid);

struct python_thread {
    uint64_t pthread;
    uint64_t state;
};

/* Appends a struct python_thread for each thread of each interpreter. */
void python_threads(const struct python *python, struct buffer *threads);

struct python_stack {
    struct python_frame frames[PYTHON_DEPTH_MAX]; /* the innermost first */
    size_t count;
    bool whole;
};

/* False if the thread has no frames, or they changed too fast to be read. */
bool python_stack_read(const struct python *python, uint64_t state, struct python_stack *stack);

/* Replaces the content of `function` and `file`; the line may be ABSENT. False for a frame that
 * the interpreter made for itself, and for code that cannot be read. */
bool python_name_frame(const struct python *python, struct python_frame frame,
                       struct buffer *function, struct buffer *file, int64_t *line);

#endif
