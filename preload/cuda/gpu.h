/* The hooks that count or only watch: copies, waits, launches, handles and the end of a context. */
#ifndef PRELOAD_CUDA_GPU_H
#define PRELOAD_CUDA_GPU_H

#include "preload/calls/calls.h"

/* For a hook that is not plain. */
int gpu_invoke(enum hook_id id, hook_fn *real, const uintptr_t *arguments);

/* At exit: reports a launch that nothing has waited for. */
void gpu_stop(void);

/* The caller has waited for the GPU in some other way. */
void gpu_awaited(void);

#endif
