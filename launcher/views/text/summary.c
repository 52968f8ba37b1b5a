/* The summary fits one screen. The most important comes first, and each caveat stands beside the
 * figure that it concerns. SECTIONS, at the end, lists the parts. */
#include "views/text/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/findings/findings.h"
#include "analysis/metrics/names.h"
#include "base/utf8.h"
#include "views/text/threads.h"

#define ALL_ROWS SIZE_MAX
#define PAGE_ROWS 500 /* of one table, shared among the runs */
#define COMMAND_WIDTH 48
#define COMMAND_WIDTH_MIN 16
#define STILL_HELD_SHARE 0.9 /* of the most that was freed but held */
#define GROWTH_SHARE 0.05    /* of a repeated phase's peak */
#define SLIGHT_SHARE 0.01    /* of a phase */
#define KERNEL_SHARE 0.25    /* of the CPU time */
#define KERNEL_FROM_NS (100 * MILLISECOND)
#define MANY_MAJOR_FAULTS 1000 /* more than loading a program takes */

/* On a terminal, the command is cut further so that the figures fit on the line. */
static void put_headline(struct buffer *out, const struct analysis *run, const struct style *style)
{
    struct buffer figures = {0};
    put_outcome_and_time(&figures, run);
    if (run->cpu_ns != ABSENT)
        buffer_printf(&figures, ", CPU %s (%.2f cores)", label_duration(run->cpu_ns).s,
                      ratio(run->cpu_ns, run->wall_ns));
    int64_t room = style->width - (int64_t)(strlen("benchline:  ") + figures.size);
    put_command(out, run,
                room < COMMAND_WIDTH_MIN ? COMMAND_WIDTH : (size_t)min64(room, COMMAND_WIDTH));
    buffer_printf(out, " %s", buffer_string(&figures));
    buffer_free(&figures);
}

static void heap_line(struct buffer *out, const struct analysis *run, const struct style *style)
{
    const struct heap *heap = &run->heap;
    if (!run->run.heap && !heap->in_use.used)
        return;
    put_label(out, style, "heap");
    if (!heap->in_use.used) {
        buffer_printf(out, "its totals could not be read%s\n",
                      analysis_note(run, NOTE_NO_HEAP)
                          ? ""
                          : ": no process with the shim held enough of it for long enough");
        return;
    }
    if (heap->last_is_stale) {
        buffer_printf(out, "peak %s in use, or more   the last reading was out of date\n",
                      label_bytes(heap->peak_in_use_bytes).s);
        return;
    }
    buffer_printf(out, "peak %s in use   last %s in use, %s freed but held",
                  label_bytes(heap->peak_in_use_bytes).s, label_bytes(heap->in_use.last).s,
                  label_bytes(heap->held.last).s);
    int64_t most_held = heap->held.used ? trend_between(&heap->held, 0, 1).high : 0;
    if (most_held >= MIB && ratio(heap->held.last, most_held) < STILL_HELD_SHARE)
        buffer_printf(out, " (earlier %s)", label_bytes(most_held).s);
    buffer_putc(out, '\n');
}

/* What trims cost shows in these figures. */
static bool kernel_matters(const struct analysis *run)
{
    int64_t system_ns = run->exit.system_cpu_ns;
    return (system_ns >= KERNEL_FROM_NS && ratio(system_ns, run->cpu_ns) >= KERNEL_SHARE) ||
           run->major_faults >= MANY_MAJOR_FAULTS ||
           account_of(&run->accounts, &OPS[OP_TRIM])->totals.count;
}

static void kernel_line(struct buffer *out, const struct analysis *run, const struct style *style)
{
    if (run->exit.system_cpu_ns == ABSENT || run->faults == ABSENT ||
        !(style->is_full || kernel_matters(run)))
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
    if (memory_gpu_mean_percent(memory) != ABSENT)
        buffer_printf(out, "   utilisation mean %" PRId64 "%%, max %" PRId64 "%%",
                      memory_gpu_mean_percent(memory), memory->highest.gpu_util_percent);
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

/* The time of the phase's calls, and whether it ended. */
static void phase_remarks_cell(struct table *table, const struct analysis *run,
                               const struct phase *phase)
{
    struct buffer text = {0};
    map_each (const struct op_account, account, &run->accounts.ops) {
        const struct call_totals *totals = map_find(&phase->calls, map_key(account));
        if (!totals || (cause_is_counted(account->op.cause) && totals->bytes < MIB &&
                        ratio(totals->total_ns, phase->wall_ns) < SLIGHT_SHARE))
            continue;
        buffer_printf(
            &text, "  %s %s", account->op.name,
            label_duration(min64(account_elapsed(account, totals->total_ns), phase->wall_ns)).s);
        if (account->op.bytes == BYTES_COPIED)
            buffer_printf(&text, " (%s)", label_bytes(totals->bytes).s);
    }
    int64_t growth = or_zero(phase->rss_growth_bytes);
    int64_t size = max64(growth, -growth);
    if (phase->count > 1 && size >= MIB && ratio(size, phase->peak_rss_bytes) >= GROWTH_SHARE)
        buffer_printf(&text, "  %s%s in all", growth < 0 ? "-" : "+", label_bytes(size).s);
    if (phase->top_function) {
        buffer_printf(&text, "  %.0f%% in ", 100 * phase->top_share);
        utf8_show_short(&text, text_of(phase->top_function), ROW_NAME_WIDTH);
    }
    put_phase_gpu(&text, phase);
    if (phase->unended && phase->count > 1)
        buffer_printf(&text, "  %" PRId64, phase->unended);
    if (phase->unended)
        buffer_printf(&text, "%s%s", phase->count > 1 ? " " : "  ",
                      run->goes_on || run->running ? "still open" : "never ended");
    cell_printf(table, "%s", text.size ? buffer_string(&text) + 1 : "");
    buffer_free(&text);
}

static void phase_row(struct table *table, const struct analysis *run, const struct phase *phase)
{
    table_add_row(table, map_key(phase));
    cell_count(table, phase->count);
    cell_duration(table, phase->wall_ns);
    if (table->is_full)
        cell_share(table, phase->wall_ns, run->wall_ns);
    else
        cell_empty(table);
    cell_duration(table, phase->cpu_ns);
    cell_bytes(table, phase->rss_last_start_bytes);
    cell_bytes(table, phase->peak_rss_bytes);
    cell_bytes(table, phase->rss_end_bytes);
    phase_remarks_cell(table, run, phase);
}

/* The longest phases, in the order in which they began. */
static void phases_table(struct table *table, const struct analysis *run)
{
    static const struct column COLUMNS[] = {
        NAME_COLUMN("phases"), COLUMN("count", 7), COLUMN("wall", 11),
        COLUMN("of run", 0),   COLUMN("CPU", 11),  COLUMN("RSS start", 11),
        COLUMN("peak", 11),    COLUMN("end", 11),  SUFFIX_COLUMN,
    };
    const struct map *phases = &run->phases.by_name;
    table_set_columns(table, COLUMNS, COUNT_OF(COLUMNS));
    void **longest = map_sorted(phases, by_wall_time);
    size_t shown = min_size(phases->count, table->room);
    map_each (const struct phase, phase, phases)
        for (size_t i = 0; i < shown; i++)
            if (longest[i] == phase)
                phase_row(table, run, phase);
    free(longest);
    table->left_out += phases->count - shown;
    table->rest = "shorter ones";
}

static void no_phases_line(struct buffer *out, const struct analysis *run,
                           const struct style *style)
{
    bool has_starts = patterns_any(&run->patterns);
    if (run->phases.by_name.count || !(has_starts || patterns_any(&run->end_patterns)))
        return;
    put_label(out, style, "phases");
    buffer_printf(out, "no line matched --phase%s\n", has_starts ? "" : "-end");
}

/* A sum of rates, of averages or of the times of one iteration means nothing. */
static bool has_sum(const struct metric *metric)
{
    const struct metric *whole = metric->whole ? metric->whole : metric;
    return !metric->higher_is_better && !metric->from_harness && whole->origin != ORIGIN_DETAIL &&
           !name_is_statistic(map_key(whole));
}

/* A value that was printed once fills only the last column, and empty columns are left out. */
static void metric_cells(struct table *table, const struct metric *metric)
{
    bool has_range = table->is_full || metric->count > 1;
    if (has_range)
        cell_count(table, metric->count);
    else
        cell_empty(table);
    cell_printf(table, "%s", has_range ? label_number(metric->min).s : "");
    cell_printf(table, "%s", has_range ? label_number(metric->max).s : "");
    cell_printf(table, "%s",
                has_range && has_sum(metric) ? label_number(metric->sum).s
                : table->is_full             ? "-"
                                             : "");
    cell_printf(table, "%s", label_number(metric->last).s);
    cell_printf(table, "%s", metric->unit);
}

static void metrics_table(struct table *table, const struct analysis *run)
{
    enum { COUNT_COLUMN = 1, LAST_COLUMN = 5 };
    struct column columns[] = {
        NAME_COLUMN("metrics"), COLUMN("count", 7), COLUMN("min", 11), COLUMN("max", 11),
        COLUMN("sum", 11),      COLUMN("last", 11), SUFFIX_COLUMN,
    };
    table_set_columns(table, columns, COUNT_OF(columns));
    size_t count;
    const struct metric **ranked = metrics_ranked(&run->metrics, &count);
    for (size_t i = 0; i < count; i++)
        if ((table->is_full || metric_is_shown(ranked[i])) &&
            table_add_row(table, map_key(ranked[i])))
            metric_cells(table, ranked[i]);
    free(ranked);
    if (!table->is_full && !column_is_shown(table, COUNT_COLUMN)) {
        columns[LAST_COLUMN] = (struct column)COLUMN("value", 11);
        table_set_columns(table, columns, COUNT_OF(columns));
    }
}

static void missing_metric_lines(struct buffer *out, const struct analysis *run,
                                 const struct style *style)
{
    const struct metrics *metrics = &run->metrics;
    buffer_each (const struct metric_rule, rule, &metrics->rules) {
        if (map_find(&metrics->by_name, text_of(rule->name)))
            continue;
        put_label(out, style, "metrics");
        buffer_puts(out, patterns_any(&rule->pattern) ? "no line gave a value for --metric "
                                                      : "the file has no valid rule for --metric ");
        utf8_show_short(out, text_of(rule->name), ROW_NAME_WIDTH);
        buffer_putc(out, '\n');
    }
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

static void finding_lines(struct buffer *out, const struct analysis *run, const struct style *style)
{
    buffer_each (const struct finding, finding, &run->findings)
        put_warning(out, style, "%s", finding->text);
    map_each (const struct note, note, &run->notes)
        if (style->is_full || !note_is_minor(run, note))
            put_line_of(out, "note: ", text_of(note->text));
}

static void timeline_line(struct buffer *out, const struct analysis *run, const struct style *style)
{
    (void)style;
    if (run->run.output.size)
        put_line_of(out, "timeline: ", run->run.output);
}

/* The parts of the summary, in order. One that has nothing to say adds nothing.
 *
 * A new table is a row here and a function, which sets the columns and adds all the rows, the most
 * important first. It then appears in the text, in Markdown and on the page. */
static const struct section {
    void (*fill_table)(struct table *table, const struct analysis *run);
    const char *id; /* on the page, as the title is */
    const char *title;
    size_t rows; /* in the summary; the page has up to PAGE_ROWS */
    void (*put_lines)(struct buffer *out, const struct analysis *run, const struct style *style);
} SECTIONS[] = {
    {.put_lines = memory_lines},
    {.put_lines = heap_line},
    {.put_lines = no_holders_line},
    {.put_lines = kernel_line},
    {.put_lines = gpu_line},
    {.put_lines = no_calls_line},
    {calls_table, "calls", "Calls", .rows = ALL_ROWS},
    {.put_lines = pinned_line},
    {functions_table, "functions", "Timed functions", .rows = ALL_ROWS},
    {holders_table, "held", "Held at the peak", .rows = 6},
    {profile_table, "profile", "Profile", .rows = 6},
    {.put_lines = no_profile_line},
    {kernels_table, "kernels", "GPU kernels", .rows = 5},
    {phases_table, "phases", "Phases", .rows = 8},
    {.put_lines = no_phases_line},
    {metrics_table, "metrics", "Metrics", .rows = 8},
    {.put_lines = missing_metric_lines},
    {peak_processes_table, "processes", "Processes at the peak", .rows = 5},
    {largest_processes_table, "largest", "Largest processes", .rows = ALL_ROWS},
    {.put_lines = idle_line},
    {.put_lines = rescued_line},
    {.put_lines = finding_lines},
    {run_threads_table, "threads", "Threads", .rows = 5},
    {.put_lines = timeline_line},
};

static void add_table(struct document *document, const struct section *section,
                      const struct analysis *run, const char *label, size_t runs)
{
    struct table *table = document_table(document, section->id, section->title);
    table->room = document->style.is_full ? PAGE_ROWS / runs : section->rows;
    table->run = label;
    section->fill_table(table, run);
}

void summary_add_tables(struct document *document, const struct analysis *run, const char *label,
                        size_t runs)
{
    for (size_t i = 0; i < COUNT_OF(SECTIONS); i++)
        if (SECTIONS[i].fill_table)
            add_table(document, &SECTIONS[i], run, label, runs);
}

void summary_build(struct document *document, const struct analysis *run)
{
    put_headline(&document->headline, run, &document->style);
    for (size_t i = 0; i < COUNT_OF(SECTIONS); i++) {
        if (SECTIONS[i].put_lines == finding_lines)
            document->sentences_from = document->text.size;
        if (SECTIONS[i].put_lines)
            SECTIONS[i].put_lines(&document->text, run, &document->style);
        else
            add_table(document, &SECTIONS[i], run, NULL, 1);
    }
}

void summary_write(struct buffer *out, const struct analysis *run, const struct style *style)
{
    struct document document = {.style = *style};
    summary_build(&document, run);
    document_write(out, &document);
}
