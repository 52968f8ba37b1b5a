/* Names the Python frames of samples, which come as addresses in the live process. A zeroed struct
 * is ready. */
#ifndef SOURCES_WIRE_PYTHON_NAMES_H
#define SOURCES_WIRE_PYTHON_NAMES_H

#include "sources/wire/frames.h"
#include "symbols/python.h"

struct python_names {
    struct map interpreters; /* struct python, by pid */
    struct map places;       /* by pid and frame */
    int64_t since_ns;
};

/* `copied` holds struct python_frame. Fills `places` with those that can be named, and returns how
 * many that are. Their texts are valid until the next call. */
size_t python_names_find(struct python_names *names, struct frames *frames, pid_t pid,
                         struct text copied, struct source_place *places, size_t capacity);
void python_names_free(struct python_names *names);

#endif
