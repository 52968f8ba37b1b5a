/* Keeps each process's latest reading. */
#include "analysis/heap.h"

#define PROCESSES_MAX 100000
#define BYTES_MAX (INT64_MAX / PROCESSES_MAX) /* a file can have any number */

void heap_release(struct heap *heap, int64_t pid)
{
    struct heap_sizes *sizes = map_find(&heap->by_pid, KEY_OF(pid));
    if (!sizes)
        return;
    heap->now.in_use_bytes -= sizes->in_use_bytes;
    heap->now.held_bytes -= sizes->held_bytes;
    heap->stale -= sizes->is_stale;
    map_remove(&heap->by_pid, sizes);
}

/* What it held is no longer counted, so that no finding rests on it. */
static void withdraw(struct heap *heap, int64_t pid, int64_t t_ns)
{
    struct heap_sizes *sizes = map_find(&heap->by_pid, KEY_OF(pid));
    if (!sizes || sizes->is_stale)
        return;
    heap->now.held_bytes -= sizes->held_bytes;
    sizes->held_bytes = 0;
    sizes->is_stale = heap->last_is_stale = true;
    heap->stale++;
    trend_add(&heap->held, heap->now.held_bytes, t_ns);
}

void heap_reading(struct heap *heap, const struct heap_event *reading, int64_t t_ns)
{
    if (reading->in_use_bytes == ABSENT || reading->held_bytes == ABSENT) {
        withdraw(heap, reading->pid, t_ns);
        return;
    }
    heap_release(heap, reading->pid);
    struct heap_sizes *sizes =
        map_obtain(&heap->by_pid, KEY_OF(reading->pid), sizeof *sizes, PROCESSES_MAX);
    if (!sizes)
        return;
    heap->now.in_use_bytes += sizes->in_use_bytes = min64(reading->in_use_bytes, BYTES_MAX);
    heap->now.held_bytes += sizes->held_bytes = min64(reading->held_bytes, BYTES_MAX);
    heap->peak_in_use_bytes = max64(heap->peak_in_use_bytes, heap->now.in_use_bytes);
    heap->last_is_stale = heap->stale;
    trend_add(&heap->in_use, heap->now.in_use_bytes, t_ns);
    trend_add(&heap->held, heap->now.held_bytes, t_ns);
}

void heap_finish(struct heap *heap, int64_t t_ns)
{
    trend_finish(&heap->in_use, t_ns);
    trend_finish(&heap->held, t_ns);
    map_free(&heap->by_pid);
}
