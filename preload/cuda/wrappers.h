/* Wrappers for function pointers that a program looks up at run time. */
#ifndef PRELOAD_CUDA_WRAPPERS_H
#define PRELOAD_CUDA_WRAPPERS_H

#include "preload/calls/calls.h"

/* The two forms of the driver's lookup are wrapped like hooks, but not timed. */
enum { LOOKUP_4_ARGUMENTS = HOOK_COUNT, LOOKUP_5_ARGUMENTS, NOT_WRAPPED };

/* The hook_id or lookup form that has this symbol, or NOT_WRAPPED. */
int wrappers_identify(const char *symbol);

/* A function that behaves as `real` and is timed. The same arguments give the same pointer, and
 * NULL stays NULL. */
void *wrappers_wrap(int id, void *real);

/* Calls `real` as the wrapper for `id` would. */
int wrappers_invoke(int id, hook_fn *real, const uintptr_t *arguments);

#endif
