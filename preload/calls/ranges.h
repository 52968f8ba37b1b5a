/* The memory that this process has pinned, so that a copy can be attributed to its range. */
#ifndef PRELOAD_CALLS_RANGES_H
#define PRELOAD_CALLS_RANGES_H

#include <stddef.h>

#include "common/wire.h"
#include "preload/calls/calls.h"

struct range {
    _Atomic uintptr_t key;   /* its address or handle; 0 while the entry is free */
    _Atomic uintptr_t start; /* of a handle: where it is mapped, or 0 */
    _Atomic size_t size;
    struct wire_counter *counter; /* stays with the entry */
    bool counts_copies;           /* false for memory that is meant for kernels to read */
    bool is_handle;
    bool released; /* a handle, which lives on while it is mapped */
};

static inline bool range_holds(const struct range *range, uintptr_t address)
{
    uintptr_t start = range->start;
    return start && address - start < range->size;
}

/* After a pin has succeeded. */
void ranges_add(enum hook_id id, const uintptr_t *arguments, const struct wire_record *record);

/* How many have been added so far, and at most how many there are. */
unsigned ranges_added(void);
size_t ranges_in_use(void);

/* These return NULL if there is none. */
struct range *ranges_find(uintptr_t key);
struct range *ranges_holding(uintptr_t address);

/* Like ranges_holding, but it may miss one, and is quick however many there are. */
struct range *ranges_guess(uintptr_t address);

/* Forgets a range, and gives the record what was copied, if that is known. */
void ranges_end(struct range *range, struct wire_record *record);

/* After a context has ended: reports and forgets the ranges for which `is_gone` holds. */
void ranges_sweep(bool (*is_gone)(uintptr_t address));

#endif
