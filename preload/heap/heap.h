/* --heap in the job. Hooks on the allocator pick about one block for each step of bytes, and tell
 * the launcher where it is, who made it and when it is freed. The launcher finds out how much of
 * it is resident. Besides, the totals of glibc's heap are read as the samples come and go. */
#ifndef PRELOAD_HEAP_HEAP_H
#define PRELOAD_HEAP_HEAP_H

#include "common/wire.h"
#include "preload/core/parts.h"
#include "preload/core/shim.h"

/* blocks.c. All preserve errno. */

#define BLOCK_OVERHEAD 16 /* is added to each size, so that even an empty block may be picked */
#define BLOCK_MARK_BITS 15

/* What is left of this thread's step. A hook takes each block off it, and passes the block that
 * makes it negative to blocks_consider. */
extern PER_THREAD int64_t blocks_countdown;

/* How many sampled blocks have each hash, so that most calls of free need only one load. */
extern _Atomic uint8_t blocks_marks[1 << BLOCK_MARK_BITS] __attribute__((visibility("hidden")));

static inline size_t block_hash(const void *block)
{
    return (uintptr_t)block * 0x9e3779b97f4a7c15U >> (64 - BLOCK_MARK_BITS);
}

/* Until this is called, no block is sampled. `usable_size` is the allocator's, or NULL. */
void blocks_start(size_t (*usable_size)(void *), size_t header_bytes);

void blocks_consider(void *block, size_t size, enum wire_block origin);

/* Each comes before the memory can go to anyone else. The first returns whether it is a sample. */
bool blocks_free(void *block);
void blocks_unmap(void *start, size_t size);

/* Whether this is a large sampled block, whose sample is still good at this size. */
bool blocks_still_fits(void *block, size_t size);

/* Such a block has been moved by realloc, and so is gone already. */
void blocks_moved(void *block);

/* totals.c */

/* A sampled block has come, or with a negative weight, is about to go. */
void totals_move(int64_t weight, size_t size);

/* After the allocator has made or freed a sampled block. Preserves errno. */
void totals_update(void);

/* hooks.c */

/* Returns why the job's allocations cannot be sampled, or NULL. */
const char *hooks_start(bool malloc_is_glibcs);

#endif
