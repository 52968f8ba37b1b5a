/* Follows process and usage records. */
#include "analysis/processes.h"

#include "base/utf8.h"

#define LIVE_MAX 100000
#define MUCH_SYSTEM_TIME 0.2  /* of a process's CPU time, which a busy machine does not stretch */
#define SOME_SYSTEM_TIME 0.01 /* of its life */
/* The record of a program that is not covered waits up to a second for its load record. */
#define UNCOVERED_RECORDED_WITHIN (1100 * MILLISECOND)

#define HELPERS_MAX 1024
#define HELPER_MIN_NS (10 * MILLISECOND) /* a start and an end may be noticed together */
#define HELPER_SHORT_NS (500 * MILLISECOND)
#define HELPERS_SHARE 0.1 /* of the run, for all of them together */

static void keep_if_large(struct processes *processes, const struct process_figures *figures)
{
    if (figures->cpu_ns > processes->busiest.cpu_ns)
        processes->busiest = *figures;
    if (figures->peak_rss_bytes == ABSENT)
        return;
    size_t at = processes->largest_count;
    for (; at > 0 && processes->largest[at - 1].peak_rss_bytes < figures->peak_rss_bytes; at--)
        if (at < LARGEST_KEPT)
            processes->largest[at] = processes->largest[at - 1];
    if (at < LARGEST_KEPT)
        processes->largest[at] = *figures;
    processes->largest_count = min_size(processes->largest_count + 1, LARGEST_KEPT);
}

static void count_program(struct processes *processes, const struct process_event *process,
                          const struct process_figures *figures)
{
    if (process->coverage == COVERAGE_PRELOAD || process->coverage == COVERAGE_PTRACE) {
        processes->covered_programs++;
        processes->traced_programs += process->coverage == COVERAGE_PTRACE;
        return;
    }
    processes->uncovered_programs++;
    struct uncovered *uncovered =
        &processes->uncovered[process->reason == UNKNOWN_CHOICE ? REASON_COUNT : process->reason];
    if (!uncovered->count++)
        uncovered->first = *figures;
}

void processes_new_peak(struct processes *processes, struct share_list shares, int64_t t_ns)
{
    processes->peak_t_ns = t_ns;
    processes->at_peak_count = min_size(shares.count, SHARES_MAX);
    for (size_t i = 0; i < processes->at_peak_count; i++) {
        struct share share = shares.items[i];
        struct holder *holder = &processes->at_peak[i];
        struct process_figures *known = map_find(&processes->live, KEY_OF(share.pid));
        *holder = (struct holder){{.pid = share.pid, .cpu_ns = ABSENT}, .rss_bytes = share.bytes};
        if (known) {
            known->peak_rss_bytes = max64(known->peak_rss_bytes, share.bytes);
            holder->process = *known;
        }
        /* The highest reading can be written late, after the process's exit. */
        for (size_t rank = 0; !known && rank < processes->largest_count; rank++)
            if (processes->largest[rank].pid == share.pid) {
                holder->process = processes->largest[rank];
                holder->ended = true;
            }
    }
}

void processes_peak_between_samples(struct processes *processes, int64_t least_bytes)
{
    const struct process_figures *largest = &processes->largest[0];
    processes->at_peak[0] = (struct holder){*largest, .rss_bytes = largest->peak_rss_bytes};
    processes->at_peak_count = processes->largest_count && largest->peak_rss_bytes >= least_bytes;
}

static struct holder *find_holder(struct processes *processes, int64_t pid)
{
    for (size_t i = 0; i < processes->at_peak_count; i++)
        if (processes->at_peak[i].process.pid == pid && !processes->at_peak[i].ended)
            return &processes->at_peak[i];
    return NULL;
}

/* A process's name and label may be recorded only after the sample that it is in. */
static void update_holder(struct holder *holder, const struct process_figures *figures)
{
    if (holder && !holder->renamed)
        holder->process = *figures;
    else if (holder)
        holder->process.cpu_ns = figures->cpu_ns;
}

static void follow_holder(struct processes *processes, const struct process_event *process,
                          const struct process_figures *figures, int64_t t_ns)
{
    struct holder *holder = find_holder(processes, figures->pid);
    if (!holder)
        return;
    bool began_before_peak = process->coverage == COVERAGE_NONE &&
                             t_ns - processes->peak_t_ns < UNCOVERED_RECORDED_WITHIN;
    holder->renamed |= process->event == PROCESS_EXEC && !began_before_peak;
    holder->ended = process->event == PROCESS_EXIT;
    update_holder(holder, figures);
}

void processes_change(struct processes *processes, const struct process_event *process,
                      int64_t t_ns)
{
    struct process_figures *known = map_find(&processes->live, KEY_OF(process->pid));
    struct process_figures figures = {.pid = or_zero(process->pid)};
    utf8_copy(figures.name, sizeof figures.name, process->name);
    bool same_program = known && process->event == PROCESS_EXIT;
    utf8_copy(figures.label, sizeof figures.label,
              text_of(same_program ? known->label : figures.name));
    figures.peak_rss_bytes = max64(process->peak_rss_bytes, known ? known->peak_rss_bytes : ABSENT);
    figures.cpu_ns = max64(process->cpu_ns, known ? known->cpu_ns : ABSENT);

    figures.started_ns = known ? known->started_ns : t_ns;
    figures.children = known ? known->children : 0;
    struct process_figures *parent = map_find(&processes->live, KEY_OF(process->ppid));
    if (parent)
        parent->children += process->event == PROCESS_START;
    follow_holder(processes, process, &figures, t_ns);

    if (process->event == PROCESS_EXIT) {
        int64_t life_ns = t_ns - figures.started_ns;
        int64_t cpu_ns = process->cpu_ns == ABSENT ? life_ns : process->cpu_ns;
        if (process->system_cpu_ns > processes->kernel_time.system_ns &&
            ratio(process->system_cpu_ns, cpu_ns) > MUCH_SYSTEM_TIME &&
            ratio(process->system_cpu_ns, life_ns) > SOME_SYSTEM_TIME)
            processes->kernel_time =
                (struct kernel_time){figures, process->system_cpu_ns, cpu_ns, process->faults};
        keep_if_large(processes, &figures);
        if (known)
            map_remove(&processes->live, known);
    } else if (process->event != UNKNOWN_CHOICE) {
        processes->count += process->event == PROCESS_START;
        count_program(processes, process, &figures);
        known = map_obtain(&processes->live, KEY_OF(process->pid), sizeof *known, LIVE_MAX);
        if (known)
            *known = figures;
    }
}

void processes_usage(struct processes *processes, const struct usage_event *usage)
{
    struct process_figures *known = map_find(&processes->live, KEY_OF(usage->pid));
    processes->most_arenas = max64(processes->most_arenas, usage->arenas);
    if (known) {
        known->peak_rss_bytes = max64(known->peak_rss_bytes, usage->rss_bytes);
        known->cpu_ns = max64(known->cpu_ns, usage->cpu_ns);
        if (usage->label.size)
            utf8_copy(known->label, sizeof known->label, usage->label);
        update_holder(find_holder(processes, known->pid), known);
    }
}

void processes_finish(struct processes *processes)
{
    map_each (const struct process_figures, figures, &processes->live)
        keep_if_large(processes, figures);
    map_free(&processes->live);
}

/* Such a program is recorded at its end, or after a second, so the records do not show its length.
 */
static bool has_unknown_length(const struct process_event *process)
{
    return process->reason == REASON_SILENT || process->reason == REASON_SECCOMP ||
           process->reason == REASON_FOLDER_REMOVED;
}

void helpers_change(struct helpers *helpers, const struct process_event *process, int64_t t_ns)
{
    if (process->event == UNKNOWN_CHOICE)
        return;
    int64_t *began_ns = map_find(&helpers->running, KEY_OF(process->pid));
    if (began_ns) {
        int64_t length = max64(t_ns - *began_ns, HELPER_MIN_NS);
        helpers->total_ns = sum64(helpers->total_ns, length);
        helpers->longest_ns = max64(helpers->longest_ns, length);
        map_remove(&helpers->running, began_ns);
    }
    if (process->event == PROCESS_EXIT && process->reason == REASON_SILENT)
        helpers->unknown_did_work |= process->cpu_ns == ABSENT || process->cpu_ns > HELPER_MIN_NS;
    if (process->event == PROCESS_EXIT || process->coverage == COVERAGE_PRELOAD ||
        process->coverage == COVERAGE_PTRACE)
        return;
    began_ns = map_obtain(&helpers->running, KEY_OF(process->pid), sizeof *began_ns, HELPERS_MAX);
    if (began_ns)
        *began_ns = t_ns;
    if (!began_ns || has_unknown_length(process))
        helpers->longest_ns = INT64_MAX;
}

void helpers_finish(struct helpers *helpers, int64_t wall_ns)
{
    helpers->are_slight = helpers->total_ns && !helpers->running.count &&
                          helpers->longest_ns <= HELPER_SHORT_NS &&
                          ratio(helpers->total_ns, wall_ns) <= HELPERS_SHARE;
    helpers->unknown_did_work |= helpers->running.count > 0;
    map_free(&helpers->running);
}
