/* Estimates what was faulted back in.
 *
 * When a process's RSS rises after a trim, the rise counts as faulted back in, up to what its trims
 * have released. Growth of its address space is subtracted, since those pages are new. The launcher
 * measured the cost of a page fault after the run. docs/numbers.md states the method for users. */
#include "analysis/calls/trims.h"

#include "base/units.h"

#define PROCESSES_MAX 100000
#define BYTES_MAX (INT64_MAX / 4) /* a file can have any number */
#define ROUGH_FROM_SHARE 0.2      /* of the bytes, in huge pages */
#define PEAK_FELL_ONE_IN 20
#define SEVERAL_CORES 1500
#define ONE_CORE 1200

struct trimmed {
    int64_t absent_bytes; /* released and not back; these three are as of the last trim */
    int64_t rss_bytes;
    int64_t data_bytes;
    int64_t back_bytes; /* the most that has been back since */
    int64_t peak_bytes;
    int64_t untrimmed_peak_bytes; /* if nothing had been released */
};

static int64_t bounded(int64_t bytes)
{
    return min64(or_zero(bytes), BYTES_MAX);
}

static void observe(struct trimmed *process, int64_t rss_bytes, int64_t data_bytes)
{
    if (!process || rss_bytes == ABSENT)
        return;
    int64_t rss = bounded(rss_bytes);
    int64_t regained =
        rss - process->rss_bytes - max64(bounded(data_bytes) - process->data_bytes, 0);
    process->back_bytes = max64(process->back_bytes, min64(regained, process->absent_bytes));
    process->peak_bytes = max64(process->peak_bytes, rss);
    process->untrimmed_peak_bytes =
        max64(process->untrimmed_peak_bytes, rss + process->absent_bytes - process->back_bytes);
}

static void count_refaults(struct trims *trims, struct trimmed *process)
{
    trims->refault_bytes = sum64(trims->refault_bytes, process->back_bytes);
    process->absent_bytes -= process->back_bytes;
    process->back_bytes = 0;
}

static void check_held_up(struct trims *trims, const struct call *call)
{
    if (trims->entered_ns > call->start_ns || trims->millicores_before < SEVERAL_CORES ||
        trims->millicores_during > ONE_CORE)
        return;
    trims->held_up = (struct held_up){trims->held_up.count + 1,
                                      sum64(trims->held_up.total_ns, call->record->dur_ns),
                                      trims->millicores_before, trims->millicores_during};
}

void trims_call(struct trims *trims, const struct call *call, const struct memory *memory)
{
    const struct call_event *record = call->record;
    if (call->op->bytes != BYTES_RELEASED)
        return;
    if (record->dur_ns == ABSENT) {
        trims->entered_ns = call->start_ns;
        trims->millicores_before = trims->millicores;
        trims->millicores_during = INT64_MAX;
        return;
    }
    check_held_up(trims, call);
    trims->last_end_ns = call->end_ns;
    trims->millicores_before = 0;
    if (call->bytes == ABSENT || record->rss_after_bytes == ABSENT)
        return;
    struct trimmed *process =
        map_obtain(&trims->processes, KEY_OF(record->pid), sizeof *process, PROCESSES_MAX);
    if (!process)
        return;
    if (!trims->released_bytes)
        trims->faults_before = or_zero(memory->highest.faults);
    trims->released_bytes = sum64(trims->released_bytes, call->bytes);
    if (call->bytes >= MIB && record->cpu_ns > 0) {
        int64_t mib_ns = round64(ratio(record->cpu_ns, call->bytes) * MIB);
        trims->cheapest_mib_ns =
            min64(mib_ns, trims->cheapest_mib_ns ? trims->cheapest_mib_ns : mib_ns);
    }
    observe(process, record->rss_before_bytes, record->data_bytes);
    count_refaults(trims, process);
    /* A trim may also shrink the address space. Growing back to this size is not new. */
    process->data_bytes =
        max64(bounded(record->data_bytes), process->absent_bytes ? process->data_bytes : 0);
    process->absent_bytes = bounded(process->absent_bytes + bounded(call->bytes));
    process->rss_bytes = bounded(record->rss_after_bytes);
}

void trims_sample(struct trims *trims, const struct sample_event *sample,
                  const struct memory *memory)
{
    const struct cpu_rate *cpu = &memory->cpu;
    if (cpu->millicores != ABSENT) {
        trims->millicores = cpu->millicores;
        if (cpu->from_ns >= trims->entered_ns)
            trims->millicores_during = min64(trims->millicores_during, cpu->millicores);
    }
    if (sample->procs == 1 && trims->processes.count == 1)
        observe(map_first(&trims->processes), sample->rss_bytes, sample->data_bytes);
}

void trims_usage(struct trims *trims, const struct usage_event *usage)
{
    observe(map_find(&trims->processes, KEY_OF(usage->pid)), usage->rss_bytes, usage->data_bytes);
}

static void finish_process(struct trims *trims, struct trimmed *process)
{
    count_refaults(trims, process);
    int64_t saved = process->untrimmed_peak_bytes - process->peak_bytes;
    if (saved >= max64(process->peak_bytes / PEAK_FELL_ONE_IN, MIB))
        trims->peak_saved_bytes = sum64(trims->peak_saved_bytes, saved);
    map_remove(&trims->processes, process);
}

void trims_release(struct trims *trims, int64_t pid)
{
    struct trimmed *process = map_find(&trims->processes, KEY_OF(pid));
    if (process)
        finish_process(trims, process);
}

void trims_finish(struct trims *trims, const struct run_event *run, const struct exit_event *exit)
{
    while (trims->processes.count)
        finish_process(trims, map_first(&trims->processes));
    map_free(&trims->processes);
    if (run->page_bytes == ABSENT) /* such old timelines lack the size of the address space too */
        trims->refault_bytes = ABSENT;
    trims->refault_ns = trims->refault_bytes == 0 ? 0 : ABSENT;
    /* Freeing a page costs less than faulting it in, so the fault's cost caps the estimate. */
    if (exit->fault_mib_ns != ABSENT)
        trims->spared_at_exit_ns =
            round64(ratio(trims->released_bytes - or_zero(trims->refault_bytes), MIB) *
                    (double)min64(trims->cheapest_mib_ns, exit->fault_mib_ns));
    if (trims->refault_bytes <= 0 || exit->fault_mib_ns == ABSENT)
        return;

    /* Bytes beyond one base page for each fault must have come back in huge pages. */
    int64_t small = trims->refault_bytes;
    if (exit->faults != ABSENT) {
        int64_t faults = max64(exit->faults - trims->faults_before, 0);
        small = min64(small, round64((double)faults * (double)run->page_bytes));
    }
    int64_t huge = trims->refault_bytes - small;
    trims->rough = huge >= MIB && ratio(huge, trims->refault_bytes) >= ROUGH_FROM_SHARE;
    trims->refault_ns = round64(ratio(small, MIB) * (double)exit->fault_mib_ns +
                                ratio(huge, MIB) * (double)or_zero(exit->huge_fault_mib_ns));
    if (exit->cpu_ns != ABSENT)
        trims->refault_ns = min64(trims->refault_ns, exit->cpu_ns);
}

void trims_describe(struct buffer *out, const struct trims *trims)
{
    if (trims->refault_bytes < max64(trims->released_bytes / 100, MIB)) {
        buffer_puts(out, "What the trims released stayed away.");
    } else {
        buffer_printf(out, "%s of what the trims released was faulted back in",
                      label_bytes(trims->refault_bytes).s);
        if (trims->refault_ns != ABSENT)
            buffer_printf(out, ", for about %s more", label_duration(trims->refault_ns).s);
        buffer_puts(out, trims->rough ? " (a rough estimate: huge pages)." : " (an estimate).");
    }
    if (trims->peak_saved_bytes)
        buffer_printf(out, " The peak fell by about %s.", label_bytes(trims->peak_saved_bytes).s);
    else
        buffer_puts(out, " The peak did not fall.");
}
