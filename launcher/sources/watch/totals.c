/* Sums over the tree. */
#include "sources/watch/totals.h"

void totals_init(struct totals *totals)
{
    struct event empty = event_blank(EVENT_SAMPLE, 0);
    *totals = (struct totals){.floor = empty.sample,
                              .base = empty.sample,
                              .highest_hwm = ABSENT,
                              .pressure_base = {ABSENT, ABSENT, ABSENT}};
}

static void add_process(struct sample_event *total, const struct usage *usage)
{
    if (usage->has_stat) {
        total->faults = sum64(total->faults, usage->stat.faults);
        total->major_faults = sum64(total->major_faults, usage->stat.major_faults);
    }
    total->read_bytes = sum64(total->read_bytes, usage->read_bytes);
    total->write_bytes = sum64(total->write_bytes, usage->write_bytes);
    total->write_calls = sum64(total->write_calls, usage->write_calls);
    total->procs += !usage->has_stat || usage->stat.state != 'Z' || usage->stat.threads > 1;
    if (usage->rss_bytes == ABSENT)
        return;
    total->rss_bytes = sum64(total->rss_bytes, usage->rss_bytes);
    total->data_bytes = sum64(total->data_bytes, usage->data_bytes);
    total->anon_bytes = sum64(total->anon_bytes, usage->anon_bytes);
    total->file_bytes = sum64(total->file_bytes, usage->file_bytes);
    total->shmem_bytes = sum64(total->shmem_bytes, usage->shmem_bytes);
    total->swap_bytes = sum64(total->swap_bytes, usage->swap_bytes);
    if (usage->hugetlb_bytes)
        total->hugetlb_bytes = sum64(total->hugetlb_bytes, usage->hugetlb_bytes);
}

/* A child's counts move to its parent when it is reaped, and may be missed for a moment. */
static int64_t cumulative(const struct tree *tree, int64_t value, int64_t *floor, int64_t *base)
{
    if (!tree->children && *base == ABSENT)
        *base = value;
    return *floor = max64(*floor, difference64(value, or_zero(*base)));
}

void totals_add_up(struct totals *totals, const struct tree *tree, struct sample_event *total)
{
    const struct children *reaped = tree->children;
    total->procs = 0;
    /* Each way of counting CPU time misses some: the kernel's totals lack children that nobody
     * waited for, and sampling lacks the short-lived. */
    int64_t by_kernel = reaped ? reaped->cpu_ns : 0;
    int64_t by_sampling = tree->departed_cpu_ns;
    map_each (const struct job_process, process, &tree->processes) {
        const struct usage *usage = &process->usage;
        totals->highest_hwm = max64(totals->highest_hwm, usage->hwm_bytes);
        totals->saw_stat |= usage->has_stat;
        by_sampling += or_zero(usage->cpu_ns);
        if (process->gone_at || !process->verified)
            continue;
        by_kernel += or_zero(usage->cpu_ns) + or_zero(usage->stat.children_cpu_ns);
        add_process(total, usage);
    }
    total->cpu_ns = max64(by_kernel, by_sampling);
    if (reaped && total->faults != ABSENT) {
        total->faults += reaped->faults;
        total->major_faults += reaped->major_faults;
    }
    if (total->faults == 0) /* a kernel that does not count them */
        total->faults = total->major_faults = ABSENT;

#define CUMULATIVE(field) \
    total->field = cumulative(tree, total->field, &totals->floor.field, &totals->base.field)
    CUMULATIVE(cpu_ns);
    CUMULATIVE(faults);
    CUMULATIVE(major_faults);
    CUMULATIVE(read_bytes);
    CUMULATIVE(write_bytes);
    CUMULATIVE(write_calls);
    total->hwm_bytes = totals->highest_hwm;
}

static bool comes_before(struct share a, struct share b)
{
    return a.bytes != b.bytes ? a.bytes > b.bytes : a.pid < b.pid;
}

struct share_list totals_shares(const struct tree *tree, struct share *shares, size_t count)
{
    size_t used = 0;
    map_each (const struct job_process, process, &tree->processes) {
        struct share share = {process->pid, process->usage.rss_bytes};
        if (process->gone_at || !process->verified || share.bytes == ABSENT ||
            (used == count && !comes_before(share, shares[count - 1])))
            continue;
        size_t at = used < count ? used++ : count - 1;
        for (; at > 0 && comes_before(share, shares[at - 1]); at--)
            shares[at] = shares[at - 1];
        shares[at] = share;
    }
    return (struct share_list){shares, used};
}

void totals_add_pressure(struct totals *totals, struct sample_event *total)
{
    static const char *const RESOURCES[] = {"cpu", "memory", "io"};
    int64_t *fields[] = {&total->cpu_pressure_ns, &total->memory_pressure_ns,
                         &total->io_pressure_ns};
    for (size_t i = 0; i < COUNT_OF(RESOURCES); i++) {
        int64_t stalled = proc_read_pressure(RESOURCES[i]);
        if (totals->pressure_base[i] == ABSENT)
            totals->pressure_base[i] = stalled;
        *fields[i] = difference64(stalled, totals->pressure_base[i]);
    }
}
