/* The table of timed functions. The shim's exports, its answers to symbol lookups and the
 * tracer's breakpoints all expand from it: to time one more function, add a row. */
#ifndef COMMON_HOOKS_H
#define COMMON_HOOKS_H

#include <stdint.h>

#include "common/ops.h"

/* Every hooked function takes at most six integers or pointers and returns an int. */
#define HOOK_ARGUMENTS 6

/* What the first two arguments mean. */
enum hook_shape {
    SHAPE_NONE,
    SHAPE_ADDR,
    SHAPE_ADDR_SIZE,
    SHAPE_OUT_SIZE,   /* the address comes back through the first argument */
    SHAPE_OUT_SIZE32, /* likewise, and the size has 32 bits */
};

/* X(symbol, name, library, op, shape, since)
 *
 * `name` is what the timeline shows and what cuGetProcAddress is asked for. `since` is the first
 * CUDA version for which that name means this symbol. */
#define HOOK_TABLE(X)                                                                         \
    X(malloc_trim, malloc_trim, LIBC, OP_TRIM, SHAPE_NONE, 0)                                 \
    X(cudaHostRegister, cudaHostRegister, RUNTIME, OP_PIN, SHAPE_ADDR_SIZE, 0)                \
    X(cudaHostUnregister, cudaHostUnregister, RUNTIME, OP_UNPIN, SHAPE_ADDR, 0)               \
    X(cudaHostAlloc, cudaHostAlloc, RUNTIME, OP_PIN_ALLOC, SHAPE_OUT_SIZE, 0)                 \
    X(cudaMallocHost, cudaMallocHost, RUNTIME, OP_PIN_ALLOC, SHAPE_OUT_SIZE, 0)               \
    X(cudaFreeHost, cudaFreeHost, RUNTIME, OP_PIN_FREE, SHAPE_ADDR, 0)                        \
    X(cuMemHostRegister, cuMemHostRegister, DRIVER, OP_PIN, SHAPE_ADDR_SIZE, 0)               \
    X(cuMemHostRegister_v2, cuMemHostRegister, DRIVER, OP_PIN, SHAPE_ADDR_SIZE, 6050)         \
    X(cuMemHostUnregister, cuMemHostUnregister, DRIVER, OP_UNPIN, SHAPE_ADDR, 0)              \
    X(cuMemHostAlloc, cuMemHostAlloc, DRIVER, OP_PIN_ALLOC, SHAPE_OUT_SIZE, 0)                \
    X(cuMemAllocHost, cuMemAllocHost, DRIVER, OP_PIN_ALLOC, SHAPE_OUT_SIZE32, 0)              \
    X(cuMemAllocHost_v2, cuMemAllocHost, DRIVER, OP_PIN_ALLOC, SHAPE_OUT_SIZE, 3020)          \
    X(cuMemFreeHost, cuMemFreeHost, DRIVER, OP_PIN_FREE, SHAPE_ADDR, 0)                       \
    X(cuInit, cuInit, DRIVER, OP_GPU_INIT, SHAPE_NONE, 0)                                     \
    X(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, DRIVER, OP_GPU_INIT, SHAPE_NONE, 0) \
    X(cuCtxCreate, cuCtxCreate, DRIVER, OP_GPU_INIT, SHAPE_NONE, 0)                           \
    X(cuCtxCreate_v2, cuCtxCreate, DRIVER, OP_GPU_INIT, SHAPE_NONE, 3020)                     \
    X(cuCtxCreate_v3, cuCtxCreate, DRIVER, OP_GPU_INIT, SHAPE_NONE, 11040)                    \
    X(cuCtxCreate_v4, cuCtxCreate, DRIVER, OP_GPU_INIT, SHAPE_NONE, 12050)

#define HOOK_ID(symbol, ...) HOOK_##symbol,
enum hook_id { HOOK_TABLE(HOOK_ID) HOOK_COUNT };

struct hook {
    const char *symbol;
    const char *name;
    const struct op *op;
    enum hook_shape shape;
    int since;
};

extern const struct hook HOOKS[HOOK_COUNT];

#endif
