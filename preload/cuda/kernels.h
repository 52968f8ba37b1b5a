/* With --profile, has CUPTI time each kernel, and passes the times on. These functions are in
 * profile/kernels.c, so in the plain shim they are NULL. */
#ifndef PRELOAD_CUDA_KERNELS_H
#define PRELOAD_CUDA_KERNELS_H

#include <stdbool.h>

#include "preload/core/parts.h"

/* Before a context is made. Call driver_find first. */
OPTIONAL void kernels_start(void);

/* After a launch. The launcher can then tell if the process ends without its last report. */
OPTIONAL void kernels_expect(void);

/* After a wait for the GPU. Unless `at_once`, it acts only now and then. */
OPTIONAL void kernels_collect(bool at_once);

/* Before the program starts a profiler of its own: CUPTI serves one at a time. */
OPTIONAL void kernels_give_way(void);

#endif
