/* One screen, most important first, with each caveat where it applies. */
#include "views/text/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/units.h"
#include "base/utf8.h"
#include "views/text/calls.h"
#include "views/text/functions.h"
#include "views/text/memory.h"
#include "views/text/metrics.h"

#define ROWS_SHOWN 8
#define COMMAND_WIDTH 48
#define SLIGHT_SHARE 0.01 /* of a phase */

static void headline(struct buffer *out, const struct analysis *run, const struct style *style)
{
    buffer_printf(out, "%sbenchline:%s ", style->bold, style->plain);
    put_command(out, run, COMMAND_WIDTH);
    buffer_putc(out, ' ');
    put_outcome_and_time(out, run);
    if (run->cpu_ns != ABSENT)
        buffer_printf(out, ", CPU %s (%.2f cores)", label_duration(run->cpu_ns).s,
                      ratio(run->cpu_ns, run->wall_ns));
    buffer_putc(out, '\n');
}

static void heap_line(struct buffer *out, const struct analysis *run, const struct style *style)
{
    const struct heap *heap = &run->heap;
    if (!run->run.heap && !heap->in_use.used)
        return;
    put_label(out, style, "heap");
    if (heap->in_use.used)
        buffer_printf(out, "peak %s in use   last %s in use, %s freed but held\n",
                      label_bytes(heap->peak_in_use_bytes).s, label_bytes(heap->in_use.last).s,
                      label_bytes(heap->held.last).s);
    else
        buffer_printf(out, "could not be read%s\n",
                      analysis_note(run, NOTE_NO_HEAP)
                          ? ""
                          : ": no process ran with the shim for long enough");
}

static void kernel_line(struct buffer *out, const struct analysis *run, const struct style *style)
{
    if (run->exit.system_cpu_ns == ABSENT || run->faults == ABSENT)
        return;
    put_label(out, style, "kernel");
    buffer_printf(out, "system time %s   %" PRId64 " page faults",
                  label_duration(run->exit.system_cpu_ns).s, run->faults);
    if (run->major_faults > 0)
        buffer_printf(out, ", %" PRId64 " from disk", run->major_faults);
    buffer_putc(out, '\n');
}

static void gpu_line(struct buffer *out, const struct analysis *run, const struct style *style)
{
    const struct memory *memory = &run->memory;
    if (memory->highest.gpu_memory_bytes == ABSENT)
        return;
    put_label(out, style, "gpu");
    buffer_printf(out, "memory peak %s, first %s", label_bytes(memory->highest.gpu_memory_bytes).s,
                  label_bytes(memory->first_gpu_bytes).s);
    if (memory->highest.gpu_util_percent != ABSENT && memory->last_gpu_t_ns)
        buffer_printf(out, "   utilisation mean %.0f%%, max %" PRId64 "%%",
                      100 * memory->gpu_busy_ns / (double)memory->last_gpu_t_ns,
                      memory->highest.gpu_util_percent);
    buffer_puts(out, "   (whole devices, other jobs included)\n");
    if (memory->highest.gpu_own_bytes != ABSENT)
        buffer_printf(out, INDENT "this job's own memory: peak %s\n",
                      label_bytes(memory->highest.gpu_own_bytes).s);
    else if (run->run.page_bytes != ABSENT) /* an older timeline has neither */
        buffer_puts(out, INDENT "this job's own is not known: NVML listed none of its processes\n");
}

static void pinned_line(struct buffer *out, const struct analysis *run, const struct style *style)
{
    const struct pins *pins = &run->pins;
    if (!pins->peak_bytes)
        return;
    put_label(out, style, "pinned");
    buffer_printf(out, "peak %s at %s   %s at the memory peak   %s still pinned at %s\n",
                  label_bytes(pins->peak_bytes).s, label_duration(pins->peak_t_ns).s,
                  label_bytes(pins->at_memory_peak_bytes).s, label_bytes(pins->left_bytes).s,
                  run->complete && !run->goes_on ? "exit" : "the end");
    if (analysis_cause_ns(run, CAUSE_COPIES) == ABSENT)
        buffer_puts(out, INDENT "copies were not seen, so whether the pinning paid is not known\n");
    else if (pins->any_graphs)
        buffer_puts(out, INDENT
                    "graphs replay copies unseen, so whether the pinning paid is not known\n");
}

static int by_wall_time(const void *first, const void *second)
{
    const struct phase *a = *(const struct phase *const *)first;
    const struct phase *b = *(const struct phase *const *)second;
    return ORDER_OF(b->wall_ns, a->wall_ns);
}

static void phase_row(struct buffer *out, const struct analysis *run, const struct phase *phase)
{
    put_row_name_ends(out, map_key(phase));
    buffer_printf(out, "%7" PRId64 " %10s %10s %10s %10s %10s", phase->count,
                  label_duration(phase->wall_ns).s, label_duration(phase->cpu_ns).s,
                  label_bytes(phase->rss_start_bytes).s, label_bytes(phase->peak_rss_bytes).s,
                  label_bytes(phase->rss_end_bytes).s);
    map_each (const struct op_account, account, &run->accounts.ops) {
        const struct call_totals *totals = map_find(&phase->calls, map_key(account));
        if (!totals || (cause_is_counted(account->op.cause) && totals->bytes < MIB &&
                        ratio(totals->total_ns, phase->wall_ns) < SLIGHT_SHARE))
            continue;
        buffer_printf(
            out, "  %s %s", account->op.name,
            label_duration(min64(account_elapsed(account, totals->total_ns), phase->wall_ns)).s);
        if (account->op.bytes == BYTES_COPIED)
            buffer_printf(out, " (%s)", label_bytes(totals->bytes).s);
    }
    if (phase->unended && phase->count > 1)
        buffer_printf(out, "  %" PRId64, phase->unended);
    if (phase->unended)
        buffer_printf(out, "%s%s", phase->count > 1 ? " " : "  ",
                      run->goes_on || run->running ? "still open" : "never ended");
    buffer_putc(out, '\n');
}

/* The longest phases, in the order in which they began. */
static void phase_lines(struct buffer *out, const struct analysis *run, const struct style *style)
{
    const struct map *phases = &run->phases.by_name;
    if (!phases->count) {
        if (patterns_any(&run->patterns) || patterns_any(&run->end_patterns)) {
            put_label(out, style, "phases");
            buffer_printf(out, "no line matched --phase%s\n",
                          patterns_any(&run->patterns) ? "" : "-end");
        }
        return;
    }
    put_heading(out, style, "phases", ROW_NAME_WIDTH);
    buffer_printf(out, "%7s %10s %10s %10s %10s %10s\n", "count", "wall", "CPU", "RSS start",
                  "peak", "end");
    void **longest = map_sorted(phases, by_wall_time);
    size_t shown = min_size(phases->count, ROWS_SHOWN);
    map_each (const struct phase, phase, phases)
        for (size_t i = 0; i < shown; i++)
            if (longest[i] == phase)
                phase_row(out, run, phase);
    free(longest);
    if (phases->count > shown)
        buffer_printf(out, "  and %zu shorter ones, in --export-json\n", phases->count - shown);
}

static void idle_line(struct buffer *out, const struct analysis *run, const struct style *style)
{
    int64_t idle_ns = run->intervals.by_verdict[INTERVAL_IDLE].total_ns;
    if (idle_ns < SECOND)
        return;
    put_label(out, style, "idle");
    buffer_printf(out, "for %s, waiting for connections\n", label_duration(idle_ns).s);
}

static void rescued_line(struct buffer *out, const struct analysis *run, const struct style *style)
{
    if (!run->rescued_lines)
        return;
    put_label(out, style, "rescued");
    buffer_printf(out, "%" PRId64 " unflushed %s of stdout, in the timeline only; the last: ",
                  run->rescued_lines, plural(run->rescued_lines, "line", "lines"));
    utf8_show_short(out, buffer_text(&run->last_rescued), 60);
    buffer_putc(out, '\n');
}

void summary_write(struct buffer *out, const struct analysis *run, const struct style *style)
{
    headline(out, run, style);
    memory_write(out, run, style);
    heap_line(out, run, style);
    kernel_line(out, run, style);
    gpu_line(out, run, style);
    calls_write(out, run, style);
    pinned_line(out, run, style);
    functions_write(out, run, style);
    phase_lines(out, run, style);
    metrics_write(out, run, style);
    memory_write_processes(out, run, style);
    idle_line(out, run, style);
    rescued_line(out, run, style);
    put_findings(out, run, style);
    if (run->run.output.size) {
        buffer_puts(out, "timeline: ");
        utf8_show(out, run->run.output);
        buffer_putc(out, '\n');
    }
}
