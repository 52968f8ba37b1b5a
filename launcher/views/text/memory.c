/* The summary's lines and tables on memory: how much, of what kind, and in which processes. Every
 * run has the first line. The others appear only when they change how the peak is to be read. */
#include <inttypes.h>
#include <stdio.h>

#include "views/text/summary.h"

#define SPARK_FROM_SAMPLES 4
#define SPARK_WIDTH 16
#define MOSTLY_FROM_BYTES (64 * MIB) /* more than the code and libraries of most programs */
#define MOSTLY_SHARE (2.0 / 3)
#define MUCH_FROM_BYTES (32 * MIB)
#define MUCH_SHARE 0.25
#define TMPFS_FROM_BYTES (32 * MIB)
#define TMPFS_FROM_SHARE 0.1 /* of the peak */
#define SLIGHT_SHARE 0.02    /* of the peak: a process that gets no row */
#define SUM_FROM_SHARE 0.05  /* of the peak, held by others than the largest */

static void sparkline(struct buffer *out, const struct trend *trend, int64_t peak_bytes)
{
    static const char *const BARS[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    buffer_puts(out, "   ");
    for (int i = 0; i < SPARK_WIDTH; i++) {
        struct range range = trend_between(trend, (double)i / SPARK_WIDTH, (i + 1.0) / SPARK_WIDTH);
        size_t height = (size_t)round64(7 * ratio(range.high, peak_bytes));
        buffer_puts(out, BARS[min_size(height, COUNT_OF(BARS) - 1)]);
    }
}

/* Whether pages that are counted twice could be much of the peak. */
static bool peak_is_a_sum(const struct analysis *run)
{
    const struct processes *processes = &run->processes;
    int64_t largest_bytes = processes->at_peak_count ? processes->at_peak[0].rss_bytes : 0;
    return run->memory.procs_at_peak > 1 && run->peak.sampled &&
           ratio(largest_bytes, run->memory.peak_bytes) <= 1 - SUM_FROM_SHARE;
}

static bool is_most_of_peak(const struct memory_parts *parts, int64_t bytes)
{
    return bytes >= MOSTLY_FROM_BYTES && ratio(bytes, parts->rss_bytes) > MOSTLY_SHARE;
}

static bool is_much_of_peak(const struct analysis *run, int64_t bytes)
{
    return bytes >= MUCH_FROM_BYTES && ratio(bytes, run->peak_rss_bytes) >= MUCH_SHARE;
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
    if (is_much_of_peak(run, memory->highest.lazy_bytes))
        buffer_printf(out,
                      INDENT "up to %s of it was freed lazily (MADV_FREE), which the kernel can "
                             "take back\n",
                      label_bytes(memory->highest.lazy_bytes).s);
    if (is_much_of_peak(run, memory->highest.thp_bytes))
        buffer_printf(out,
                      INDENT "up to %s of it was in transparent huge pages, which count in full "
                             "however little is touched\n",
                      label_bytes(memory->highest.thp_bytes).s);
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

static void unique_line(struct buffer *out, const struct memory *memory)
{
    buffer_printf(out, "peak about %s", label_bytes(memory->peak_unique_bytes).s);
    if (memory->peak_unique_t_ns != ABSENT)
        buffer_printf(out, " at %s", label_duration(memory->peak_unique_t_ns).s);
    buffer_puts(out, ", with shared pages counted once");
    if (memory->samples >= SPARK_FROM_SAMPLES)
        sparkline(out, &memory->unique, memory->peak_unique_bytes);
    buffer_puts(out, "\n" INDENT "summed RSS: ");
}

/* A whole run starts from nothing and ends with its clean-up, so those levels say little. They do
 * for a part of a run, and the last does after a trim or a death. */
static void put_levels(struct buffer *out, const struct analysis *run, bool is_full)
{
    const struct memory *memory = &run->memory;
    if (memory->settled.min_bytes == ABSENT)
        return;
    bool shows_all = is_full || run->from_ns || run->run.attach_pid != ABSENT;
    bool ended =
        run->complete && !run->goes_on && run->exit.signal == ABSENT && !run->exit.timed_out;
    if (shows_all)
        buffer_printf(out, "   first %s  min %s", label_bytes(memory->settled.first_bytes).s,
                      label_bytes(memory->settled.min_bytes).s);
    if (shows_all || !ended || account_of(&run->accounts, &OPS[OP_TRIM])->totals.count)
        buffer_printf(out, "%slast %s", shows_all ? "  " : "   ",
                      label_bytes(memory->last_bytes).s);
}

void memory_lines(struct buffer *out, const struct analysis *run, const struct style *style)
{
    const struct memory *memory = &run->memory;
    put_label(out, style, "memory");
    if (run->peak_rss_bytes == ABSENT) {
        buffer_puts(out, "not measured\n");
        return;
    }
    if (memory->shares_much)
        unique_line(out, memory);
    buffer_puts(out, "peak ");
    if (memory->samples)
        put_peak_and_time(out, run, 0);
    else
        buffer_printf(out, "%s (the kernel's high-water mark; no sample was taken)",
                      label_bytes(run->peak_rss_bytes).s);
    put_levels(out, run, style->is_full);
    if (memory->samples >= SPARK_FROM_SAMPLES && !memory->shares_much)
        sparkline(out, &memory->rss, memory->peak_bytes);
    buffer_putc(out, '\n');

    if (run->run.earlier_peak_bytes != ABSENT)
        buffer_printf(out,
                      INDENT "before benchline attached, its largest process had peaked at %s\n",
                      label_bytes(run->run.earlier_peak_bytes).s);
    bool has_pss = memory->highest.pss_bytes != ABSENT;
    if (peak_is_a_sum(run) && memory->peak_unique_bytes == ABSENT &&
        (style->is_full || run->peak_rss_bytes >= MUCH_FROM_BYTES))
        buffer_printf(out,
                      INDENT "the peak is a sum over %" PRId64
                             " processes: pages that they share count in each%s\n",
                      memory->procs_at_peak, has_pss ? "" : " (see --pss)");
    if (has_pss)
        buffer_printf(out, INDENT "peak PSS %s, with shared pages counted once\n",
                      label_bytes(memory->highest.pss_bytes).s);
    kind_lines(out, run);
}

static bool command_held_it_all(const struct analysis *run)
{
    const struct holder *largest = &run->processes.at_peak[0];
    return run->processes.at_peak_count &&
           largest->process.pid == run->memory.settled.command_pid &&
           ratio(largest->rss_bytes, max64(run->memory.peak_bytes, 1)) > 1 - SLIGHT_SHARE;
}

/* The processes that held the peak. Those that get no row are summed in the last. */
void peak_processes_table(struct table *table, const struct analysis *run)
{
    static const struct column COLUMNS[] = {
        NAME_COLUMN("at the peak"), COLUMN("pid", 7),         COLUMN("RSS", 11),
        COLUMN("share", 11),        COLUMN("CPU in all", 11),
    };
    const struct processes *processes = &run->processes;
    bool is_small_job = run->peak_rss_bytes < MUCH_FROM_BYTES && run->cpu_ns < SECOND;
    if (processes->count < 2 || !processes->at_peak_count ||
        (!table->is_full && (command_held_it_all(run) || is_small_job)))
        return;
    table_set_columns(table, COLUMNS, COUNT_OF(COLUMNS));
    int64_t peak_bytes = run->peak.base_bytes;
    int64_t others = run->peak.sampled ? run->memory.procs_at_peak : 1;
    int64_t others_bytes = peak_bytes;
    for (size_t i = 0; i < processes->at_peak_count && table->room; i++) {
        const struct process_figures *process = &processes->at_peak[i].process;
        int64_t bytes = processes->at_peak[i].rss_bytes;
        if (i && ratio(bytes, peak_bytes) < SLIGHT_SHARE && !table->is_full)
            break;
        table_add_row(table, text_of(process->label[0] ? process->label : "a process"));
        cell_count(table, process->pid);
        cell_bytes(table, bytes);
        cell_share(table, bytes, peak_bytes);
        cell_duration(table, process->cpu_ns);
        others = difference64(others, 1);
        others_bytes = difference64(others_bytes, bytes);
    }
    if (others <= 0 || ratio(others_bytes, peak_bytes) < SLIGHT_SHARE)
        return;
    char name[32];
    snprintf(name, sizeof name, "%" PRId64 " more", others);
    table->room++;
    table_add_row(table, text_of(name));
    cell_empty(table);
    cell_bytes(table, others_bytes);
    cell_share(table, others_bytes, peak_bytes);
}

/* For when it is not known which processes held the peak. */
void largest_processes_table(struct table *table, const struct analysis *run)
{
    struct column columns[] = {
        NAME_COLUMN("process"),
        COLUMN("pid", 7),
        COLUMN("peak RSS", 11),
        COLUMN("CPU", 11),
    };
    const struct processes *processes = &run->processes;
    if (processes->count < 2 || processes->at_peak_count)
        return;
    if (!table->run)
        snprintf(columns[0].heading, sizeof columns[0].heading, "largest of %" PRId64 " processes",
                 processes->count);
    table_set_columns(table, columns, COUNT_OF(columns));
    for (size_t i = 0; i < processes->largest_count; i++) {
        const struct process_figures *process = &processes->largest[i];
        if (!table_add_row(table, text_of(process->label)))
            continue;
        cell_count(table, process->pid);
        cell_bytes(table, process->peak_rss_bytes);
        cell_duration(table, process->cpu_ns);
    }
}
