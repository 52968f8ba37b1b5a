/* Each process is given the part of its RSS that no earlier process has counted, its unique bytes.
 *
 * A round of probes finds that part, parents first. All processes are probed at the same places, so
 * a page that they share is met again. A page of a file is known by its file and offset. An
 * anonymous page can be shared only through fork, so it is known by its address and family.
 *
 * Between rounds, a new fork has nothing of its own, and whatever anonymous memory a process gains
 * is its own. So a brief peak is seen without a probe. */
#include "inspect/job/sharing.h"

#include <unistd.h>

#include "base/fd.h"
#include "inspect/job/pages.h"

#define OTHERS_FROM_BYTES (16 * MIB) /* held by other processes than the largest */
#define OTHERS_FROM_ONE_IN 20
#define RESIDENT_PROBES 256 /* in the largest process, at least */
#define MAPPING_PROBES_MAX 1024
#define PROCESS_PROBES_MAX 8192 /* past this, the process keeps its earlier figure */
#define CHANCE_PROBES 8
#define ROUND_EVERY (100 * MILLISECOND)
#define COST_ONE_IN 200
#define COST_AHEAD_NS (20 * MILLISECOND)
#define TICK_COST_NS (2 * MILLISECOND)

struct page_key {
    uint64_t device; /* 0 for an anonymous page */
    uint64_t owner;  /* the inode, or the pid of the process whose children share it */
    uint64_t page;   /* in the file, or in the address space */
};

static bool has_memory(const struct job_process *process)
{
    return !process->gone_at && process->verified && process->usage.rss_bytes != ABSENT &&
           process->usage.anon_bytes != ABSENT;
}

static void follow(const struct tree *tree, struct job_process *process)
{
    struct usage *usage = &process->usage;
    const struct job_process *parent = tree_find(tree, process->ppid);
    if (usage->unique_bytes != ABSENT)
        usage->unique_bytes += usage->anon_bytes - usage->unique_at_anon_bytes;
    else if (usage->stat.forked_only && parent)
        usage->unique_bytes = usage->anon_bytes - or_zero(parent->usage.anon_bytes);
    else
        usage->unique_bytes = usage->anon_bytes;
    usage->unique_bytes = max64(usage->unique_bytes, 0);
    usage->unique_at_anon_bytes = usage->anon_bytes;
}

static int64_t largest_rss(const struct tree *tree)
{
    int64_t largest = 0;
    map_each (const struct job_process, process, &tree->processes)
        if (has_memory(process))
            largest = max64(largest, process->usage.rss_bytes);
    return largest;
}

int64_t sharing_total(struct tree *tree)
{
    int64_t unique = 0;
    int64_t rss = 0;
    map_each (struct job_process, process, &tree->processes) {
        if (!has_memory(process))
            continue;
        follow(tree, process);
        unique += min64(process->usage.unique_bytes, process->usage.rss_bytes);
        rss += process->usage.rss_bytes;
    }
    int64_t largest = largest_rss(tree);
    if (rss - largest >= max64(OTHERS_FROM_BYTES, rss / OTHERS_FROM_ONE_IN))
        return max64(unique, largest);
    return ABSENT;
}

struct probing {
    struct map *seen;
    const struct job_process *process;
    bool has_forks;
    int pagemap;
    uint64_t probes;
    int64_t resident_pages; /* these two are estimates */
    int64_t unique_pages;
};

/* Returns whether the page is new. */
static bool count_page(struct map *seen, struct page_key key)
{
    return !map_find(seen, KEY_OF(key)) && map_add(seen, KEY_OF(key), 1);
}

/* Siblings can have different pages at one address, and share them only with their own forks. So
 * only a process without forks is known to share a page with its siblings. */
static bool count_shared_anonymous(const struct probing *probing, uint64_t page)
{
    const struct job_process *process = probing->process;
    struct page_key inherited = {0, (uint64_t)process->ppid, page};
    if (!probing->has_forks)
        return !process->usage.stat.forked_only || count_page(probing->seen, inherited);
    count_page(probing->seen, (struct page_key){0, (uint64_t)process->pid, page});
    return !process->usage.stat.forked_only || !map_find(probing->seen, KEY_OF(inherited));
}

static void probe_mapping(struct probing *probing, const struct proc_mapping *mapping,
                          uint64_t stride)
{
    uint64_t page_bytes = (uint64_t)getpagesize();
    uint64_t count = (mapping->end - mapping->start) / page_bytes;
    uint64_t first = (mapping->inode ? mapping->offset : mapping->start) / page_bytes;
    while (count / stride > MAPPING_PROBES_MAX)
        stride *= 2;
    probing->probes += count / stride;
    if (probing->probes > PROCESS_PROBES_MAX)
        return;
    for (uint64_t from = first - first % stride; from < first + count; from += stride) {
        uint64_t page = pages_pick(from, stride);
        uint64_t address = mapping->start + (page - first) * page_bytes;
        struct page_state state;
        if (page < first || page >= first + count ||
            !pages_probe(probing->pagemap, address, &state) || !state.resident)
            continue;
        struct page_key in_file = {mapping->device, mapping->inode, page};
        probing->resident_pages += (int64_t)stride;
        if (state.of_file
                ? count_page(probing->seen, in_file)
                : state.exclusive || count_shared_anonymous(probing, address / page_bytes))
            probing->unique_pages += (int64_t)stride;
    }
}

static void probe_process(struct sharing *sharing, const struct tree *tree,
                          struct job_process *process)
{
    struct usage *usage = &process->usage;
    struct probing probing = {&sharing->seen, process, .pagemap = pages_open(process->pid)};
    map_each (const struct job_process, other, &tree->processes)
        probing.has_forks |= other->ppid == process->pid && other->usage.stat.forked_only;
    struct buffer maps = {0};
    struct proc_mapping mapping;
    if (probing.pagemap >= 0 && proc_read_whole(process->pid, "maps", &maps))
        for (const char *cursor = maps.data; proc_next_mapping(&cursor, &mapping);)
            if (mapping.readable)
                probe_mapping(&probing, &mapping, sharing->stride);

    /* The probes are scaled up to the RSS only as far as chance explains, since the process may be
     * unmapping memory. They are not scaled down: the kernel's page of zeros is in no RSS. */
    int64_t page_bytes = getpagesize();
    int64_t resident = min64(probing.resident_pages * page_bytes, usage->rss_bytes);
    int64_t whole =
        min64(resident + CHANCE_PROBES * (int64_t)sharing->stride * page_bytes, usage->rss_bytes);
    int64_t unique = min64(probing.unique_pages * page_bytes, resident);
    if (resident && probing.probes <= PROCESS_PROBES_MAX)
        usage->unique_bytes = round64(ratio(unique, resident) * (double)whole);
    buffer_free(&maps);
    fd_close(&probing.pagemap);
}

/* A process that starts later waits for the next round, as its parent's pages may have been counted
 * as exclusive. */
static void begin_round(struct sharing *sharing, struct tree *tree, int64_t now)
{
    bool any_ran = false;
    map_each (const struct job_process, process, &tree->processes)
        any_ran |= process->usage.ran_at > sharing->round_began_at;
    if (!any_ran || sharing_total(tree) == ABSENT)
        return;
    map_each (struct job_process, process, &tree->processes)
        process->usage.awaits_probes = has_memory(process) && process->usage.has_proc;
    sharing->round_began_at = now;
    int64_t most = largest_rss(tree) / getpagesize() / RESIDENT_PROBES;
    for (sharing->stride = 1; (int64_t)sharing->stride * 2 <= most;)
        sharing->stride *= 2;
}

void sharing_probe(struct sharing *sharing, struct tree *tree, int64_t now)
{
    sharing->spent_ns = max64(sharing->spent_ns - (now - sharing->spent_at) / COST_ONE_IN, 0);
    sharing->spent_at = now;
    if (!sharing->stride && tree->processes.count > 1 && sharing->spent_ns < COST_AHEAD_NS / 2 &&
        now - sharing->round_began_at >= ROUND_EVERY)
        begin_round(sharing, tree, now);
    if (!sharing->stride)
        return;
    int64_t limit_ns = sharing->spent_ns + TICK_COST_NS;
    map_each (struct job_process, process, &tree->processes) {
        if (!process->usage.awaits_probes || !has_memory(process))
            continue;
        if (sharing->spent_ns >= limit_ns)
            return;
        int64_t before = clock_cpu_used();
        probe_process(sharing, tree, process);
        process->usage.awaits_probes = false;
        sharing->spent_ns += clock_cpu_used() - before;
    }
    sharing_free(sharing);
}

void sharing_free(struct sharing *sharing)
{
    map_free(&sharing->seen);
    sharing->stride = 0;
}
