/* An unsorted table, so that it needs no lock, with a cache of recent hits in front. */
#include "preload/calls/ranges.h"

#include "preload/calls/counters.h"
#include "preload/core/channel.h"
#include "preload/core/shim.h"

#define RANGES_MAX 8192
#define CACHE_BITS 11
#define FIBONACCI_HASH 0x9e3779b97f4a7c15U
#define FLAGS_ARGUMENT 2
#define MAP_TO_DEVICE 2 /* the same bit for allocating and registering, in both APIs */

static struct range ranges[RANGES_MAX];
static _Atomic size_t used;
static atomic_uint added;
static _Atomic uint16_t cache[1 << CACHE_BITS];

static struct range *claim(uintptr_t key)
{
    for (size_t i = 0; i < RANGES_MAX; i++) {
        uintptr_t none = 0;
        if (ranges[i].key || !atomic_compare_exchange_strong(&ranges[i].key, &none, key))
            continue;
        size_t seen = used;
        while (seen <= i && !atomic_compare_exchange_weak(&used, &seen, i + 1)) {
        }
        return &ranges[i];
    }
    return NULL;
}

static bool is_for_kernels(enum hook_id id, const uintptr_t *arguments)
{
    bool has_flags =
        id != HOOK_cudaMallocHost && id != HOOK_cuMemAllocHost && id != HOOK_cuMemAllocHost_v2;
    return HOOKS[id].shape == SHAPE_CREATE ||
           (has_flags && arguments[FLAGS_ARGUMENT] & MAP_TO_DEVICE);
}

void ranges_add(enum hook_id id, const uintptr_t *arguments, const struct wire_record *record)
{
    struct range *range = record->addr && record->bytes > 0 ? claim(record->addr) : NULL;
    if (!range)
        return;
    if (!range->counter || range->counter->pid != record->pid)
        range->counter = counters_claim(WIRE_SUBJECT_RANGE);
    range->counts_copies = range->counter && !is_for_kernels(id, arguments);
    if (range->counts_copies) {
        wire_take(range->counter);
        range->counter->addr = record->addr;
    }
    range->is_handle = HOOKS[id].shape == SHAPE_CREATE;
    range->released = false;
    range->size = (size_t)record->bytes;
    range->start = range->is_handle ? 0 : record->addr;
    added++;
}

unsigned ranges_added(void)
{
    return added;
}

size_t ranges_in_use(void)
{
    return used;
}

struct range *ranges_find(uintptr_t key)
{
    for (size_t i = 0, count = used; key && i < count; i++)
        if (ranges[i].key == key)
            return &ranges[i];
    return NULL;
}

static _Atomic uint16_t *cache_entry(uintptr_t address)
{
    return &cache[(address >> 12) * FIBONACCI_HASH >> (64 - CACHE_BITS)];
}

struct range *ranges_guess(uintptr_t address)
{
    struct range *range = &ranges[*cache_entry(address)];
    return range_holds(range, address) ? range : NULL;
}

struct range *ranges_holding(uintptr_t address)
{
    for (size_t i = 0, count = used; i < count; i++) {
        if (range_holds(&ranges[i], address)) {
            *cache_entry(address) = (uint16_t)i;
            return &ranges[i];
        }
    }
    return NULL;
}

void ranges_end(struct range *range, struct wire_record *record)
{
    if (range->counts_copies && range->counter->pid == record->pid) {
        range->counter->addr = 0;
        record->copied_bytes = range->counter->bytes;
        record->copies = range->counter->count;
    }
    range->start = 0;
    range->key = 0;
}

void ranges_sweep(bool (*is_gone)(uintptr_t address))
{
    for (struct range *range = ranges; range < ranges + used; range++) {
        if (!range->start || range->is_handle || !is_gone(range->start))
            continue;
        struct wire_record record;
        channel_quick_record(&record, WIRE_RANGE);
        record.addr = range->key;
        ranges_end(range, &record);
        channel_send(&record, NULL);
    }
}
