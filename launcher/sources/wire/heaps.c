/* A process sends its totals only while it allocates or frees. What is held also depends on its
 * RSS, which a trim or a first touch changes, so that is worked out here at each tick. */
#include "sources/wire/heaps.h"

#include <stdlib.h>

#define STEP_BYTES 65536
#define STEP_ONE_IN 200
#define SHORTEST_INTERVAL (50 * MILLISECOND)
#define NEW_PEAK_ONE_IN 50

struct process_heap {
    int64_t in_use_bytes; /* ABSENT while it is out of date */
    int64_t free_bytes;
    int64_t inherited_bytes;
    struct heap_event written;
    int64_t highest_bytes; /* in use, of those written */
    int64_t due_ns;
};

static int64_t amount(int64_t bytes)
{
    return min64(max64(bytes, 0), WIRE_BLOCK_MAX);
}

void heaps_hear(struct heaps *heaps, struct emitter *emitter, const struct message *message)
{
    const struct wire_record *record = &message->record;
    if (message->text.size)
        emit_note(emitter, NOTE_NO_HEAP,
                  "--heap cannot read the heap's totals in process %d: %.*s.", record->pid,
                  TEXT_ARGS(message->text));
    struct process_heap *process =
        map_obtain(&heaps->by_pid, KEY_OF(record->pid), sizeof *process, SIZE_MAX);
    if (!process->written.pid)
        process->written = (struct heap_event){record->pid, ABSENT, ABSENT};
    process->in_use_bytes = record->bytes == WIRE_UNKNOWN ? ABSENT : amount(record->bytes);
    process->free_bytes = amount(record->result);
    process->inherited_bytes = amount(record->data_before);
}

void heaps_forget(struct heaps *heaps, pid_t pid)
{
    struct process_heap *process = map_find(&heaps->by_pid, KEY_OF(pid));
    if (process)
        map_remove(&heaps->by_pid, process);
}

/* Free chunks stay free when a trim has released their pages, so they count as held only as far as
 * they can be resident. What a fork inherited is left to its parent, while that has totals. */
static struct heap_event reading_of(const struct heaps *heaps, const struct process_heap *process,
                                    const struct job_process *live)
{
    if (process->in_use_bytes == ABSENT || live->usage.anon_bytes == ABSENT)
        return (struct heap_event){live->pid, ABSENT, ABSENT};
    int64_t own = process->in_use_bytes;
    int64_t room = live->usage.anon_bytes - own;
    if (process->inherited_bytes && map_find(&heaps->by_pid, KEY_OF(live->ppid))) {
        own = max64(own - process->inherited_bytes, 0);
        room = min64(room, or_zero(live->usage.unique_bytes) - own);
    }
    return (struct heap_event){live->pid, own, min64(max64(room, 0), process->free_bytes)};
}

static bool has_moved(int64_t now, int64_t then)
{
    if (now == ABSENT || then == ABSENT)
        return now != then;
    return llabs(now - then) >= max64(STEP_BYTES, then / STEP_ONE_IN);
}

static void emit_if_moved(struct process_heap *process, struct heap_event reading,
                          struct emitter *emitter, int64_t t_ns)
{
    bool is_peak = or_zero(reading.in_use_bytes) >
                   process->highest_bytes + process->highest_bytes / NEW_PEAK_ONE_IN;
    if ((t_ns < process->due_ns && !is_peak) ||
        (!has_moved(reading.in_use_bytes, process->written.in_use_bytes) &&
         !has_moved(reading.held_bytes, process->written.held_bytes)))
        return;
    emit_event(emitter, &(struct event){EVENT_HEAP, t_ns, .heap = reading});
    process->written = reading;
    process->highest_bytes = max64(process->highest_bytes, or_zero(reading.in_use_bytes));
    process->due_ns = t_ns + SHORTEST_INTERVAL;
}

void heaps_emit(struct heaps *heaps, const struct samples *samples, int64_t t_ns)
{
    /* A record that was lost may have had newer totals. */
    uint64_t dropped = samples->tree->page ? samples->tree->page->dropped : 0;
    if (dropped != heaps->dropped)
        map_each (struct process_heap, process, &heaps->by_pid)
            process->in_use_bytes = ABSENT;
    heaps->dropped = dropped;
    for (struct process_heap *process = map_first(&heaps->by_pid), *next; process; process = next) {
        const struct job_process *live = tree_find(samples->tree, (pid_t)process->written.pid);
        next = map_next(process);
        if (!live || live->gone_at)
            map_remove(&heaps->by_pid, process);
        else if (live->usage.rss_bytes > 0)
            emit_if_moved(process, reading_of(heaps, process, live), samples->emitter, t_ns);
    }
}
