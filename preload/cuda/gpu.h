/* What the shim does at each of CUDA's hooked functions. */
#ifndef PRELOAD_CUDA_GPU_H
#define PRELOAD_CUDA_GPU_H

#include "preload/calls/calls.h"

/* Calls `real`, and records, counts or watches that call as its row in hooks.h says. */
int gpu_invoke(enum hook_id id, hook_fn *real, const uintptr_t *arguments);

/* At exit: reports a launch that nothing has waited for. */
void gpu_stop(void);

#endif
