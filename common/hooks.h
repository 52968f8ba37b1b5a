/* The table of timed functions. The shim's exports, its answers to symbol lookups and the
 * tracer's breakpoints all expand from it: to time one more function, add a row. */
#ifndef COMMON_HOOKS_H
#define COMMON_HOOKS_H

#include <stdint.h>

#include "common/ops.h"

/* Every hooked function takes at most this many integers or pointers, and returns an int. */
#define HOOK_ARGUMENTS 11

/* What the arguments mean. */
enum hook_shape {
    SHAPE_NONE,
    SHAPE_ADDR,
    SHAPE_ADDR_SIZE,
    SHAPE_OUT_SIZE,   /* the address comes back through the first argument */
    SHAPE_OUT_SIZE32, /* likewise, and the size has 32 bits */
    /* The tracer leaves the rest alone. Memory that is known by a handle: */
    SHAPE_CREATE, /* like SHAPE_OUT_SIZE, and a pin only if the third argument names the host */
    SHAPE_MAP,
    SHAPE_UNMAP,
    SHAPE_RELEASE,
    /* Copies: */
    SHAPE_TO_DEVICE,
    SHAPE_TO_HOST,
    SHAPE_TO_ARRAY,
    SHAPE_FROM_ARRAY,
    SHAPE_EITHER_WAY,
    SHAPE_WITH_ATTRIBUTES, /* likewise, with one more argument before the stream */
    SHAPE_2D,
    SHAPE_3D,
    SHAPE_BATCH,
    /* Other calls that tell something about the GPU: */
    SHAPE_WAIT,
    SHAPE_POLL,
    SHAPE_CALLBACK,    /* the program will hear when earlier work has ended */
    SHAPE_ALLOCATE,    /* device memory; the second argument is the size */
    SHAPE_ALLOCATE_2D, /* the third and fourth are its width and height */
    SHAPE_FREE,
    SHAPE_LAUNCH,
    SHAPE_GRAPH,         /* a launch that may copy unseen */
    SHAPE_END_CONTEXT,   /* frees what was pinned in the context */
    SHAPE_LEAVE_CONTEXT, /* likewise, if no other user is left; the runtime calls it at exit */
    SHAPE_PROFILER,      /* the program starts a profiler of its own */
};

/* The newest CUDA whose copies all have a row below. */
#define HOOKS_CUDA_VERSION 13020

/* A function, and its form for programs that have a default stream in each thread. */
#define HOOK_PAIR(X, symbol, suffix, ...) X(symbol, __VA_ARGS__) X(symbol##suffix, __VA_ARGS__)
#define HOOK_FORMS(X, name, version, suffix, shape, since) \
    HOOK_PAIR(X, name##version, suffix, name, DRIVER, OP_COPY_PAGEABLE, shape, since)
#define HOOK_GPU(X, name, version, shape, since) \
    X(name##version, name, DRIVER, OP_GPU_WAIT, shape, since)
#define HOOK_STREAM(X, name, shape) HOOK_PAIR(X, name, _ptsz, name, DRIVER, OP_GPU_WAIT, shape, 0)

/* X(symbol, name, library, op, shape, since)
 *
 * `name` is what the timeline shows and what cuGetProcAddress is asked for. `since` is the first
 * CUDA version for which that name means this symbol. Past SHAPE_RELEASE, the shape decides the op.
 * Those functions are frequent, so they are hooked only in the driver, where every runtime sends
 * them. */
// clang-format off
#define HOOK_TABLE(X) \
    X(malloc_trim, malloc_trim, LIBC, OP_TRIM, SHAPE_NONE, 0) \
    X(cudaHostRegister, cudaHostRegister, RUNTIME, OP_PIN, SHAPE_ADDR_SIZE, 0) \
    X(cudaHostUnregister, cudaHostUnregister, RUNTIME, OP_UNPIN, SHAPE_ADDR, 0) \
    X(cudaHostAlloc, cudaHostAlloc, RUNTIME, OP_PIN_ALLOC, SHAPE_OUT_SIZE, 0) \
    X(cudaMallocHost, cudaMallocHost, RUNTIME, OP_PIN_ALLOC, SHAPE_OUT_SIZE, 0) \
    X(cudaFreeHost, cudaFreeHost, RUNTIME, OP_PIN_FREE, SHAPE_ADDR, 0) \
    X(cuMemHostRegister, cuMemHostRegister, DRIVER, OP_PIN, SHAPE_ADDR_SIZE, 0) \
    X(cuMemHostRegister_v2, cuMemHostRegister, DRIVER, OP_PIN, SHAPE_ADDR_SIZE, 6050) \
    X(cuMemHostUnregister, cuMemHostUnregister, DRIVER, OP_UNPIN, SHAPE_ADDR, 0) \
    X(cuMemHostAlloc, cuMemHostAlloc, DRIVER, OP_PIN_ALLOC, SHAPE_OUT_SIZE, 0) \
    X(cuMemAllocHost, cuMemAllocHost, DRIVER, OP_PIN_ALLOC, SHAPE_OUT_SIZE32, 0) \
    X(cuMemAllocHost_v2, cuMemAllocHost, DRIVER, OP_PIN_ALLOC, SHAPE_OUT_SIZE, 3020) \
    X(cuMemFreeHost, cuMemFreeHost, DRIVER, OP_PIN_FREE, SHAPE_ADDR, 0) \
    X(cuInit, cuInit, DRIVER, OP_GPU_INIT, SHAPE_NONE, 0) \
    X(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, DRIVER, OP_GPU_INIT, SHAPE_NONE, 0) \
    X(cuCtxCreate, cuCtxCreate, DRIVER, OP_GPU_INIT, SHAPE_NONE, 0) \
    X(cuCtxCreate_v2, cuCtxCreate, DRIVER, OP_GPU_INIT, SHAPE_NONE, 3020) \
    X(cuCtxCreate_v3, cuCtxCreate, DRIVER, OP_GPU_INIT, SHAPE_NONE, 11040) \
    X(cuCtxCreate_v4, cuCtxCreate, DRIVER, OP_GPU_INIT, SHAPE_NONE, 12050) \
    X(cuMemCreate, cuMemCreate, DRIVER, OP_PIN_ALLOC, SHAPE_CREATE, 0) \
    X(cuMemMap, cuMemMap, DRIVER, OP_PIN_ALLOC, SHAPE_MAP, 0) \
    X(cuMemUnmap, cuMemUnmap, DRIVER, OP_PIN_FREE, SHAPE_UNMAP, 0) \
    X(cuMemRelease, cuMemRelease, DRIVER, OP_PIN_FREE, SHAPE_RELEASE, 0) \
    HOOK_FORMS(X, cuMemcpy, , _ptds, SHAPE_EITHER_WAY, 0) \
    HOOK_FORMS(X, cuMemcpyAsync, , _ptsz, SHAPE_EITHER_WAY, 0) \
    HOOK_FORMS(X, cuMemcpyHtoD, _v2, _ptds, SHAPE_TO_DEVICE, 3020) \
    HOOK_FORMS(X, cuMemcpyHtoDAsync, _v2, _ptsz, SHAPE_TO_DEVICE, 3020) \
    HOOK_FORMS(X, cuMemcpyDtoH, _v2, _ptds, SHAPE_TO_HOST, 3020) \
    HOOK_FORMS(X, cuMemcpyDtoHAsync, _v2, _ptsz, SHAPE_TO_HOST, 3020) \
    HOOK_FORMS(X, cuMemcpyHtoA, _v2, _ptds, SHAPE_TO_ARRAY, 3020) \
    HOOK_FORMS(X, cuMemcpyHtoAAsync, _v2, _ptsz, SHAPE_TO_ARRAY, 3020) \
    HOOK_FORMS(X, cuMemcpyAtoH, _v2, _ptds, SHAPE_FROM_ARRAY, 3020) \
    HOOK_FORMS(X, cuMemcpyAtoHAsync, _v2, _ptsz, SHAPE_FROM_ARRAY, 3020) \
    HOOK_FORMS(X, cuMemcpy2D, _v2, _ptds, SHAPE_2D, 3020) \
    HOOK_FORMS(X, cuMemcpy2DUnaligned, _v2, _ptds, SHAPE_2D, 3020) \
    HOOK_FORMS(X, cuMemcpy2DAsync, _v2, _ptsz, SHAPE_2D, 3020) \
    HOOK_FORMS(X, cuMemcpy3D, _v2, _ptds, SHAPE_3D, 3020) \
    HOOK_FORMS(X, cuMemcpy3DAsync, _v2, _ptsz, SHAPE_3D, 3020) \
    HOOK_FORMS(X, cuMemcpyWithAttributesAsync, , _ptsz, SHAPE_WITH_ATTRIBUTES, 0) \
    HOOK_FORMS(X, cuMemcpy3DWithAttributesAsync, , _ptsz, SHAPE_GRAPH, 0) \
    HOOK_FORMS(X, cuMemcpyBatchAsync, , _ptsz, SHAPE_BATCH, 0) \
    HOOK_FORMS(X, cuMemcpyBatchAsync, _v2, _ptsz, SHAPE_BATCH, 13000) \
    HOOK_FORMS(X, cuMemcpy3DBatchAsync, , _ptsz, SHAPE_GRAPH, 0) \
    HOOK_FORMS(X, cuMemcpy3DBatchAsync, _v2, _ptsz, SHAPE_GRAPH, 13000) \
    HOOK_GPU(X, cuCtxSynchronize, , SHAPE_WAIT, 0) \
    HOOK_GPU(X, cuCtxSynchronize, _v2, SHAPE_WAIT, 13000) \
    HOOK_GPU(X, cuEventSynchronize, , SHAPE_WAIT, 0) \
    HOOK_STREAM(X, cuStreamSynchronize, SHAPE_WAIT) \
    HOOK_GPU(X, cuEventQuery, , SHAPE_POLL, 0) \
    HOOK_STREAM(X, cuStreamQuery, SHAPE_POLL) \
    HOOK_STREAM(X, cuStreamAddCallback, SHAPE_CALLBACK) \
    HOOK_STREAM(X, cuLaunchHostFunc, SHAPE_CALLBACK) \
    HOOK_FORMS(X, cuLaunchHostFunc, _v2, _ptsz, SHAPE_CALLBACK, 13020) \
    HOOK_GPU(X, cuMemAlloc, _v2, SHAPE_ALLOCATE, 3020) \
    HOOK_GPU(X, cuMemAllocManaged, , SHAPE_ALLOCATE, 0) \
    HOOK_STREAM(X, cuMemAllocAsync, SHAPE_ALLOCATE) \
    HOOK_STREAM(X, cuMemAllocFromPoolAsync, SHAPE_ALLOCATE) \
    HOOK_GPU(X, cuMemAllocPitch, _v2, SHAPE_ALLOCATE_2D, 3020) \
    HOOK_GPU(X, cuMemFree, _v2, SHAPE_FREE, 3020) \
    HOOK_STREAM(X, cuLaunchKernel, SHAPE_LAUNCH) \
    HOOK_STREAM(X, cuLaunchKernelEx, SHAPE_LAUNCH) \
    HOOK_STREAM(X, cuLaunchCooperativeKernel, SHAPE_LAUNCH) \
    HOOK_STREAM(X, cuGraphLaunch, SHAPE_GRAPH) \
    HOOK_GPU(X, cuCtxDestroy, , SHAPE_END_CONTEXT, 0) \
    HOOK_GPU(X, cuCtxDestroy, _v2, SHAPE_END_CONTEXT, 4000) \
    HOOK_GPU(X, cuDevicePrimaryCtxReset, , SHAPE_END_CONTEXT, 0) \
    HOOK_GPU(X, cuDevicePrimaryCtxReset, _v2, SHAPE_END_CONTEXT, 11000) \
    HOOK_GPU(X, cuDevicePrimaryCtxRelease, , SHAPE_LEAVE_CONTEXT, 0) \
    HOOK_GPU(X, cuDevicePrimaryCtxRelease, _v2, SHAPE_LEAVE_CONTEXT, 11000) \
    X(cuptiActivityRegisterCallbacks, cuptiActivityRegisterCallbacks, CUPTI, OP_GPU_WAIT, SHAPE_PROFILER, 0) \
    X(cuptiActivityRegisterTimestampCallback, cuptiActivityRegisterTimestampCallback, CUPTI, OP_GPU_WAIT, SHAPE_PROFILER, 0)
// clang-format on

#define HOOK_ID(symbol, ...) HOOK_##symbol,
enum hook_id { HOOK_TABLE(HOOK_ID) HOOK_COUNT };

struct hook {
    const char *symbol;
    const char *name;
    enum op_id op;
    enum hook_shape shape;
    int since;
};

extern const struct hook HOOKS[HOOK_COUNT];

static inline const struct op *hook_op(enum hook_id id)
{
    return &OPS[HOOKS[id].op];
}

static inline bool hook_is_plain(enum hook_id id)
{
    return HOOKS[id].shape < SHAPE_CREATE;
}

#endif
