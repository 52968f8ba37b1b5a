/* A reading probes some pages of each block, and adds up their weights by stack. There is one
 * whenever RSS is higher than before, and otherwise at intervals that grow with the run. Each is
 * written at once, so the last survives the job's death. */
#include "sources/wire/blocks.h"

#include <stdlib.h>
#include <unistd.h>

#include "inspect/job/pages.h"
#include "timeline/weighted.h"

#define BLOCKS_MAX 100000
#define STEPS_IN_RSS 512
#define BLOCK_PROBES_MAX 1024
#define PROCESS_PROBES_MAX 8192
#define SURE_ONE_IN 16 /* a single probe or sample may stand for this part of RSS at most */
#define RECORD_STACKS_MAX 100
#define NEW_PEAK_ONE_IN 50
#define SHORTEST_INTERVAL (200 * MILLISECOND)
#define INTERVAL_ONE_IN 20 /* of the time so far */
#define COST_ONE_IN 10

struct block {
    uint64_t start;
    uint64_t size;
    double factor; /* how many bytes each of its own stands for */
    char *stack;   /* in the form of timeline/weighted.h */
    bool may_be_file;
};

/* Both hold struct block, by its start. */
struct process_blocks {
    pid_t pid;
    struct map allocated;
    struct map mapped;
};

static void remove_block(struct blocks *blocks, struct map *map, struct block *block)
{
    if (!block)
        return;
    free(block->stack);
    map_remove(map, block);
    blocks->count--;
}

static void add_block(struct blocks *blocks, struct map *map, struct block block)
{
    remove_block(blocks, map, map_find(map, KEY_OF(block.start)));
    if (!block.size || blocks->count >= BLOCKS_MAX)
        return;
    block.stack = text_copy(text_of(block.stack));
    *(struct block *)map_add(map, KEY_OF(block.start), sizeof block) = block;
    blocks->count++;
}

static void unmap(struct blocks *blocks, struct map *mapped, uint64_t start, uint64_t size)
{
    uint64_t page = (uint64_t)getpagesize();
    uint64_t end = (start + size + page - 1) / page * page;
    for (struct block *block = map_first(mapped), *next; block; block = next) {
        uint64_t block_end = block->start + block->size;
        bool overlaps = block->start < end && block_end > start;
        if (overlaps && block_end > end && !map_find(mapped, KEY_OF(end)))
            add_block(blocks, mapped,
                      (struct block){end, block_end - end, block->factor, block->stack,
                                     block->may_be_file});
        next = map_next(block);
        if (overlaps && block->start < start)
            block->size = start - block->start;
        else if (overlaps)
            remove_block(blocks, mapped, block);
    }
}

static void forget_process(struct blocks *blocks, struct process_blocks *process)
{
    if (!process)
        return;
    struct map *maps[] = {&process->allocated, &process->mapped};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        while (maps[i]->count)
            remove_block(blocks, maps[i], map_first(maps[i]));
        map_free(maps[i]);
    }
    map_remove(&blocks->by_pid, process);
    blocks->has_changed = true;
}

static void forget_samples(struct blocks *blocks)
{
    while (blocks->by_pid.count)
        forget_process(blocks, map_first(&blocks->by_pid));
}

void blocks_forget(struct blocks *blocks, pid_t pid)
{
    heaps_forget(&blocks->heaps, pid);
    forget_process(blocks, map_find(&blocks->by_pid, KEY_OF(pid)));
}

void blocks_free(struct blocks *blocks)
{
    forget_samples(blocks);
    map_free(&blocks->by_pid);
    map_free(&blocks->heaps.by_pid);
}

void blocks_hear(struct blocks *blocks, const struct message *message)
{
    const struct wire_record *record = &message->record;
    if (record->kind == WIRE_HEAP) {
        heaps_hear(&blocks->heaps, blocks->samples->emitter, message);
        return;
    }
    struct process_blocks *process =
        map_obtain(&blocks->by_pid, KEY_OF(record->pid), sizeof *process, SIZE_MAX);
    process->pid = record->pid;
    blocks->has_changed = true;
    if (record->kind == WIRE_FREED && record->bytes) {
        unmap(blocks, &process->mapped, record->addr, (uint64_t)record->bytes);
    } else if (record->kind == WIRE_FREED) {
        remove_block(blocks, &process->allocated,
                     map_find(&process->allocated, KEY_OF(record->addr)));
    } else {
        struct buffer ids = {0};
        int64_t size = max64(record->bytes, 1);
        stacks_list(blocks->stacks, message, &ids);
        add_block(blocks,
                  record->detail == WIRE_FROM_MALLOC ? &process->allocated : &process->mapped,
                  (struct block){record->addr, (uint64_t)size, ratio(record->result, size),
                                 buffer_string(&ids), record->detail == WIRE_FROM_MREMAP});
        buffer_free(&ids);
    }
}

/* What a reading has found in one process. Pages that others share are kept apart, since the
 * kernel's page of zeros looks like one of them and is no part of RSS. */
struct probing {
    int pagemap;
    int64_t rss_bytes; /* the job's */
    double probes_each_byte;
    struct weights own;
    struct weights shared;
};

static double probes_for(const struct probing *probing, const struct block *block)
{
    double probes = (double)block->size * probing->probes_each_byte;
    return probes < BLOCK_PROBES_MAX ? probes : BLOCK_PROBES_MAX;
}

/* One page stands for each of some equal parts. False if the process has gone. */
static bool probe_block(struct probing *probing, const struct block *block, double thinning)
{
    uint64_t page = (uint64_t)getpagesize();
    uint64_t first = block->start / page;
    uint64_t count = (block->start + block->size - 1) / page + 1 - first;
    uint64_t parts = min_size(1 + (size_t)(probes_for(probing, block) * thinning), count);
    int64_t own = 0;
    int64_t shared = 0;
    for (uint64_t part = 0; part < parts; part++) {
        uint64_t from = first + count * part / parts;
        uint64_t to = first + count * (part + 1) / parts;
        struct page_state state;
        if (!pages_probe(probing->pagemap, pages_pick(from, to - from) * page, &state))
            return false;
        if (state.of_file && block->may_be_file)
            continue;
        own += state.resident && state.exclusive;
        shared += state.resident && !state.exclusive;
    }
    int64_t each = round64((double)block->size * block->factor / (double)parts);
    if (block->factor > 2 || (own + shared == 1 && parts > 1))
        each = min64(each, max64(probing->rss_bytes / SURE_ONE_IN, 2 * (int64_t)WIRE_HEAP_STEP));
    weights_add(&probing->own, text_of(block->stack), own * each, SIZE_MAX);
    weights_add(&probing->shared, text_of(block->stack), shared * each, SIZE_MAX);
    return true;
}

static bool probe_process(struct probing *probing, const struct process_blocks *process)
{
    const struct map *maps[] = {&process->allocated, &process->mapped};
    double wanted = 0;
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_each (const struct block, block, maps[i])
            wanted += probes_for(probing, block);
    double thinning = wanted > PROCESS_PROBES_MAX ? PROCESS_PROBES_MAX / wanted : 1;
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_each (const struct block, block, maps[i])
            if (block->stack[0] && !probe_block(probing, block, thinning))
                return false;
    return true;
}

/* Adds `more`, scaled down if it is more than there is room for. Returns the room that is left. */
static int64_t add_within(struct weights *stacks, struct weights *more, int64_t room)
{
    double share = more->total > room ? ratio(room, more->total) : 1;
    weights_each(weight, more)
        weights_add(stacks, map_key(weight), (int64_t)(share * (double)*weight), SIZE_MAX);
    room = max64(room - more->total, 0);
    weights_free(more);
    return room;
}

/* False if the process has gone since its RSS was read. */
static bool read_process(struct blocks *blocks, const struct process_blocks *process,
                         const struct usage *usage, int64_t rss_bytes, struct weights *stacks)
{
    struct probing probing = {pages_open(process->pid), rss_bytes,
                              .probes_each_byte = ratio(STEPS_IN_RSS, max64(rss_bytes, 32 * MIB))};
    if (probing.pagemap < 0) {
        bool is_hidden =
            usage_is_process(process->pid) && !blocks->pagemap_noted &&
            tree_state(blocks->samples->tree, tree_find(blocks->samples->tree, process->pid));
        if (is_hidden)
            emit_note(blocks->samples->emitter, NOTE_NO_HEAP_SITES,
                      "--heap cannot tell who holds the memory of process %d: its pagemap in /proc "
                      "cannot be read.",
                      process->pid);
        blocks->pagemap_noted |= is_hidden;
        return true;
    }
    bool is_whole = probe_process(&probing, process);
    close(probing.pagemap);
    int64_t room =
        add_within(stacks, &probing.own, max64(usage->rss_bytes - or_zero(usage->file_bytes), 0));
    add_within(stacks, &probing.shared, rss_bytes > usage->rss_bytes ? room : 0);
    return is_whole;
}

/* A free that was not heard of could be that of any block. */
static void forget_if_unsure(struct blocks *blocks)
{
    const struct wire_page *page = blocks->stacks->page;
    if (page->dropped != blocks->dropped || page->confined_pid != blocks->confined_pid)
        forget_samples(blocks);
    blocks->dropped = page->dropped;
    blocks->confined_pid = page->confined_pid;
}

static void take_reading(struct blocks *blocks, int64_t rss_bytes, int64_t t_ns)
{
    struct weights stacks = {0};
    bool is_whole = true;
    int64_t began_ns = clock_cpu_used();
    forget_if_unsure(blocks);
    map_each (const struct process_blocks, process, &blocks->by_pid) {
        const struct job_process *live = tree_find(blocks->samples->tree, process->pid);
        if (live && !live->gone_at && live->usage.rss_bytes != ABSENT)
            is_whole &= read_process(blocks, process, &live->usage, rss_bytes, &stacks);
    }
    if (is_whole) {
        weights_thin(&stacks, RECORD_STACKS_MAX);
        struct weighted_list storage = {0};
        struct event event = {EVENT_HOLDERS, t_ns,
                              .holders = {rss_bytes, weighted_write(&storage, &stacks)}};
        emit_event(blocks->samples->emitter, &event);
        weighted_list_free(&storage);
        blocks->has_changed = false;
        blocks->last_rss = rss_bytes;
        blocks->highest_rss = max64(blocks->highest_rss, rss_bytes);
        blocks->due_ns = t_ns + max64(t_ns / INTERVAL_ONE_IN, SHORTEST_INTERVAL);
        blocks->stacks->page->heap_step = max64(blocks->highest_rss / STEPS_IN_RSS, WIRE_HEAP_STEP);
    }
    blocks->rests_until_ns = t_ns + (clock_cpu_used() - began_ns) * COST_ONE_IN;
    weights_free(&stacks);
}

static int64_t job_rss(const struct blocks *blocks)
{
    int64_t total = 0;
    map_each (const struct job_process, process, &blocks->samples->tree->processes)
        if (!process->gone_at && !process->usage.borrows_memory)
            total += or_zero(process->usage.rss_bytes);
    return total;
}

void blocks_read_peak(struct blocks *blocks, int64_t t_ns)
{
    samples_refresh(blocks->samples, blocks->samples->emitter->clock());
    heaps_emit(&blocks->heaps, blocks->samples, t_ns);
    int64_t rss = job_rss(blocks);
    if (rss && rss >= blocks->highest_rss - blocks->highest_rss / NEW_PEAK_ONE_IN &&
        (blocks->has_changed || rss != blocks->last_rss))
        take_reading(blocks, rss, t_ns);
}

void blocks_tick(struct blocks *blocks, int64_t t_ns)
{
    for (struct process_blocks *process = map_first(&blocks->by_pid), *next; process;
         process = next) {
        const struct job_process *live = tree_find(blocks->samples->tree, process->pid);
        next = map_next(process);
        if (!live || live->gone_at)
            blocks_forget(blocks, process->pid);
    }
    heaps_emit(&blocks->heaps, blocks->samples, t_ns);
    if (!blocks->by_pid.count || t_ns < blocks->rests_until_ns)
        return;
    int64_t rss = job_rss(blocks);
    bool is_due = t_ns >= blocks->due_ns && (blocks->has_changed || rss != blocks->last_rss);
    if (rss && (is_due || rss > blocks->highest_rss + blocks->highest_rss / NEW_PEAK_ONE_IN))
        take_reading(blocks, rss, t_ns);
}
