/* What a copy between host and device moves, read from its arguments. Call driver_find first. */
#ifndef PRELOAD_CUDA_COPIES_H
#define PRELOAD_CUDA_COPIES_H

#include "preload/calls/ranges.h"

enum memory_kind { MEMORY_OTHER, MEMORY_PAGEABLE, MEMORY_PINNED, MEMORY_UNKNOWN };

struct copy {
    enum memory_kind kind; /* of its side on the host; MEMORY_OTHER unless it has exactly one */
    struct range *range;   /* if it is pinned, and that was seen */
    int64_t bytes;
};

/* What the driver knows of an address. */
enum memory_kind copies_ask_driver(uintptr_t address);

/* How many copies the call makes, and one of them. */
size_t copies_count(enum hook_id id, const uintptr_t *arguments);
struct copy copies_describe(enum hook_id id, const uintptr_t *arguments, size_t index);

bool hook_is_asynchronous(enum hook_id id);

/* Whether stream 0 means the calling thread's own default stream. */
bool hook_is_per_thread(enum hook_id id);

/* The stream in which the call copies. */
uintptr_t copies_stream(enum hook_id id, const uintptr_t *arguments);

#endif
