/* Extremes of the samples, and rates between them. */
#include "analysis/memory.h"

/* The kernel books the time of running threads in ticks, so a shorter window is mostly noise. */
#define CPU_WINDOW (40 * MILLISECOND)

void memory_init(struct memory *memory)
{
    *memory = (struct memory){.highest = event_blank(EVENT_SAMPLE, 0).sample};
    memory->first_bytes = memory->min_bytes = memory->last_bytes = memory->peak_bytes = ABSENT;
    memory->hwm_bytes = memory->first_gpu_bytes = memory->last_gpu_util = memory->cpu.to_ns =
        ABSENT;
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

static void add_cpu(struct cpu_rate *rate, int64_t cpu_ns, int64_t t_ns)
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
    KEEP_HIGHEST(pss_bytes);
    KEEP_HIGHEST(write_calls);
    KEEP_HIGHEST(memory_pressure_ns);
    KEEP_HIGHEST(gpu_memory_bytes);
    KEEP_HIGHEST(gpu_own_bytes);
    KEEP_HIGHEST(gpu_util_percent);
    add_gpu(memory, sample, t_ns);
    add_cpu(&memory->cpu, sample->cpu_ns, t_ns);
    if (sample->hwm_bytes > memory->hwm_bytes) {
        memory->hwm_bytes = sample->hwm_bytes;
        memory->hwm_t_ns = t_ns;
    }
    int64_t rss = sample->rss_bytes;
    if (rss == ABSENT)
        return;
    trend_add(&memory->rss, rss, t_ns);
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
