/* The real dlsym, for the shim's own use. Every call erases dlerror. */
#ifndef PRELOAD_CUDA_LOOKUP_H
#define PRELOAD_CUDA_LOOKUP_H

/* What the code at `caller` finds under this name: the global scope first, as the loader has it,
 * then its own library and that library's dependencies. */
void *lookup_for_caller(const void *caller, const char *name);

#endif
