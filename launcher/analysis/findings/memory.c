/* The findings on trims, the heap and growth. */
#include <inttypes.h>
#include <stdlib.h>

#include "analysis/findings/findings.h"
#include "analysis/what_if.h"
#include "base/units.h"

#define NOTICEABLE_NS (10 * MILLISECOND)
#define USELESS_TRIMS 20
#define USELESS_SHARE 0.9
#define USELESS_MEAN_BYTES (64 * KIB)
#define REFAULT_SHARE 0.05 /* of the run's length, and of what was released */

#define CHURN_TIMES 5
#define CHURN_NS (100 * MILLISECOND)

#define HELD_BYTES (32 * MIB)
#define HELD_SHARE 0.25 /* of the peak, and of the run's length */
#define HELD_NS (250 * MILLISECOND)
#define HELD_STEPS 16
#define AFTER_TRIM_SHARE 0.1 /* of the run's length */
#define MANY_ARENAS 4

#define GROWTH_WINDOWS 6
#define GROWTH_NS (8 * SECOND)
#define GROWTH_BYTES (32 * MIB)
#define GROWTH_ONE_IN 20      /* of where it started */
#define GROWTH_STEP_ONE_IN 25 /* of the whole growth, from each window to the next */
#define GROWTH_JUMP_SHARE 0.4 /* likewise */
#define STEADY_SHARE 0.7      /* of the early rate, at the end */
#define TAIL_FROM 0.88
#define TAIL_TO 0.98

/* The option that times a purge, for a text that names an allocator's library. */
static const char *purge_option(const char *allocator)
{
    static const char *const OPTIONS[][2] = {
        {"jemalloc", "--time mallctl"},
        {"mimalloc", "--time mi_collect"},
        {"tcmalloc", "--time MallocExtension_ReleaseFreeMemory"},
    };
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++)
        if (strstr(allocator, OPTIONS[i][0]))
            return OPTIONS[i][1];
    return "--time mallctl (jemalloc) or --time mi_collect (mimalloc)";
}

static void trim_useless(struct findings *findings, const struct analysis *analysis)
{
    const struct accounts *accounts = &analysis->accounts;
    const struct call_totals *totals = &account_of(accounts, &OPS[OP_TRIM])->totals;
    char *allocator = findings_take_note(findings, NOTE_OTHER_ALLOCATOR);
    /* Where the RSS counter lags by too much to tell, only a trim's return value counts. */
    int64_t lag = analysis->exit.rss_lag_bytes;
    bool can_tell = lag < USELESS_TRIM_BYTES / 2;
    int64_t count = can_tell ? accounts->useless_trims : accounts->empty_trims;
    int64_t work_ns = can_tell ? accounts->useless_trim_ns : accounts->empty_trim_ns;
    int64_t idle = lag < USELESS_MEAN_BYTES ? count : accounts->empty_trims;
    bool costly = work_ns >= NOTICEABLE_NS && ratio(work_ns, analysis->wall_ns) >= NOTICEABLE_SHARE;
    bool habitual = idle >= USELESS_TRIMS && ratio(idle, totals->sized) >= USELESS_SHARE &&
                    totals->bytes < idle * USELESS_MEAN_BYTES;
    struct buffer check = {0};
    what_if_suggest(&check, analysis, WHAT_IF_NO_TRIM);
    if (allocator && totals->count && !totals->sized)
        findings_add(
            findings, "trim_other_allocator",
            "%s malloc_trim works on glibc's heap only. Use that allocator's own way to return "
            "memory, and time it with %s.",
            allocator, purge_option(allocator));
    else if (allocator && totals->count && accounts->useless_trims == totals->sized)
        findings_add(findings, "trim_other_allocator",
                     "%s malloc_trim works on glibc's heap only: %" PRId64
                     " %s released %s. Use that "
                     "allocator's own way to return memory, and time it with %s.",
                     allocator, totals->count, plural(totals->count, "call", "calls"),
                     label_bytes(totals->bytes).s, purge_option(allocator));
    else if (costly || habitual)
        findings_add(findings, "trim_useless",
                     "%" PRId64 " of %" PRId64
                     " measured trims released less than 1 MiB each, and took %s. "
                     "Trim less often: only after a large free.%s",
                     count, totals->sized, label_duration(work_ns).s, buffer_string(&check));
    buffer_free(&check);
    free(allocator);
}

static void trim_refault(struct findings *findings, const struct analysis *analysis)
{
    const struct trims *trims = &analysis->trims;
    if (trims->refault_ns < NOTICEABLE_NS ||
        ratio(analysis_refault_wall_ns(analysis), analysis->wall_ns) < REFAULT_SHARE ||
        ratio(trims->refault_bytes, trims->released_bytes) < REFAULT_SHARE)
        return;
    struct buffer text = {0};
    trims_describe(&text, trims);
    buffer_puts(&text, " Trim only where the memory is not needed again soon.");
    what_if_suggest(&text, analysis, WHAT_IF_NO_TRIM);
    findings_add(findings, "trim_refault", "%s", buffer_string(&text));
    buffer_free(&text);
}

static void heap_churn(struct findings *findings, const struct analysis *analysis)
{
    const struct kernel_time *kernel = &analysis->processes.kernel_time;
    const struct process_figures *process = &kernel->process;
    double faulted = (double)or_zero(kernel->faults) * (double)or_zero(analysis->run.page_bytes);
    /* After each fork, a process may fault on all its pages once more. */
    double explained = (double)sum64(analysis->trims.released_bytes, analysis->pins.cold_bytes) +
                       (double)process->children * (double)process->peak_rss_bytes;
    if (kernel->system_ns < CHURN_NS || process->peak_rss_bytes <= 0 ||
        faulted - explained <= CHURN_TIMES * (double)process->peak_rss_bytes)
        return;
    struct buffer hint = {0};
    if (analysis->allocator[0]) {
        buffer_printf(&hint,
                      " The job takes malloc from %s: look at how soon that returns freed memory. "
                      "%s shows the purges that the job asks for.",
                      analysis->allocator, purge_option(analysis->allocator));
    } else if (what_if_of(analysis) != &WHAT_IFS[WHAT_IF_KEEP_HEAP]) {
        buffer_printf(
            &hint,
            " If malloc is returning memory only to take it again, try GLIBC_TUNABLES=%s (a hint).",
            WHAT_IFS[WHAT_IF_KEEP_HEAP].tunables);
        what_if_suggest(&hint, analysis, WHAT_IF_KEEP_HEAP);
    }
    findings_add(
        findings, "heap_churn",
        "%s (pid %" PRId64
        ") faulted in %s, %.0f times its peak, and spent %s of its %s of CPU time in the kernel.%s",
        process->name, process->pid, label_bytes(round64(faulted)).s,
        faulted / (double)process->peak_rss_bytes, label_duration(kernel->system_ns).s,
        label_duration(kernel->cpu_ns).s, buffer_string(&hint));
    buffer_free(&hint);
}

/* A trim does not release the top of a thread's arena, nor pages that are partly in use. */
static void advise_on_held(struct buffer *out, const struct analysis *analysis, struct range held)
{
    double trimmed_at = ratio(analysis->trims.last_end_ns, analysis->wall_ns);
    if (analysis->trims.last_end_ns &&
        trend_between(&analysis->heap.held, trimmed_at, trimmed_at + AFTER_TRIM_SHARE).low >=
            held.low / 2)
        buffer_puts(out, " The job's malloc_trim left most of that in place.");
    else
        buffer_printf(out,
                      " malloc_trim(0) might release up to %s; that pays only if the memory is not "
                      "needed again soon.",
                      label_bytes(held.high).s);
    int64_t arenas = analysis->processes.most_arenas;
    if (arenas < MANY_ARENAS)
        return;
    buffer_printf(out,
                  " Its threads have %" PRId64
                  " arenas, and cannot reuse what is free in each other's. "
                  "Fewer may hold less, but threads then wait for each other. Check it: benchline "
                  "--each MALLOC_ARENA_MAX=%" PRId64 ",2,1",
                  arenas, arenas);
    what_if_put_command(out, analysis);
}

/* Reusing freed memory soon is normal, so only a lasting minimum counts. */
static void heap_held(struct findings *findings, const struct analysis *analysis)
{
    const struct trend *held = &analysis->heap.held;
    int64_t length = round64(HELD_SHARE * (double)analysis->wall_ns);
    struct range most = {0};
    for (int i = 0; held->used && i <= HELD_STEPS; i++) {
        double from = (1 - HELD_SHARE) * i / HELD_STEPS;
        struct range range = trend_between(held, from, from + HELD_SHARE);
        most = range.low > most.low ? range : most;
    }
    if (length < HELD_NS || most.low < HELD_BYTES ||
        ratio(most.low, analysis->peak_rss_bytes) < HELD_SHARE)
        return;
    struct buffer advice = {0};
    advise_on_held(&advice, analysis, most);
    findings_add(findings, "heap_held",
                 "For %s or more, at least %s was freed but held by glibc.%s",
                 label_duration(length).s, label_bytes(most.low).s, buffer_string(&advice));
    buffer_free(&advice);
}

static struct range window_of(const struct trend *trend, double from, double to, int index)
{
    double step = (to - from) / GROWTH_WINDOWS;
    return trend_between(trend, from + step * index, from + step * (index + 1));
}

/* The lowest values of the first window and of the last. */
static struct range floors_of(const struct trend *trend, double from, double to)
{
    return (struct range){window_of(trend, from, to, 0).low,
                          window_of(trend, from, to, GROWTH_WINDOWS - 1).low};
}

/* Whether both floor and ceiling rise clearly from each window to the next. Growth that comes
 * mostly in one jump is a new stage or process starting. */
static bool grows(const struct trend *rss, double from, double to)
{
    struct range floors = floors_of(rss, from, to);
    int64_t total = floors.high - floors.low;
    for (int i = 1; i < GROWTH_WINDOWS; i++) {
        struct range before = window_of(rss, from, to, i - 1);
        struct range after = window_of(rss, from, to, i);
        if (min64(after.low - before.low, after.high - before.high) <= total / GROWTH_STEP_ONE_IN ||
            ratio(after.low - before.low, total) > GROWTH_JUMP_SHARE)
            return false;
    }
    return total >= GROWTH_BYTES && total >= floors.low / GROWTH_ONE_IN;
}

/* A warm-up slows down, or has ended by the last tenth of the run. A leak does neither. */
static bool levels_off(const struct trend *rss, double from, double to)
{
    int64_t floors[GROWTH_WINDOWS];
    for (int i = 0; i < GROWTH_WINDOWS; i++)
        floors[i] = window_of(rss, from, to, i).low;
    int64_t early = floors[2] - floors[0];
    int64_t late = floors[GROWTH_WINDOWS - 1] - floors[GROWTH_WINDOWS - 3];
    struct range tail = trend_between(rss, TAIL_FROM, TAIL_TO);
    return ratio(late, early) < STEADY_SHARE ||
           tail.high - tail.low <= (floors[GROWTH_WINDOWS - 1] - floors[0]) / GROWTH_STEP_ONE_IN;
}

static int64_t rise_of(const struct trend *trend, double from, double to)
{
    struct range floors = floors_of(trend, from, to);
    return floors.high - floors.low;
}

#define LOOK_FOR_LEAK \
    "Unless the job is meant to gather data, look for a leak or a cache without a limit."

static void explain_growth(struct buffer *out, const struct analysis *analysis, double from,
                           double to)
{
    const struct heap *heap = &analysis->heap;
    int64_t half = rise_of(&analysis->memory.unique, from, to) / 2;
    const struct trend *lazy = &analysis->memory.lazy;
    int64_t in_use = heap->in_use.used ? rise_of(&heap->in_use, from, to) : 0;
    int64_t held = heap->held.used ? rise_of(&heap->held, from, to) : 0;
    struct buffer site = {0};
    holders_put_growth(&site, &analysis->holders, &analysis->sites,
                       round64(from * (double)analysis->wall_ns),
                       round64(to * (double)analysis->wall_ns), 2 * half);
    if (in_use >= half && in_use >= held && !site.size)
        buffer_printf(out, "The heap in use grew by %s. " LOOK_FOR_LEAK, label_bytes(in_use).s);
    else if (held >= half && held > in_use)
        buffer_printf(out, "That is no leak: %s of the rise is freed, but held by glibc.",
                      label_bytes(held).s);
    else if (lazy->used && rise_of(lazy, from, to) >= half)
        buffer_printf(out,
                      "That is no leak: %s of the rise was freed lazily (MADV_FREE), and the "
                      "kernel can take it back.",
                      label_bytes(rise_of(lazy, from, to)).s);
    else if (site.size)
        buffer_printf(out, "%s" LOOK_FOR_LEAK, buffer_string(&site));
    else if (analysis->allocator[0])
        buffer_printf(
            out,
            "The job takes malloc from %s, which may be holding freed memory; or it is a leak. "
            "%s shows what its purges release.",
            analysis->allocator, purge_option(analysis->allocator));
    else if (heap->in_use.used && !heap->last_is_stale && !analysis_note(analysis, NOTE_NO_HEAP))
        buffer_printf(out,
                      "Most of that is not in malloc's heap: look at what the job or a library "
                      "maps itself.%s",
                      lazy->used ? "" : " --pss tells whether it was freed lazily.");
    else
        buffer_printf(out, LOOK_FOR_LEAK "%s",
                      analysis->run.heap
                          ? ""
                          : " --heap tells which code holds it, or that it is freed but held.");
    buffer_free(&site);
}

static void rss_growth(struct findings *findings, const struct analysis *analysis)
{
    /* Start-up and clean-up are left out; so, at the second try, is the first half. */
    static const double STARTS[] = {0.15, 0.5};
    const double end = 0.95;
    const struct memory *memory = &analysis->memory;
    for (size_t i = 0; i < COUNT_OF(STARTS) && memory->samples >= GROWTH_WINDOWS; i++) {
        int64_t length = round64((end - STARTS[i]) * (double)analysis->wall_ns);
        if (length < GROWTH_NS || !grows(&memory->unique, STARTS[i], end) ||
            levels_off(&memory->unique, STARTS[i], end))
            continue;
        struct range floors = floors_of(&memory->unique, STARTS[i], end);
        double per_minute =
            ratio(floors.high - floors.low, length - length / GROWTH_WINDOWS) * 60 * SECOND;
        struct buffer cause = {0};
        explain_growth(&cause, analysis, STARTS[i], end);
        findings_add(
            findings, "rss_growth",
            "RSS kept rising for %s: its low points went from %s to %s, about %s a minute (an "
            "estimate). %s",
            label_duration(length).s, label_bytes(floors.low).s, label_bytes(floors.high).s,
            label_bytes(round64(per_minute)).s, buffer_string(&cause));
        buffer_free(&cause);
        return;
    }
}

void findings_on_memory(struct findings *findings, const struct analysis *analysis)
{
    trim_useless(findings, analysis);
    trim_refault(findings, analysis);
    heap_churn(findings, analysis);
    rss_growth(findings, analysis);
    heap_held(findings, analysis);
}
