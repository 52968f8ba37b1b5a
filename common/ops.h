/* The ops: the kinds of timed call. Analysis and views take all that they know of an op from its
 * row, so to add one, add a row here and its functions in hooks.h. */
#ifndef COMMON_OPS_H
#define COMMON_OPS_H

#include <stdbool.h>

/* What a comparison blames a change on. CAUSE_ALL is every timed call together; an op that has no
 * cause of its own counts only there. */
enum cause {
    CAUSE_PINNING,
    CAUSE_TRIMMING,
    CAUSE_GPU_INIT,
    CAUSE_GPU_WAIT,
    CAUSE_COPIES,
    CAUSE_ALL,
    CAUSE_COUNT
};

/* What a call's `bytes` means. */
enum op_bytes {
    BYTES_OTHER,
    BYTES_PINNED,   /* its size argument */
    BYTES_UNPINNED, /* the size with which its address was pinned */
    BYTES_RELEASED, /* the fall in RSS across the call */
    BYTES_COPIED,   /* between host and device */
    BYTES_KINDS,
};

/* X(id, name, cause, bytes, whether a result other than 0 is an error)
 *
 * malloc_trim's result says only whether it released anything. */
#define OP_TABLE(X)                                                     \
    X(OP_PIN, "pin", CAUSE_PINNING, BYTES_PINNED, true)                 \
    X(OP_UNPIN, "unpin", CAUSE_PINNING, BYTES_UNPINNED, true)           \
    X(OP_PIN_ALLOC, "pin_alloc", CAUSE_PINNING, BYTES_PINNED, true)     \
    X(OP_PIN_FREE, "pin_free", CAUSE_PINNING, BYTES_UNPINNED, true)     \
    X(OP_TRIM, "trim", CAUSE_TRIMMING, BYTES_RELEASED, false)           \
    X(OP_GPU_INIT, "gpu_init", CAUSE_GPU_INIT, BYTES_OTHER, true)       \
    X(OP_GPU_WAIT, "gpu_wait", CAUSE_GPU_WAIT, BYTES_OTHER, false)      \
    X(OP_COPY_PINNED, "copy_pinned", CAUSE_COPIES, BYTES_COPIED, false) \
    X(OP_COPY_PAGEABLE, "copy_pageable", CAUSE_COPIES, BYTES_COPIED, false)

#define OP_ID(id, ...) id,
enum op_id { OP_TABLE(OP_ID) OP_COUNT };

struct op {
    const char *name;
    enum cause cause;
    enum op_bytes bytes;
    bool returns_error;
};

extern const struct op OPS[OP_COUNT];

/* The op of the functions of --time, which differ by their names. */
#define FUNCTION_OP "function"

/* Likewise of kernels, whose time is the GPU's and not a thread's. */
#define KERNEL_OP "kernel"

/* Allocations of device memory are recorded only when they fail, so their op has no row. */
#define ALLOC_FAILED_OP "gpu_alloc_failed"

/* These are too frequent for a record each. Only the shim sees them. */
static inline bool cause_is_counted(enum cause cause)
{
    return cause == CAUSE_GPU_WAIT || cause == CAUSE_COPIES;
}

#endif
