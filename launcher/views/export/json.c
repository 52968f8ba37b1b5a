/* --export-json: the facts of the summary. Its names are promised to users:
 * add, but never rename or remove. */
#include "views/export/json.h"

#include <stdlib.h>

#include "views/text/threads.h"

#define JSON_FORMAT 1

/* Leaves the object open. */
static void open_totals(struct buffer *out, const struct op_account *account,
                        const struct call_totals *totals)
{
    json_text_key(out, map_key(account));
    buffer_putc(out, '{');
    json_int(out, "count", totals->count);
    json_int(out, "failed", totals->failed);
    json_int(out, "total_ns", totals->total_ns);
    json_int(out, "max_ns", totals->max_ns);
    json_int(out, "work_ns", totals->worked ? totals->work_ns : ABSENT);
    json_int(out, "gpu_wait_ns", totals->gpu_wait_ns ? totals->gpu_wait_ns : ABSENT);
    json_int(out, "bytes",
             totals->sized || totals->count == totals->failed ? totals->bytes : ABSENT);
    if (totals->sized && totals->sized < totals->count - totals->failed)
        json_int(out, "bytes_measured_on", totals->sized);
}

/* A count of 0 is written only if such calls would have been seen. */
static void put_calls(struct buffer *out, const struct analysis *run)
{
    json_open(out, "calls", '{');
    map_each (const struct op_account, account, &run->accounts.ops) {
        if (account->is_function || (!account->totals.count && !analysis_sees(run, &account->op)))
            continue;
        open_totals(out, account, &account->totals);
        json_int(out, "wall_ns", account->time.covered_ns);
        if (account->op.bytes == BYTES_RELEASED && account->totals.sized) {
            json_int(out, "refault_bytes", run->trims.refault_bytes);
            json_int(out, "refault_ns", run->trims.refault_ns);
            if (run->trims.rough)
                json_bool(out, "refault_rough", true);
        }
        buffer_putc(out, '}');
    }
    buffer_putc(out, '}');

    json_open(out, "unfinished_calls", '[');
    map_each (const struct open_call, open, &run->accounts.open) {
        json_open(out, NULL, '{');
        json_string(out, "op", open->call.op->name);
        json_string(out, "name", open->function);
        json_int(out, "pid", or_zero(open->record.pid));
        json_int(out, "start_ns", open->call.start_ns);
        json_int(out, "bytes", open->call.bytes);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

static void put_function_figures(struct buffer *out, const struct timed_function *function,
                                 const struct op_account *account)
{
    json_int(out, "count", account->totals.count);
    json_int(out, "total_ns", account->totals.total_ns);
    json_int(out, "max_ns", account->totals.max_ns);
    json_int(out, "wall_ns", account->time.covered_ns);
    json_int(out, "untimed", function->untimed);
    json_int(out, "rss_change_bytes", function->rss_change_bytes);
}

/* A name that could not be seen has its symbols, if any, and no figures. */
static void put_functions(struct buffer *out, const struct analysis *run)
{
    if (!run->functions.names.count)
        return;
    json_open(out, "functions", '{');
    map_each (const struct timed_function, function, &run->functions.names) {
        const struct op_account *account = functions_account(function, &run->accounts);
        json_text_key(out, map_key(function));
        buffer_putc(out, '{');
        if (account)
            put_function_figures(out, function, account);
        json_open(out, "symbols", '[');
        map_each (const void, symbol, &function->symbols)
            json_text(out, NULL, map_key(symbol));
        buffer_puts(out, "]}");
    }
    buffer_putc(out, '}');
}

static void put_place(struct buffer *out, const struct stack_frame *frame)
{
    json_string(out, "function", frame->function);
    json_string(out, "file", frame->file);
    json_int(out, "line", frame->line);
    json_string(out, "module", frame->module);
}

static void put_frame(struct buffer *out, const struct stack_frame *frame)
{
    struct buffer text = {0};
    frame_put(&text, frame, true);
    json_text(out, NULL, buffer_text(&text));
    buffer_free(&text);
}

static void put_site(struct buffer *out, const struct sites *sites, const struct site *site)
{
    json_open(out, NULL, '{');
    json_string(out, "op", site->op->name);
    put_place(out, site->frame);
    json_open(out, "stack", '[');
    int depth;
    stack_each (each, depth, sites, site->stack)
        put_frame(out, each);
    buffer_putc(out, ']');
    json_int(out, "count", site->totals.count);
    json_int(out, "total_ns", site->totals.total_ns);
    json_int(out, "bytes", site->totals.sized ? site->totals.bytes : ABSENT);
    json_int(out, "copied_bytes",
             site->payoffs.all.bytes ? site->payoffs.all.copied_bytes : ABSENT);
    buffer_putc(out, '}');
}

static void put_sites(struct buffer *out, const struct sites *sites)
{
    if (!sites->sorted.size)
        return;
    json_open(out, "sites", '[');
    buffer_each (const struct site, site, &sites->sorted)
        put_site(out, sites, site);
    buffer_putc(out, ']');
}

static void put_copies(struct buffer *out, const struct analysis *run)
{
    const struct call_totals *pinned = &account_of(&run->accounts, &OPS[OP_COPY_PINNED])->totals;
    const struct op_account *pageable = account_of(&run->accounts, &OPS[OP_COPY_PAGEABLE]);
    if (!pinned->count && !pageable->totals.count && !analysis_sees(run, &pageable->op))
        return;
    json_open(out, "copies", '{');
    json_int(out, "pinned_bytes", pinned->bytes);
    json_int(out, "pageable_bytes", pageable->totals.bytes);
    json_int(out, "pageable_ns", pageable->time.covered_ns);
    buffer_putc(out, '}');
}

static int by_self_time(const void *first, const void *second)
{
    const struct function_weight *a = *(const struct function_weight *const *)first;
    const struct function_weight *b = *(const struct function_weight *const *)second;
    int order = a->self != b->self ? ORDER_OF(b->self, a->self) : ORDER_OF(b->total, a->total);
    return order ? order : strcmp(map_key(a).data, map_key(b).data);
}

void json_put_function(struct buffer *out, const struct function_weight *function)
{
    const struct stack_frame *frame = function->frame;
    json_text(out, "function",
              frame && frame->function ? text_of(frame->function) : map_key(function));
    json_string(out, "file", frame ? frame->file : NULL);
    json_string(out, "module", frame ? frame->module : NULL);
}

static void put_profile(struct buffer *out, const struct analysis *run)
{
    const struct profile *profile = &run->profile;
    if (!run->run.profile)
        return;
    json_open(out, "profile", '{');
    json_int(out, "samples", profile->samples);
    json_int(out, "unsampled_ns", profile->unsampled_ns);
    json_open(out, "functions", '[');
    void **sorted = map_sorted(&profile->functions, by_self_time);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function_weight *function = sorted[i];
        json_open(out, NULL, '{');
        json_put_function(out, function);
        json_int(out, "self_ns", function->self);
        json_int(out, "total_ns", function->total);
        buffer_putc(out, '}');
    }
    free(sorted);
    buffer_puts(out, "]}");
}

static void put_kernels(struct buffer *out, const struct map *kernels)
{
    if (!kernels->count)
        return;
    void **ranked = kernels_ranked(kernels);
    json_open(out, "kernels", '[');
    for (size_t i = 0; i < kernels->count; i++) {
        const struct kernel *kernel = ranked[i];
        json_open(out, NULL, '{');
        json_text(out, "name", map_key(kernel));
        json_int(out, "count", kernel->count);
        json_int(out, "total_ns", kernel->total_ns);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
    free(ranked);
}

static void put_heap(struct buffer *out, const struct heap *heap)
{
    if (!heap->in_use.used)
        return;
    json_open(out, "heap", '{');
    json_int(out, "peak_in_use_bytes", heap->peak_in_use_bytes);
    json_int(out, "last_in_use_bytes", heap->last_is_stale ? ABSENT : heap->in_use.last);
    json_int(out, "last_held_bytes", heap->last_is_stale ? ABSENT : heap->held.last);
    buffer_putc(out, '}');
}

static void put_holding(struct buffer *out, const struct sites *sites, const struct holding *site)
{
    struct frame_list list;
    frame_list_resolve(&list, sites, map_key(site->stack));
    json_open(out, NULL, '{');
    put_place(out, site->frame);
    json_open(out, "stack", '[');
    for (size_t i = 0; i < list.count; i++)
        put_frame(out, list.frames[i]);
    buffer_putc(out, ']');
    json_int(out, "bytes", site->bytes);
    buffer_putc(out, '}');
}

static void put_peak_sites(struct buffer *out, const struct analysis *run)
{
    if (!run->holders.count)
        return;
    void **ranked = holders_ranked(&run->holders.at_peak);
    json_open(out, "peak_sites", '[');
    for (size_t i = 0; i < run->holders.at_peak.count; i++)
        put_holding(out, &run->sites, ranked[i]);
    buffer_putc(out, ']');
    free(ranked);
}

static void put_memory(struct buffer *out, const struct analysis *run)
{
    const struct memory *memory = &run->memory;
    json_open(out, "memory", '{');
    json_int(out, "sampled_peak_bytes", memory->peak_bytes);
    json_int(out, "sampled_peak_t_ns", memory->samples ? memory->peak_t_ns : ABSENT);
    json_int(out, "earlier_peak_bytes", run->run.earlier_peak_bytes);
    json_int(out, "first_bytes", memory->first_bytes);
    json_int(out, "min_bytes", memory->min_bytes);
    json_int(out, "last_bytes", memory->last_bytes);
    json_int(out, "peak_unique_bytes", memory->peak_unique_bytes);
    json_int(out, "peak_unattributed_bytes", run->holders.unattributed_bytes);
    json_int(out, "peak_pss_bytes", memory->highest.pss_bytes);
    json_int(out, "peak_lazy_bytes", memory->highest.lazy_bytes);
    json_int(out, "peak_thp_bytes", memory->highest.thp_bytes);
    json_int(out, "peak_swap_bytes", memory->highest.swap_bytes);
    json_int(out, "file_at_peak_bytes", memory->parts.file_bytes);
    json_int(out, "shmem_at_peak_bytes", memory->parts.shmem_bytes);
    json_int(out, "peak_hugetlb_bytes", memory->highest.hugetlb_bytes);
    json_int(out, "peak_cgroup_tmpfs_bytes", memory->cgroup_tmpfs_bytes);
    json_int(out, "peak_machine_tmpfs_bytes", memory->machine_tmpfs_bytes);
    json_int(out, "peak_gpu_bytes", memory->highest.gpu_memory_bytes);
    json_int(out, "peak_own_gpu_bytes", memory->highest.gpu_own_bytes);
    buffer_putc(out, '}');
    if (!run->pins.peak_bytes)
        return;
    json_open(out, "pinned", '{');
    json_int(out, "peak_bytes", run->pins.peak_bytes);
    json_int(out, "peak_t_ns", run->pins.peak_t_ns);
    json_int(out, "at_memory_peak_bytes", run->pins.at_memory_peak_bytes);
    json_int(out, "at_exit_bytes", run->pins.left_bytes);
    json_int(out, "wall_ns", run->accounts.by_cause[CAUSE_PINNING].covered_ns);
    buffer_putc(out, '}');
}

static void put_phase(struct buffer *out, const struct analysis *run, const struct phase *phase)
{
    json_open(out, NULL, '{');
    json_text(out, "name", map_key(phase));
    json_int(out, "count", phase->count);
    json_int(out, "wall_ns", phase->wall_ns);
    json_int(out, "cpu_ns", phase->cpu_ns);
    json_int(out, "start_rss_bytes", phase->rss_start_bytes);
    json_int(out, "peak_rss_bytes", phase->peak_rss_bytes);
    json_int(out, "end_rss_bytes", phase->rss_end_bytes);
    json_int(out, "rss_growth_bytes", phase->rss_growth_bytes);
    json_int(out, "unended", phase->unended ? phase->unended : ABSENT);
    json_int(out, "peak_own_gpu_bytes", phase->peak_gpu_bytes);
    json_int(out, "gpu_busy_ns", phase->gpu_busy_ns);
    json_string(out, "top_function", phase->top_function);
    put_kernels(out, &phase->kernels);
    json_open(out, "calls", '{');
    map_each (const struct op_account, account, &run->accounts.ops) {
        const struct call_totals *totals = map_find(&phase->calls, map_key(account));
        if (totals) {
            open_totals(out, account, totals);
            buffer_putc(out, '}');
        }
    }
    buffer_puts(out, "}}");
}

static void put_metrics(struct buffer *out, const struct metrics *metrics)
{
    json_open(out, "metrics", '{');
    map_each (const struct metric, metric, &metrics->by_name) {
        json_text_key(out, map_key(metric));
        buffer_putc(out, '{');
        json_int(out, "count", metric->count);
        json_double(out, "min", metric->min);
        json_double(out, "max", metric->max);
        json_double(out, "sum", metric->sum);
        json_double(out, "last", metric->last);
        json_string(out, "unit", metric->unit[0] ? metric->unit : NULL);
        if (metric->from_harness || metric_kind(metric) == METRIC_RESULT)
            json_bool(out, "benchmark", true);
        if (metric->mixed)
            json_bool(out, "mixed", true);
        buffer_putc(out, '}');
    }
    buffer_putc(out, '}');
    json_int(out, "ambiguous_metrics", metrics->ambiguous.count);
}

static void put_peak_processes(struct buffer *out, const struct processes *processes)
{
    if (!processes->at_peak_count)
        return;
    json_open(out, "processes_at_peak", '[');
    for (size_t i = 0; i < processes->at_peak_count; i++) {
        const struct process_figures *process = &processes->at_peak[i].process;
        json_open(out, NULL, '{');
        json_int(out, "pid", process->pid);
        json_string(out, "name", process->name[0] ? process->name : NULL);
        json_string(out, "label", process->label[0] ? process->label : NULL);
        json_int(out, "rss_bytes", processes->at_peak[i].rss_bytes);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

static void put_processes(struct buffer *out, const struct processes *processes)
{
    json_int(out, "processes", processes->count);
    json_open(out, "largest_processes", '[');
    for (size_t i = 0; i < processes->largest_count; i++) {
        json_open(out, NULL, '{');
        json_int(out, "pid", processes->largest[i].pid);
        json_string(out, "name", processes->largest[i].name);
        json_string(out, "label", processes->largest[i].label);
        json_int(out, "peak_rss_bytes", processes->largest[i].peak_rss_bytes);
        json_int(out, "cpu_ns", processes->largest[i].cpu_ns);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

static void put_coded(struct buffer *out, struct text code, const char *text, const char *waits,
                      bool minor)
{
    json_open(out, NULL, '{');
    json_text(out, "code", code);
    json_string(out, "text", text);
    if (minor)
        json_bool(out, "minor", true);
    if (waits) {
        json_open(out, "waiting_on", '[');
        for (const char *end; *waits; waits = end + (*end == '\n')) {
            end = strchrnul(waits, '\n');
            json_text(out, NULL, (struct text){waits, (size_t)(end - waits)});
        }
        buffer_putc(out, ']');
    }
    buffer_putc(out, '}');
}

static void put_identity(struct buffer *out, const struct analysis *run)
{
    static const char *const COVERAGES[] = {"full", "partial", "none"};
    json_open(out, "argv", '[');
    for (size_t i = 0; i < run->run.argv.count; i++)
        json_text(out, NULL, run->run.argv.items[i]);
    buffer_putc(out, ']');
    if (run->run.each.size)
        json_text(out, "each", run->run.each);
    json_text(out, "host", run->run.host);
    json_int(out, "rank", run->run.rank);
    json_int(out, "start_unix_us", run->run.start_unix_us);
    json_bool(out, "complete", run->complete);
    if (run->running)
        json_bool(out, "running", true);
    if (run->from_ns || run->goes_on) {
        json_open(out, "window", '{');
        json_int(out, "from_ns", run->from_ns);
        json_int(out, "to_ns", sum64(run->from_ns, run->wall_ns));
        buffer_putc(out, '}');
    }
    json_open(out, "exit", '{');
    json_int(out, "code", run->exit.code);
    json_int(out, "signal", run->exit.signal);
    json_text(out, "signal_name", run->exit.signal_name);
    if (run->exit.timed_out)
        json_bool(out, "timed_out", true);
    buffer_putc(out, '}');
    json_string(out, "coverage", COVERAGES[run->coverage]);
    json_int(out, "dropped", run->exit.dropped);
}

static void put_run(struct buffer *out, const struct analysis *run)
{
    json_open(out, NULL, '{');
    put_identity(out, run);
    json_int(out, "wall_ns", run->wall_ns);
    json_int(out, "cpu_ns", run->cpu_ns);
    json_int(out, "peak_rss_bytes", run->peak_rss_bytes);
    json_int(out, "system_cpu_ns", run->exit.system_cpu_ns);
    json_int(out, "faults", run->faults);
    json_int(out, "major_faults", run->major_faults);
    put_memory(out, run);
    put_heap(out, &run->heap);
    put_peak_sites(out, run);
    put_functions(out, run);
    put_calls(out, run);
    put_sites(out, &run->sites);
    threads_write_json(out, threads_to_report(run), &run->sites);
    put_copies(out, run);
    put_profile(out, run);
    put_kernels(out, &run->kernels.by_name);
    json_int(out, "gpu_idle_ns", analysis_gpu_idle_ns(run));
    json_open(out, "phases", '[');
    map_each (const struct phase, phase, &run->phases.by_name)
        put_phase(out, run, phase);
    buffer_putc(out, ']');
    put_metrics(out, &run->metrics);
    put_processes(out, &run->processes);
    int64_t idle_ns = run->intervals.by_verdict[INTERVAL_IDLE].total_ns;
    json_int(out, "idle_ns", idle_ns ? idle_ns : ABSENT);
    put_peak_processes(out, &run->processes);
    json_open(out, "findings", '[');
    buffer_each (const struct finding, finding, &run->findings)
        put_coded(out, text_of(finding->code), finding->text, finding->waits, false);
    buffer_each (const struct finding, finding, &run->minor_findings)
        put_coded(out, text_of(finding->code), finding->text, NULL, true);
    buffer_putc(out, ']');
    json_open(out, "notes", '[');
    map_each (const struct note, note, &run->notes)
        put_coded(out, map_key(note), note->text, NULL, false);
    buffer_puts(out, "]}");
}

static void json_finish(struct export_file *file, struct runs runs,
                        const struct comparison *comparison)
{
    struct buffer *out = &file->output.buffer;
    json_open(out, NULL, '{');
    json_int(out, "format", JSON_FORMAT);
    json_open(out, "runs", '[');
    for (size_t i = 0; i < runs.count; i++)
        put_run(out, runs.items[i]);
    buffer_putc(out, ']');
    json_put_comparisons(out, comparison);
    buffer_puts(out, "}\n");
}

const struct export_format JSON_EXPORT = {.finish = json_finish};
