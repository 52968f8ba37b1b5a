/* Extremes of the samples, and rates between them. */
#include "analysis/memory.h"

/* A program's RSS starts from nothing, and has its code and libraries after about this long. */
#define SETTLES_IN (25 * MILLISECOND)
#define WRAPPER_EXECS_WITHIN SECOND /* as env and version managers do, at the start */
#define EXEC_RECORDED_WITHIN SECOND
#define PARTS_FROM_SHARE 0.9  /* of the peak */
#define SHARES_MUCH_BELOW 0.8 /* likewise */

static const struct memory_parts NO_PARTS = {ABSENT, ABSENT, ABSENT};

void memory_init(struct memory *memory)
{
    *memory = (struct memory){.highest = event_blank(EVENT_SAMPLE, 0).sample};
    memory->first_bytes = memory->min_bytes = memory->last_bytes = memory->peak_bytes = ABSENT;
    memory->hwm_bytes = memory->first_gpu_bytes = memory->last_gpu_util = memory->cpu.to_ns =
        ABSENT;
    memory->cgroup_tmpfs_bytes = memory->machine_tmpfs_bytes = ABSENT;
    memory->peak_unique_bytes = ABSENT;
    memory->parts = NO_PARTS;
    memory->settled = (struct settled){.first_bytes = ABSENT,
                                       .min_bytes = ABSENT,
                                       .command_pid = ABSENT,
                                       .from_ns = SETTLES_IN,
                                       .pending = true,
                                       .min_before_fall_bytes = ABSENT};
}

void memory_join_late(struct memory *memory)
{
    memory->settled.joined_late = true;
    memory->settled.from_ns = 0;
}

void memory_run(struct memory *memory, const struct run_event *run)
{
    memory->settled.fixed_interval = run->interval_ns != ABSENT;
    if (run->attach_pid != ABSENT)
        memory_join_late(memory);
}

static void raise_unique(struct memory *memory, int64_t bytes, int64_t t_ns)
{
    if (bytes > memory->peak_unique_bytes) {
        memory->peak_unique_bytes = bytes;
        memory->peak_unique_t_ns = t_ns;
    }
}

void memory_process(struct memory *memory, const struct process_event *process, int64_t t_ns)
{
    raise_unique(memory, process->peak_rss_bytes, ABSENT);
    struct settled *settled = &memory->settled;
    /* A covered program's record is written as it starts; another's only some time later. */
    bool starts_now = settled->command_pid == ABSENT && process->coverage != COVERAGE_NONE;
    if (settled->command_pid == ABSENT)
        settled->command_pid = process->pid;
    if (process->pid != settled->command_pid || (process->event != PROCESS_EXEC && !starts_now))
        return;
    if (!settled->joined_late && (t_ns < WRAPPER_EXECS_WITHIN || starts_now))
        settled->first_bytes = settled->min_bytes = ABSENT;
    else if (t_ns - settled->fall_t_ns < EXEC_RECORDED_WITHIN)
        settled->min_bytes = settled->min_before_fall_bytes;
    settled->from_ns = sum64(t_ns, SETTLES_IN);
    settled->pending = true;
}

static void count_settled(struct settled *settled, int64_t rss)
{
    if (settled->first_bytes == ABSENT)
        settled->first_bytes = rss;
    settled->min_bytes = settled->min_bytes == ABSENT ? rss : min64(settled->min_bytes, rss);
    settled->pending = false;
}

/* Unchanged readings are not written, so the last sample before `from_ns` stands for that moment.
 */
static void settle_until(struct memory *memory, int64_t t_ns)
{
    struct settled *settled = &memory->settled;
    if (settled->pending && t_ns > settled->from_ns && !settled->fixed_interval && memory->samples)
        count_settled(settled, memory->last_bytes);
}

static void add_settled(struct memory *memory, int64_t rss, int64_t t_ns)
{
    struct settled *settled = &memory->settled;
    settle_until(memory, t_ns);
    if (rss < memory->last_bytes) {
        settled->fall_t_ns = t_ns;
        settled->min_before_fall_bytes = settled->min_bytes;
    }
    if (t_ns >= settled->from_ns)
        count_settled(settled, rss);
}

/* Subtracts the shared memory that the job has mapped, which is in its RSS already. It uses the
 * highest value so far, since the kernel frees such memory only after it has left the RSS. */
static void add_tmpfs(struct memory *memory, int64_t of_cgroup, int64_t of_machine)
{
    int64_t mapped = or_zero(memory->highest.shmem_bytes);
    if (of_cgroup > mapped)
        memory->cgroup_tmpfs_bytes = max64(memory->cgroup_tmpfs_bytes, of_cgroup - mapped);
    if (of_machine > mapped)
        memory->machine_tmpfs_bytes = max64(memory->machine_tmpfs_bytes, of_machine - mapped);
}

static void add_gpu(struct memory *memory, const struct sample_event *sample, int64_t t_ns)
{
    if (memory->first_gpu_bytes == ABSENT)
        memory->first_gpu_bytes = sample->gpu_memory_bytes;
    memory->gpu_busy_ns +=
        ratio(memory->last_gpu_util, 100) * (double)(t_ns - memory->last_gpu_t_ns);
    memory->last_gpu_util = sample->gpu_util_percent;
    memory->last_gpu_t_ns = t_ns;
}

void cpu_rate_add(struct cpu_rate *rate, int64_t cpu_ns, int64_t t_ns)
{
    int64_t window_ns = difference64(t_ns, rate->to_ns);
    rate->millicores = ABSENT;
    if (cpu_ns == ABSENT || (window_ns != ABSENT && window_ns < CPU_WINDOW))
        return;
    double cores = ratio(max64(cpu_ns - rate->cpu_ns, 0), window_ns);
    *rate = (struct cpu_rate){window_ns == ABSENT ? ABSENT : round64(1000 * cores), rate->to_ns,
                              t_ns, cpu_ns};
}

void memory_sample(struct memory *memory, const struct sample_event *sample, int64_t t_ns)
{
#define KEEP_HIGHEST(field) memory->highest.field = max64(memory->highest.field, sample->field)
    KEEP_HIGHEST(cpu_ns);
    KEEP_HIGHEST(procs);
    KEEP_HIGHEST(faults);
    KEEP_HIGHEST(major_faults);
    KEEP_HIGHEST(swap_bytes);
    KEEP_HIGHEST(shmem_bytes);
    KEEP_HIGHEST(hugetlb_bytes);
    KEEP_HIGHEST(pss_bytes);
    KEEP_HIGHEST(unique_bytes);
    KEEP_HIGHEST(lazy_bytes);
    KEEP_HIGHEST(thp_bytes);
    KEEP_HIGHEST(write_calls);
    KEEP_HIGHEST(memory_pressure_ns);
    KEEP_HIGHEST(gpu_memory_bytes);
    KEEP_HIGHEST(gpu_own_bytes);
    KEEP_HIGHEST(gpu_util_percent);
    add_tmpfs(memory, sample->cgroup_tmpfs_bytes, sample->machine_tmpfs_bytes);
    add_gpu(memory, sample, t_ns);
    cpu_rate_add(&memory->cpu, sample->cpu_ns, t_ns);
    if (sample->hwm_bytes > memory->hwm_bytes) {
        memory->hwm_bytes = sample->hwm_bytes;
        memory->hwm_t_ns = t_ns;
    }
    int64_t rss = sample->rss_bytes;
    if (rss == ABSENT)
        return;
    int64_t unique = sample->unique_bytes == ABSENT ? rss : min64(sample->unique_bytes, rss);
    raise_unique(memory, unique, t_ns);
    trend_add(&memory->rss, rss, t_ns);
    trend_add(&memory->unique, unique, t_ns);
    if (sample->lazy_bytes != ABSENT)
        trend_add(&memory->lazy, sample->lazy_bytes, t_ns);
    add_settled(memory, rss, t_ns);
    if (sample->file_bytes != ABSENT && rss > memory->parts.rss_bytes)
        memory->parts = (struct memory_parts){rss, sample->file_bytes, sample->shmem_bytes};
    if (!memory->samples++)
        memory->first_bytes = memory->min_bytes = rss;
    memory->min_bytes = min64(memory->min_bytes, rss);
    memory->last_bytes = rss;
    memory->last_t_ns = t_ns;
    if (rss > memory->peak_bytes) {
        memory->peak_bytes = rss;
        memory->peak_t_ns = t_ns;
        memory->procs_at_peak = sample->procs;
    }
}

void memory_finish(struct memory *memory, const struct exit_event *exit, int64_t peak_bytes,
                   int64_t t_ns)
{
    trend_finish(&memory->rss, t_ns);
    trend_finish(&memory->unique, t_ns);
    trend_finish(&memory->lazy, t_ns);
    raise_unique(memory, memory->hwm_bytes, ABSENT);
    if (memory->highest.unique_bytes == ABSENT)
        memory->peak_unique_bytes = ABSENT;
    else
        memory->shares_much = ratio(memory->peak_unique_bytes, peak_bytes) < SHARES_MUCH_BELOW;
    settle_until(memory, t_ns);
    add_tmpfs(memory, exit->cgroup_tmpfs_bytes, exit->machine_tmpfs_bytes);
    if (ratio(memory->parts.rss_bytes, peak_bytes) < PARTS_FROM_SHARE)
        memory->parts = NO_PARTS;
}

int64_t memory_gpu_mean_percent(const struct memory *memory)
{
    return memory->highest.gpu_util_percent != ABSENT && memory->last_gpu_t_ns
               ? round64(100 * memory->gpu_busy_ns / (double)memory->last_gpu_t_ns)
               : ABSENT;
}
