/* Where CPython keeps its threads, frames and code, as offsets in bytes. They are those of the
 * headers of each version, for 64 bits and without Py_DEBUG or Py_TRACE_REFS. */
#ifndef COMMON_PYTHON_LAYOUT_H
#define COMMON_PYTHON_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

#define PYTHON_NO_FIELD (-1)
#define PYTHON_OBJECT_TYPE 8           /* ob_type */
#define PYTHON_FREE_THREADED_HEADER 16 /* what each object is longer by in such a build */
#define PYTHON_TAG_BITS 3              /* of a frame's reference to its code, from 3.14 on */
#define PYTHON_NEXT_THREAD 8           /* in a thread's state */
/* Where _Py_DebugOffsets, at the runtime's start, has these offsets. */
#define PYTHON_STATED_INTERPRETERS 40
#define PYTHON_STATED_NEXT_INTERPRETER 64
#define PYTHON_STATED_THREADS 72

/* The eight bytes at the layout's `code` and `instruction`, as they are. */
struct python_frame {
    uint64_t code;
    uint64_t instruction;
};

struct python_layout {
    int minor;
    /* From 3.13 on, the runtime itself states these two. */
    int interpreters; /* the first, in the runtime */
    int threads;      /* the first, in an interpreter */
    /* In a thread's state. */
    int pthread;
    int c_frame; /* if there is one, `frame` is an offset in that */
    int frame;
    /* In a frame. */
    int previous;
    int code;
    int instruction; /* an int that counts from the code's start; from 3.11 on, a pointer */
    /* In a code object. */
    int first_line;
    int file; /* the function's name follows */
    int line_table;
    int bytecode;
};

/* NULL for a version that is not known. */
static inline const struct python_layout *python_layout_of(size_t minor)
{
    enum { NONE = PYTHON_NO_FIELD };
    // clang-format off
    static const struct python_layout LAYOUTS[] = {
        { 9,   32,    8, 176, NONE, 24, 24, 32, 104, 40, 104, 120, NONE},
        {10,   32,    8, 176, NONE, 24, 24, 32,  96, 40, 104, 120, NONE},
        {11,   40,   16, 152,   56,  8, 48, 32,  56, 72, 112, 136,  184},
        {12,   40,   72, 136,   56,  0,  8,  0,  56, 68, 112, 136,  192},
        {13, NONE, NONE, 152, NONE, 72,  8,  0,  56, 68, 112, 136,  200},
        {14, NONE, NONE, 152, NONE, 72,  8,  0,  56, 68, 112, 136,  208},
        {15, NONE, NONE, 176, NONE, 72,  8,  0,  56, 68, 112, 136,  208},
    };
    // clang-format on
    size_t row = minor - (size_t)LAYOUTS[0].minor;
    return row < sizeof LAYOUTS / sizeof *LAYOUTS ? &LAYOUTS[row] : NULL;
}

#endif
