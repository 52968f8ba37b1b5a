/* What a copy between host and device moves, read from its arguments. */
#ifndef PRELOAD_CUDA_COPIES_H
#define PRELOAD_CUDA_COPIES_H

#include "preload/calls/ranges.h"

enum memory_kind { MEMORY_OTHER, MEMORY_PAGEABLE, MEMORY_PINNED, MEMORY_UNKNOWN };

struct copy {
    enum memory_kind kind; /* of its side on the host; MEMORY_OTHER unless it has exactly one */
    struct range *range;   /* if it is pinned, and that was seen */
    int64_t bytes;
};

/* Call it first, with the function that the program is about to call. */
void copies_find_driver(enum hook_id id, hook_fn *real);

/* What the driver knows of an address. */
enum memory_kind copies_ask_driver(uintptr_t address);

/* How many copies the call makes, and one of them. */
size_t copies_count(enum hook_id id, const uintptr_t *arguments);
struct copy copies_describe(enum hook_id id, const uintptr_t *arguments, size_t index);

#endif
