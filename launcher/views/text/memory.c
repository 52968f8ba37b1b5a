/* One line for every run. Each further one appears only when it changes how that is to be read. */
#include "views/text/memory.h"

#include <inttypes.h>

#include "base/units.h"

#define SPARK_FROM_SAMPLES 4
#define SPARK_WIDTH 16
#define MOSTLY_FROM_BYTES (64 * MIB) /* more than the code and libraries of most programs */
#define MOSTLY_SHARE (2.0 / 3)
#define TMPFS_FROM_BYTES (32 * MIB)
#define TMPFS_FROM_SHARE 0.1 /* of the peak */
#define HOLDERS_SHOWN 5
#define SLIGHT_SHARE 0.02   /* of the peak: a process that gets no row */
#define SUM_FROM_SHARE 0.05 /* of the peak, held by others than the largest */

static void sparkline(struct buffer *out, const struct memory *memory)
{
    static const char *const BARS[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    buffer_puts(out, "   ");
    for (int i = 0; i < SPARK_WIDTH; i++) {
        struct range range =
            trend_between(&memory->rss, (double)i / SPARK_WIDTH, (i + 1.0) / SPARK_WIDTH);
        size_t height = (size_t)round64(7 * ratio(range.high, memory->peak_bytes));
        buffer_puts(out, BARS[min_size(height, COUNT_OF(BARS) - 1)]);
    }
}

static bool peak_was_sampled(const struct analysis *run)
{
    return run->memory.samples && run->memory.peak_bytes >= memory_near(run->peak_rss_bytes);
}

/* Whether pages that are counted twice could be much of the peak. */
static bool peak_is_a_sum(const struct analysis *run)
{
    const struct processes *processes = &run->processes;
    int64_t largest_bytes = processes->at_peak_count ? processes->at_peak[0].rss_bytes : 0;
    return run->memory.procs_at_peak > 1 && peak_was_sampled(run) &&
           ratio(largest_bytes, run->memory.peak_bytes) <= 1 - SUM_FROM_SHARE;
}

static void memory_peak(struct buffer *out, const struct analysis *run)
{
    const struct memory *memory = &run->memory;
    buffer_printf(out, "peak %s", label_bytes(run->peak_rss_bytes).s);
    if (!memory->samples)
        buffer_puts(out, " (the kernel's high-water mark; no sample was taken)");
    else if (peak_was_sampled(run))
        buffer_printf(out, " at %s", label_duration(memory->peak_t_ns).s);
    else if (memory->hwm_bytes >= memory_near(run->peak_rss_bytes))
        buffer_printf(out, " between samples, before %s", label_duration(memory->hwm_t_ns).s);
    else
        buffer_puts(out, " between samples");
}

static bool is_most_of_peak(const struct memory_parts *parts, int64_t bytes)
{
    return bytes >= MOSTLY_FROM_BYTES && ratio(bytes, parts->rss_bytes) > MOSTLY_SHARE;
}

static void tmpfs_line(struct buffer *out, const struct analysis *run, int64_t bytes,
                       const char *whose)
{
    if (bytes >= TMPFS_FROM_BYTES && ratio(bytes, run->peak_rss_bytes) >= TMPFS_FROM_SHARE)
        buffer_printf(out,
                      INDENT "up to %s more went into tmpfs, such as /dev/shm (the whole %s, other "
                             "jobs included)\n",
                      label_bytes(bytes).s, whose);
}

static void kind_lines(struct buffer *out, const struct analysis *run)
{
    const struct memory *memory = &run->memory;
    const struct memory_parts *parts = &memory->parts;
    if (is_most_of_peak(parts, parts->file_bytes))
        buffer_printf(out,
                      INDENT "%s of the peak is mapped files, which the kernel can take back\n",
                      label_percent(ratio(parts->file_bytes, parts->rss_bytes)).s);
    /* CUDA's pinned allocations count as shared, and have a line of their own. */
    if (is_most_of_peak(parts, difference64(parts->shmem_bytes, run->pins.at_memory_peak_bytes)))
        buffer_printf(out, INDENT "%s of the peak is shared memory, or files mapped from tmpfs\n",
                      label_percent(ratio(parts->shmem_bytes, parts->rss_bytes)).s);
    if (memory->highest.hugetlb_bytes > 0)
        buffer_printf(out, INDENT "up to %s more was in hugetlb pages%s\n",
                      label_bytes(memory->highest.hugetlb_bytes).s,
                      memory->highest.procs > 1 ? ", summed over the processes" : "");
    tmpfs_line(out, run, memory->cgroup_tmpfs_bytes, "cgroup");
    tmpfs_line(out, run, memory->machine_tmpfs_bytes, "machine");
    if (or_zero(memory->highest.swap_bytes) >= MIB)
        buffer_printf(out, INDENT "up to %s more was swapped out\n",
                      label_bytes(memory->highest.swap_bytes).s);
}

void memory_write(struct buffer *out, const struct analysis *run, const struct style *style)
{
    const struct memory *memory = &run->memory;
    put_label(out, style, "memory");
    if (run->peak_rss_bytes == ABSENT) {
        buffer_puts(out, "not measured\n");
        return;
    }
    memory_peak(out, run);
    if (memory->settled.min_bytes != ABSENT)
        buffer_printf(out, "   first %s  min %s  last %s",
                      label_bytes(memory->settled.first_bytes).s,
                      label_bytes(memory->settled.min_bytes).s, label_bytes(memory->last_bytes).s);
    if (memory->samples >= SPARK_FROM_SAMPLES)
        sparkline(out, memory);
    buffer_putc(out, '\n');

    bool has_pss = memory->highest.pss_bytes != ABSENT;
    if (peak_is_a_sum(run))
        buffer_printf(out,
                      INDENT "the peak is a sum over %" PRId64
                             " processes: pages that they share count in each%s\n",
                      memory->procs_at_peak, has_pss ? "" : " (see --pss)");
    if (has_pss)
        buffer_printf(out, INDENT "peak PSS %s, with shared pages counted once\n",
                      label_bytes(memory->highest.pss_bytes).s);
    kind_lines(out, run);
}

/* For when it is not known who held the peak. */
static void largest_lines(struct buffer *out, const struct processes *processes,
                          const struct style *style)
{
    struct buffer text = {0};
    buffer_printf(&text, "largest of %" PRId64 " processes", processes->count);
    put_heading(out, style, buffer_string(&text), ROW_NAME_WIDTH);
    buffer_printf(out, "%7s %10s %10s\n", "pid", "peak RSS", "CPU");
    buffer_free(&text);
    for (size_t i = 0; i < processes->largest_count; i++) {
        const struct process_figures *process = &processes->largest[i];
        put_row_name_ends(out, text_of(process->label));
        buffer_printf(out, "%7" PRId64 " %10s %10s\n", process->pid,
                      label_bytes(process->peak_rss_bytes).s, label_duration(process->cpu_ns).s);
    }
}

static void holder_row(struct buffer *out, const struct holder *holder, int64_t peak_bytes)
{
    const struct process_figures *process = &holder->process;
    put_row_name_ends(out, text_of(process->label[0] ? process->label : "a process"));
    buffer_printf(
        out, "%7" PRId64 " %10s %10s %10s\n", process->pid, label_bytes(holder->rss_bytes).s,
        label_percent(ratio(holder->rss_bytes, peak_bytes)).s, label_duration(process->cpu_ns).s);
}

static void holder_lines(struct buffer *out, const struct analysis *run, const struct style *style)
{
    const struct processes *processes = &run->processes;
    const struct holder *holders = processes->at_peak;
    bool sampled = peak_was_sampled(run);
    int64_t peak_bytes = sampled ? run->memory.peak_bytes : holders[0].rss_bytes;
    int64_t others = sampled ? run->memory.procs_at_peak : 1;
    int64_t others_bytes = peak_bytes;
    put_heading(out, style, "at the peak", ROW_NAME_WIDTH);
    buffer_printf(out, "%7s %10s %10s %10s\n", "pid", "RSS", "share", "CPU in all");
    for (size_t i = 0; i < min_size(processes->at_peak_count, HOLDERS_SHOWN); i++) {
        if (i && ratio(holders[i].rss_bytes, peak_bytes) < SLIGHT_SHARE)
            break;
        holder_row(out, &holders[i], peak_bytes);
        others = difference64(others, 1);
        others_bytes = difference64(others_bytes, holders[i].rss_bytes);
    }
    if (others <= 0 || ratio(others_bytes, peak_bytes) < SLIGHT_SHARE)
        return;
    struct buffer text = {0};
    buffer_printf(&text, "%" PRId64 " more", others);
    put_row_name(out, buffer_text(&text));
    buffer_printf(out, "%7s %10s %10s\n", "", label_bytes(others_bytes).s,
                  label_percent(ratio(others_bytes, peak_bytes)).s);
    buffer_free(&text);
}

static bool command_held_it_all(const struct analysis *run)
{
    const struct holder *largest = &run->processes.at_peak[0];
    return run->processes.at_peak_count &&
           largest->process.pid == run->memory.settled.command_pid &&
           ratio(largest->rss_bytes, max64(run->memory.peak_bytes, 1)) > 1 - SLIGHT_SHARE;
}

void memory_write_processes(struct buffer *out, const struct analysis *run,
                            const struct style *style)
{
    const struct processes *processes = &run->processes;
    if (processes->count < 2 || command_held_it_all(run))
        return;
    if (processes->at_peak_count)
        holder_lines(out, run, style);
    else if (processes->largest_count)
        largest_lines(out, processes, style);
}
