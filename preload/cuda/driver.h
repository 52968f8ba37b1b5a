/* The driver's functions that the shim calls itself. The numbers are those of CUDA's headers. */
#ifndef PRELOAD_CUDA_DRIVER_H
#define PRELOAD_CUDA_DRIVER_H

#include "preload/calls/calls.h"

enum { CUDA_OUT_OF_MEMORY = 2, CUDA_NOT_FOUND = 500, CUDA_NOT_READY = 600 };

// clang-format off
#define DRIVER_FUNCTIONS(X)                                                          \
    X(cuDriverGetVersion) X(cuPointerGetAttributes) X(cuStreamIsCapturing)           \
    X(cuThreadExchangeStreamCaptureMode) X(cuStreamQuery) X(cuEventCreate)           \
    X(cuEventRecord) X(cuEventQuery) X(cuEventElapsedTime) X(cuEventDestroy_v2)
// clang-format on

#define DRIVER_ID(name) DRIVER_##name,
enum driver_function { DRIVER_FUNCTIONS(DRIVER_ID) DRIVER_FUNCTION_COUNT };

/* Call it first, with the function that the program is about to call. */
void driver_find(enum hook_id id, hook_fn *real);

/* Gives CUDA_NOT_FOUND if the driver lacks the function. */
int driver_call(enum driver_function function, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d);

#define DRIVER(name, ...) DRIVER_WITH_FOUR(DRIVER_##name, __VA_ARGS__, 0, 0, 0, 0)
#define DRIVER_WITH_FOUR(function, a, b, c, d, ...) \
    driver_call(function, (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d))

/* As 1000 × major + 10 × minor, or 0. */
int driver_version(void);

/* Tells the launcher a fact about this process, unless it has been told. `text` may be NULL. */
void driver_report(enum wire_cuda fact, const char *text);

#endif
