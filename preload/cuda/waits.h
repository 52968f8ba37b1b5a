/* The ways in which a thread waits for the GPU. Each function calls `real`, returns its result, and
 * counts the part that was waiting as a call of gpu_wait. */
#ifndef PRELOAD_CUDA_WAITS_H
#define PRELOAD_CUDA_WAITS_H

#include "preload/cuda/copies.h"

struct timed {
    int result;
    int64_t start_ns;
    int64_t end_ns;
};

int waits_synchronise(hook_fn *real, const uintptr_t *arguments);
int waits_poll(hook_fn *real, const uintptr_t *arguments);
int waits_launch(hook_fn *real, const uintptr_t *arguments);
int waits_free(hook_fn *real, const uintptr_t *arguments);

/* Gives the part of the call that was copying. For a batch, `copy` has the bytes of all. */
struct timed waits_copy(enum hook_id id, hook_fn *real, const uintptr_t *arguments,
                        struct copy copy);

/* Before any hooked call but a poll: the thread has turned to something else. */
void waits_end_polling(const uintptr_t *arguments);

/* Counts a copy or a wait, or sends a record for it. `bytes` may be WIRE_UNKNOWN. */
void waits_count(enum op_id op, int64_t start_ns, int64_t end_ns, int64_t bytes,
                 const uintptr_t *arguments);

#endif
