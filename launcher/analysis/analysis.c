/* Hands each event to the accounts that it concerns. */
#include "analysis/analysis.h"

#include <stdlib.h>

#include "analysis/secrets.h"
#include "base/utf8.h"

#define SIGNAL_NAME_MAX 32
#define NOTES_MAX 64
#define NOTE_CODE_MAX 64
#define NOTE_TEXT_MAX 2048

void analysis_set_note(struct analysis *analysis, struct text code, struct text text)
{
    struct note *note =
        map_obtain(&analysis->notes, utf8_cut(code, NOTE_CODE_MAX), sizeof *note, NOTES_MAX);
    if (note) {
        free(note->text);
        note->text = text_copy(utf8_cut(text, NOTE_TEXT_MAX));
    }
}

static void add_patterns(struct analysis *analysis, struct patterns *patterns,
                         struct text_list phases)
{
    if (patterns_any(patterns))
        return;
    char problem[128];
    for (size_t i = 0; i < phases.count; i++) {
        if (patterns_add(patterns, phases.items[i], problem, sizeof problem))
            continue;
        struct buffer text = {0};
        buffer_printf(&text, "The recorded --phase '%.*s' was not used: %s.",
                      TEXT_ARGS(phases.items[i]), problem);
        analysis_set_note(analysis, note_code_text(NOTE_BAD_PHASE), buffer_text(&text));
        buffer_free(&text);
    }
}

static void add_rules(struct analysis *analysis, struct line_rules rules)
{
    add_patterns(analysis, &analysis->patterns, rules.phase);
    add_patterns(analysis, &analysis->end_patterns, rules.phase_end);
    metrics_add_rules(&analysis->metrics, rules.metric);
}

struct analysis *analysis_new(struct line_rules rules, struct span_sink spans)
{
    struct analysis *analysis = allocate(sizeof *analysis);
    analysis->exit = event_blank(EVENT_EXIT, 0).exit;
    analysis->spans.sink = spans;
    analysis->line_phases = (struct line_phases){
        &analysis->phases, &analysis->spans, &analysis->patterns, .ends = &analysis->end_patterns};
    memory_init(&analysis->memory);
    accounts_init(&analysis->accounts);
    add_rules(analysis, rules);
    return analysis;
}

static struct text mask(struct analysis *analysis, const char *previous, const char *word)
{
    struct buffer masked = {0};
    secrets_mask(&masked, previous, word);
    struct text kept = {pool_copy(&analysis->pool, masked.data, masked.size), masked.size};
    buffer_free(&masked);
    return kept;
}

/* Every view takes the command from here, so none can show a secret. */
static void mask_command(struct analysis *analysis)
{
    struct text_list real = analysis->real_argv = analysis->run.argv;
    struct text *items = pool_allocate(&analysis->pool, real.count * sizeof *items);
    for (size_t i = 0; i < real.count; i++)
        items[i] = mask(analysis, i ? real.items[i - 1].data : "", real.items[i].data);
    analysis->run.argv.items = items;
    if (analysis->run.each.size)
        analysis->run.each = mask(analysis, "", analysis->run.each.data);
}

static void accept_run(struct analysis *analysis, const struct event *event)
{
    struct run_event *run = &analysis->run;
    *run = event_copy(event, &analysis->pool, SIZE_MAX).run;
    analysis->pins.page_bytes = run->page_bytes;
    memory_run(&analysis->memory, run);
    mask_command(analysis);
    functions_init(&analysis->functions, run->time);
    add_rules(analysis, (struct line_rules){run->phase, run->phase_end, run->metric});
    line_phases_start(&analysis->line_phases);
}

static void accept_line(struct analysis *analysis, const struct line_event *line, int64_t t_ns)
{
    analysis->lines++;
    analysis->stdout_lines += line->stream != STREAM_STDERR && !line->source.data;
    metrics_line(&analysis->metrics, line->text, line->bytes != ABSENT);
    if (line->rescued) {
        analysis->rescued_lines++;
        analysis->last_rescued.size = 0;
        buffer_put(&analysis->last_rescued, line->text);
    }
    /* These were recorded long after they were written, so they say nothing of this moment. */
    if (line->rescued || line->written_ns != ABSENT)
        return;
    intervals_activity(&analysis->intervals, t_ns);
    analysis->line_started =
        line_phases_accept(&analysis->line_phases, line, t_ns, analysis->metrics.line_was_result);
}

static void accept_call(struct analysis *analysis, const struct event *event)
{
    struct call *call = &analysis->call;
    if (event->type == EVENT_CALL || event->call.start_ns == ABSENT)
        intervals_activity(&analysis->intervals, event->t_ns);
    *call = accounts_pair(&analysis->accounts, event);
    trims_call(&analysis->trims, call, &analysis->memory);
    if (event->type == EVENT_ENTER)
        return;
    pins_find_size(&analysis->pins, call);
    work_split(&analysis->work, call);
    pins_call(&analysis->pins, call, sites_call(&analysis->sites, call), event->t_ns);
    /* A pin that faults its pages in can reach the peak RSS before it returns and counts as pinned.
     */
    const struct memory *memory = &analysis->memory;
    int64_t sampled_within = memory->last_t_ns > event->call.start_ns ? memory->last_bytes : ABSENT;
    pins_note_rss(&analysis->pins, max64(sampled_within, event->call.rss_after_bytes));
    accounts_add(&analysis->accounts, call);
    phases_call(&analysis->phases, call);
    spans_call(&analysis->spans, call);
    functions_call(&analysis->functions, call);
    if (text_is(event->call.op, ALLOC_FAILED_OP))
        analysis->failed_allocation = (struct failed_allocation){
            analysis->failed_allocation.count + 1, event->t_ns, call->bytes, event->call.stack};
}

static void accept_kernels(struct analysis *analysis, const struct counts_event *counts,
                           int64_t t_ns)
{
    int64_t end_ns = min64(or_zero(counts->end_ns), t_ns);
    int64_t start_ns = min64(or_zero(counts->start_ns), end_ns);
    struct kernel sum = {or_zero(counts->count), or_zero(counts->total_ns), counts->max_ns};
    if (counts->name.size) {
        kernels_add(&analysis->kernels.by_name, counts->name, sum);
        phases_kernels(&analysis->phases, counts->name, sum, start_ns, end_ns);
    } else {
        overlap_add(&analysis->kernels.busy, start_ns, end_ns,
                    min64(or_zero(counts->wall_ns), end_ns - start_ns));
    }
}

static void accept_counts(struct analysis *analysis, const struct event *event)
{
    struct call_event sums;
    struct call counts = accounts_read_counts(&analysis->accounts, event, &sums);
    intervals_activity(&analysis->intervals, event->t_ns);
    work_split(&analysis->work, &counts);
    accounts_add(&analysis->accounts, &counts);
    phases_call(&analysis->phases, &counts);
}

static void accept_process(struct analysis *analysis, const struct process_event *process,
                           int64_t t_ns)
{
    functions_process(&analysis->functions, process);
    if (process->event == PROCESS_EXEC || process->event == PROCESS_EXIT) {
        pins_release(&analysis->pins, process->pid);
        trims_release(&analysis->trims, process->pid);
        heap_release(&analysis->heap, process->pid);
    }
    if (process->event == PROCESS_EXIT && process->pid != ABSENT)
        spans_abandon(&analysis->spans, &analysis->accounts, process->pid, t_ns);
    memory_process(&analysis->memory, process, t_ns);
    processes_change(&analysis->processes, process, t_ns);
    helpers_change(&analysis->helpers, process, t_ns);
}

static void accept_sample(struct analysis *analysis, const struct sample_event *sample,
                          int64_t t_ns)
{
    if (sample->rss_bytes > analysis->memory.peak_bytes)
        processes_new_peak(&analysis->processes, sample->rss_by_pid, t_ns);
    memory_sample(&analysis->memory, sample, t_ns);
    phases_sample(&analysis->phases, sample, t_ns);
    pins_note_rss(&analysis->pins, sample->rss_bytes);
    trims_sample(&analysis->trims, sample, &analysis->memory);
}

static void accept_usage(struct analysis *analysis, const struct usage_event *usage)
{
    processes_usage(&analysis->processes, usage);
    trims_usage(&analysis->trims, usage);
    analysis->pins.has_newer_driver |= usage->newer_driver;
    if (usage->graphs)
        pins_graphs(&analysis->pins, usage->pid);
    if (usage->allocator.size && !analysis->allocator[0])
        utf8_copy(analysis->allocator, sizeof analysis->allocator, usage->allocator);
}

void analysis_accept(struct analysis *analysis, const struct event *event)
{
    analysis->line_started = NULL;
    analysis->wall_ns = event->t_ns;
    switch (event->type) {
    case EVENT_RUN:
        accept_run(analysis, event);
        break;
    case EVENT_LINE:
        accept_line(analysis, &event->line, event->t_ns);
        break;
    case EVENT_ENTER:
    case EVENT_CALL:
        accept_call(analysis, event);
        break;
    case EVENT_COUNTS:
        if (text_is(event->counts.op, KERNEL_OP))
            accept_kernels(analysis, &event->counts, event->t_ns);
        else
            accept_counts(analysis, event);
        break;
    case EVENT_FUNCTION:
        functions_accept(&analysis->functions, &event->function);
        break;
    case EVENT_RANGE:
        pins_range(&analysis->pins, &event->range);
        break;
    case EVENT_SAMPLE:
        accept_sample(analysis, &event->sample, event->t_ns);
        break;
    case EVENT_OUTPUT:
        intervals_activity(&analysis->intervals, event->t_ns);
        break;
    case EVENT_MARK:
        intervals_activity(&analysis->intervals, event->t_ns);
        phases_mark(&analysis->phases, &event->mark, event->t_ns);
        spans_mark(&analysis->spans, &event->mark, event->t_ns);
        break;
    case EVENT_USAGE:
        accept_usage(analysis, &event->usage);
        break;
    case EVENT_PROCESS:
        accept_process(analysis, &event->process, event->t_ns);
        break;
    case EVENT_STATE:
        intervals_state(&analysis->intervals, &event->state, event->t_ns);
        break;
    case EVENT_THREAD:
        thread_history_add(&analysis->threads, &analysis->intervals, &event->thread, event->t_ns);
        break;
    case EVENT_NOTE:
        if (text_equal(event->note.code, note_code_text(NOTE_TIMEOUT)))
            intervals_timeout(&analysis->intervals, event->t_ns);
        if (text_equal(event->note.code, note_code_text(NOTE_TIMELINE_ELSEWHERE)))
            analysis->run.output = (struct text){0};
        analysis_set_note(analysis, event->note.code, event->note.text);
        break;
    case EVENT_FRAME:
        sites_frame(&analysis->sites, &event->frame);
        break;
    case EVENT_HEAP:
        heap_reading(&analysis->heap, &event->heap, event->t_ns);
        break;
    case EVENT_HOLDERS:
        holders_accept(&analysis->holders, &event->holders, event->t_ns);
        break;
    case EVENT_PROFILE:
        profile_accept(&analysis->profile, &analysis->phases, event);
        break;
    case EVENT_EXIT:
        analysis->complete = true;
        analysis->exit = event_copy(event, &analysis->pool, SIGNAL_NAME_MAX).exit;
        cpu_rate_add(&analysis->memory.cpu, event->exit.cpu_ns, event->t_ns);
    }
}

void analysis_carry(struct analysis *analysis, const struct event *event)
{
    if (event->type == EVENT_LINE)
        line_phases_carry(&analysis->line_phases, &event->line, event->t_ns);
    else
        pins_carry(&analysis->pins, &event->call, event->t_ns);
}

void analysis_open_window(struct analysis *analysis, int64_t from_ns)
{
    analysis->from_ns = from_ns;
    line_phases_open_window(&analysis->line_phases);
    if (from_ns)
        memory_join_late(&analysis->memory);
}

void analysis_cut_short(struct analysis *analysis, bool failed_later)
{
    analysis->goes_on = true;
    analysis->failed_later = failed_later;
}

void analysis_still_running(struct analysis *analysis)
{
    analysis->running = !analysis->complete;
}

static void locate_peak(struct analysis *analysis)
{
    const struct memory *memory = &analysis->memory;
    struct processes *processes = &analysis->processes;
    /* The kernel's high-water mark and a sample of the same peak differ by a few pages. */
    int64_t near =
        difference64(analysis->peak_rss_bytes, max64(analysis->peak_rss_bytes / 50, MIB));
    if (memory->samples && memory->peak_bytes >= near) {
        analysis->peak = (struct peak){true, memory->peak_t_ns, near, memory->peak_bytes};
        return;
    }
    if (near != ABSENT)
        processes_peak_between_samples(processes, near);
    analysis->peak = (struct peak){
        .t_ns = near != ABSENT && memory->hwm_bytes >= near ? memory->hwm_t_ns : ABSENT,
        .near_bytes = near,
        .base_bytes =
            processes->at_peak_count ? processes->at_peak[0].rss_bytes : analysis->peak_rss_bytes};
}

void analysis_finish(struct analysis *analysis)
{
    const struct memory *memory = &analysis->memory;
    const struct processes *processes = &analysis->processes;
    analysis->cpu_ns = max64(analysis->exit.cpu_ns, memory->highest.cpu_ns);
    analysis->peak_rss_bytes =
        max64(analysis->exit.peak_rss_bytes, max64(memory->peak_bytes, memory->hwm_bytes));
    if (!processes->covered_programs && !analysis->accounts.returns)
        analysis->coverage = RUN_COVERED_NONE;
    else if (processes->uncovered_programs || analysis_note(analysis, NOTE_BLIND_SPOT) ||
             analysis_note(analysis, NOTE_ELSEWHERE) || analysis_note(analysis, NOTE_SECCOMP))
        analysis->coverage = RUN_COVERED_PARTIAL;

    analysis->faults = max64(analysis->exit.faults, memory->highest.faults);
    analysis->major_faults = max64(analysis->exit.major_faults, memory->highest.major_faults);

    memory_finish(&analysis->memory, &analysis->exit, analysis->peak_rss_bytes, analysis->wall_ns);
    heap_finish(&analysis->heap, analysis->wall_ns);
    trims_finish(&analysis->trims, &analysis->run, &analysis->exit);
    sites_finish(&analysis->sites);
    spans_finish(&analysis->spans, &analysis->accounts, analysis->wall_ns);
    pins_finish(&analysis->pins);
    processes_finish(&analysis->processes);
    locate_peak(analysis);
    phases_finish(&analysis->phases, analysis->wall_ns, analysis->cpu_ns);
    holders_finish(&analysis->holders, &analysis->sites,
                   memory->shares_much ? memory->peak_unique_bytes : analysis->peak_rss_bytes);
    profile_finish(&analysis->profile, &analysis->sites, &analysis->phases, analysis->cpu_ns);
    if (analysis->exit.timed_out)
        intervals_timeout(&analysis->intervals, analysis->wall_ns);
    intervals_finish(&analysis->intervals, analysis->wall_ns);
    thread_history_finish(&analysis->threads, &analysis->intervals, &analysis->sites);
    helpers_finish(&analysis->helpers, analysis->wall_ns);
    analysis->helpers.are_slight &= analysis->coverage == RUN_COVERED_PARTIAL;
}

int64_t analysis_refault_wall_ns(const struct analysis *analysis)
{
    double cores = ratio(analysis->cpu_ns, analysis->wall_ns);
    return round64((double)or_zero(analysis->trims.refault_ns) / (cores > 1 ? cores : 1));
}

static bool sees_counted_calls(const struct analysis *analysis)
{
    return analysis->run.counts_copies && !analysis->processes.traced_programs;
}

bool analysis_sees(const struct analysis *analysis, const struct op *op)
{
    return analysis->coverage == RUN_COVERED_FULL &&
           (!cause_is_counted(op->cause) || sees_counted_calls(analysis));
}

int64_t analysis_cause_ns(const struct analysis *analysis, enum cause cause)
{
    int64_t inside = analysis->accounts.by_cause[cause].covered_ns;
    if (analysis->coverage == RUN_COVERED_NONE ||
        (cause_is_counted(cause) && !inside && !sees_counted_calls(analysis)))
        return ABSENT;
    if (cause != CAUSE_TRIMMING && cause != CAUSE_ALL)
        return inside;
    int64_t extra = max64(inside - analysis->trims.spared_at_exit_ns, 0);
    return min64(sum64(extra, analysis_refault_wall_ns(analysis)), analysis->wall_ns);
}

bool analysis_sees_kernels(const struct analysis *analysis)
{
    return analysis->kernels.by_name.count && !analysis_note(analysis, NOTE_NO_KERNELS);
}

/* A job that is killed cannot report its last kernels. */
int64_t analysis_gpu_idle_ns(const struct analysis *analysis)
{
    bool is_whole = analysis->goes_on || (analysis->complete && analysis->exit.signal == ABSENT &&
                                          !analysis->exit.timed_out);
    return is_whole && analysis_sees_kernels(analysis) && !or_zero(analysis->exit.dropped)
               ? max64(analysis->wall_ns - analysis->kernels.busy.covered_ns, 0)
               : ABSENT;
}

bool analysis_has_finding(const struct analysis *analysis, const char *code)
{
    buffer_each (const struct finding, finding, &analysis->findings)
        if (!strcmp(finding->code, code))
            return true;
    return false;
}

const char *analysis_note(const struct analysis *analysis, enum note_code code)
{
    const struct note *note = map_find(&analysis->notes, note_code_text(code));
    return note ? note->text : NULL;
}

void analysis_free(struct analysis *analysis)
{
    pool_free(&analysis->pool);
    map_each (struct note, note, &analysis->notes)
        free(note->text);
    map_free(&analysis->notes);
    buffer_free(&analysis->findings);
    buffer_free(&analysis->minor_findings);
    buffer_free(&analysis->last_rescued);
    free(analysis->line_phases.carried);
    patterns_free(&analysis->patterns);
    patterns_free(&analysis->end_patterns);
    accounts_free(&analysis->accounts);
    holders_free(&analysis->holders);
    profile_free(&analysis->profile);
    sites_free(&analysis->sites);
    map_free(&analysis->kernels.by_name);
    overlap_free(&analysis->kernels.busy);
    functions_free(&analysis->functions);
    phases_free(&analysis->phases);
    metrics_free(&analysis->metrics);
    intervals_free(&analysis->intervals);
    threads_free(&analysis->threads.latest);
    free(analysis);
}
