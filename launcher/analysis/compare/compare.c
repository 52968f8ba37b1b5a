/* Medians, spreads and the order of the rows. */
#include "analysis/compare/compare.h"

#include <stdio.h>
#include <stdlib.h>

#include "analysis/compare/scripts.h"
#include "analysis/metrics/names.h"
#include "base/utf8.h"

#define PROFILE_ROW_SHARE 0.03
#define PEAK_SITE_ROW_SHARE 0.05
#define NOTABLE_FACTOR 1.05
#define MATERIAL_SHARE 0.02 /* of the wall time */
#define MATERIAL_NS MILLISECOND
#define BUSY_SHARE 0.25 /* of a run */
#define BUSY_FROM_CPU_NS (20 * MILLISECOND)
#define NEARLY_AS_MUCH_SHARE 0.8
#define SAME_CORES_SHARE 0.8

const char *const CAUSE_NAMES[] = {"pinning",  "trimming", "gpu_init",
                                   "gpu_wait", "copies",   "timed calls"};
CHECK_ROWS(CAUSE_NAMES, CAUSE_COUNT);

const char *const ROW_PREFIXES[] = {"",        "call ",   "function ", "phase ",  "peak in ",
                                    "metric ", "kernel ", "CPU in ",   "held by "};
CHECK_ROWS(ROW_PREFIXES, ROW_KIND_COUNT);

enum total {
    TOTAL_WALL,
    TOTAL_CPU,
    TOTAL_SYSTEM,
    TOTAL_PEAK,
    TOTAL_FAULTS,
    TOTAL_REFAULT,
    TOTAL_UNIQUE,
    TOTAL_GPU_MEMORY,
    TOTAL_GPU_BUSY
};

/* One run's value for a row, or MISSING. */
typedef double reader_fn(const struct analysis *run, const struct row *row);

static double known(int64_t value)
{
    return value == ABSENT ? MISSING : (double)value;
}

static double read_total(const struct analysis *run, const struct row *row)
{
    int64_t unique = run->memory.peak_unique_bytes;
    const int64_t totals[] = {
        [TOTAL_WALL] = run->wall_ns,
        [TOTAL_CPU] = run->cpu_ns,
        [TOTAL_SYSTEM] = run->exit.system_cpu_ns,
        [TOTAL_PEAK] = run->peak_rss_bytes,
        [TOTAL_FAULTS] = run->faults,
        [TOTAL_REFAULT] = analysis_refault_wall_ns(run),
        [TOTAL_UNIQUE] = unique == ABSENT ? run->peak_rss_bytes : unique,
        [TOTAL_GPU_MEMORY] = run->memory.highest.gpu_own_bytes,
        [TOTAL_GPU_BUSY] = memory_gpu_mean_percent(&run->memory),
    };
    return known(totals[row->which]);
}

static double read_call(const struct analysis *run, const struct row *row)
{
    const struct op_account *account = map_find(&run->accounts.ops, row->name);
    if (!account || (!account->totals.count && analysis_cause_ns(run, account->op.cause) == ABSENT))
        return MISSING;
    return run->coverage == RUN_COVERED_NONE ? MISSING : known(account->time.covered_ns);
}

static double read_function(const struct analysis *run, const struct row *row)
{
    const struct timed_function *function = map_find(&run->functions.names, row->name);
    const struct op_account *account =
        function ? functions_account(function, &run->accounts) : NULL;
    return account
               ? known(row->unit == UNIT_PLAIN ? account->totals.count : account->time.covered_ns)
               : MISSING;
}

static double read_kernel(const struct analysis *run, const struct row *row)
{
    const struct kernel *kernel = map_find(&run->kernels.by_name, row->name);
    return !analysis_sees_kernels(run) ? MISSING : kernel ? (double)kernel->total_ns : 0;
}

static double read_profile(const struct analysis *run, const struct row *row)
{
    const struct function_weight *function = map_find(&run->profile.functions, row->name);
    return !run->profile.samples ? MISSING : function ? (double)function->own : 0;
}

static double read_peak_site(const struct analysis *run, const struct row *row)
{
    const struct function_weight *function = map_find(&run->holders.functions, row->name);
    return !run->holders.count ? MISSING : function ? (double)function->own : 0;
}

static double read_cause(const struct analysis *run, const struct row *row)
{
    return known(analysis_cause_ns(run, (enum cause)row->which));
}

/* All timed calls but copies and waits for the GPU. */
static double read_recorded_causes(const struct analysis *run, const struct row *row)
{
    (void)row;
    int64_t all = analysis_cause_ns(run, CAUSE_ALL);
    int64_t sum = 0;
    for (enum cause cause = 0; cause < CAUSE_ALL; cause++)
        if (!cause_is_counted(cause))
            sum = sum64(sum, analysis_cause_ns(run, cause));
    return all == ABSENT ? MISSING : (double)min64(all, sum);
}

static double read_phase(const struct analysis *run, const struct row *row)
{
    const struct phase *phase = map_find(&run->phases.by_name, row->name);
    return phase ? known(row->unit == UNIT_BYTES ? phase->peak_rss_bytes : phase->wall_ns)
                 : MISSING;
}

/* "x=0" says nothing of its unit. */
static bool has_unit_or_none(const struct metric *metric)
{
    return metric->unit[0] || metric->bare;
}

static bool mean_in(const struct metric *metric, const char *unit, double *mean)
{
    *mean = metric->sum / (double)metric->count;
    return !has_unit_or_none(metric) || !strcmp(metric->unit, unit) ||
           metric_convert(mean, metric->unit, unit);
}

static double read_metric(const struct analysis *run, const struct row *row)
{
    const struct metric *metric = map_find(&run->metrics.by_name, row->name);
    double mean;
    return metric && mean_in(metric, row->metric_unit, &mean) ? mean : MISSING;
}

static double read_count(const struct analysis *run, const struct row *row)
{
    const struct metric *metric = map_find(&run->metrics.by_name, row->name);
    return metric ? (double)metric->count : MISSING;
}

/* Free its values. */
static struct repeats gather(struct runs runs, const struct row *row, reader_fn *read)
{
    struct repeats side = {allocate(runs.count * sizeof *side.values), 0};
    for (size_t i = 0; i < runs.count; i++) {
        side.values[side.count] = read(runs.items[i], row);
        side.count += isfinite(side.values[side.count]) != 0;
    }
    return side;
}

static void fill_row(struct row *row, const struct comparison *comparison, reader_fn *read)
{
    struct repeats before = gather(comparison->before, row, read);
    struct repeats after = gather(comparison->after, row, read);
    row->before = figure_of(before.values, before.count);
    row->after = figure_of(after.values, after.count);
    row->comparable = before.count && after.count && !row->units_differ;
    row->change = row->after.median - row->before.median;
    row->contrast = row->comparable ? contrast_of(before, after) : NO_CONTRAST;
    free(before.values);
    free(after.values);
}

static struct row make_row(const struct comparison *comparison, enum row_kind kind,
                           enum row_unit unit, struct text name, reader_fn *read, int which)
{
    struct row row = {.kind = kind, .unit = unit, .name = name, .which = which, .metric_unit = ""};
    fill_row(&row, comparison, read);
    return row;
}

static void add_row(struct comparison *comparison, struct row row)
{
    if (row.before.runs || row.after.runs)
        buffer_append(&comparison->rows, &row, sizeof row);
}

const struct analysis *compare_run_at(const struct comparison *comparison, size_t index)
{
    size_t before = comparison->before.count;
    return index < before ? comparison->before.items[index]
                          : comparison->after.items[index - before];
}

static bool is_a_main_figure(const struct metric *metric)
{
    if (metric->from_harness || metric->origin == ORIGIN_RULE)
        return true;
    return metric->origin != ORIGIN_DETAIL && (metric->unit[0] || !name_is_id(map_key(metric)));
}

static struct row metric_row(const struct comparison *comparison, struct text name, size_t place)
{
    struct row row = {.kind = ROW_METRIC, .unit = UNIT_PLAIN, .name = name, .place = place};
    for (size_t i = 0; i < compare_count_runs(comparison); i++) {
        const struct metric *metric =
            map_find(&compare_run_at(comparison, i)->metrics.by_name, name);
        if (!metric)
            continue;
        if (!row.metric_unit && has_unit_or_none(metric)) {
            row.metric_unit = metric->unit;
            row.worse = metric_worse(metric);
        }
        double mean;
        row.units_differ |= row.metric_unit && !mean_in(metric, row.metric_unit, &mean);
        row.is_result |= metric_kind(metric) == METRIC_RESULT;
        row.from_harness |= metric_kind(metric) == METRIC_RESULT && metric->from_harness;
        row.is_asked_for |= metric_kind(metric) == METRIC_RULE;
        row.is_main_figure |= is_a_main_figure(metric);
        row.mixed |= metric->mixed;
    }
    row.metric_unit = row.metric_unit ? row.metric_unit : "";
    fill_row(&row, comparison, read_count);
    row.counts[0] = row.before.median;
    row.counts[1] = row.after.median;
    fill_row(&row, comparison, read_metric);
    return row;
}

static bool is_new(struct map *seen, const void *value)
{
    return !map_find(seen, map_key(value)) && map_add(seen, map_key(value), 0);
}

static void add_metric_rows(struct comparison *comparison, const struct metrics *metrics,
                            struct map *seen)
{
    size_t count;
    const struct metric **ranked = metrics_ranked(metrics, &count);
    for (size_t i = 0; i < count; i++)
        if (is_new(seen, ranked[i]))
            add_row(comparison, metric_row(comparison, map_key(ranked[i]), seen->count));
    free(ranked);
    map_each (const struct metric, metric, &metrics->by_name)
        if (is_new(seen, metric))
            add_row(comparison, metric_row(comparison, map_key(metric), seen->count));
}

/* Adds a row for this value of a map, unless its name has one. */
static void add_named(struct comparison *comparison, struct map seen[ROW_KIND_COUNT],
                      enum row_kind kind, const void *value, reader_fn *read)
{
    enum row_unit unit = kind == ROW_PHASE_PEAK || kind == ROW_PEAK_SITE ? UNIT_BYTES : UNIT_NS;
    if (is_new(&seen[kind], value))
        add_row(comparison, make_row(comparison, kind, unit, map_key(value), read, 0));
}

static bool has_share(const struct function_weight *function, int64_t whole, double share)
{
    return function->frame && function->frame->function && ratio(function->own, whole) >= share;
}

/* Adds the rows for whatever this run has that no earlier one had. */
static void add_rows_of(struct comparison *comparison, const struct analysis *run,
                        struct map seen[ROW_KIND_COUNT])
{
    map_each (const struct op_account, account, &run->accounts.ops)
        if (account->totals.count && !account->is_function)
            add_named(comparison, seen, ROW_CALL, account, read_call);
    map_each (const struct timed_function, function, &run->functions.names)
        add_named(comparison, seen, ROW_FUNCTION, function, read_function);
    map_each (const struct function_weight, function, &run->profile.functions)
        if (has_share(function, run->profile.stacks.total, PROFILE_ROW_SHARE))
            add_named(comparison, seen, ROW_PROFILE, function, read_profile);
    map_each (const struct function_weight, function, &run->holders.functions)
        if (has_share(function, run->peak_rss_bytes, PEAK_SITE_ROW_SHARE))
            add_named(comparison, seen, ROW_PEAK_SITE, function, read_peak_site);
    map_each (const struct kernel, kernel, &run->kernels.by_name)
        add_named(comparison, seen, ROW_KERNEL, kernel, read_kernel);
    map_each (const struct phase, phase, &run->phases.by_name) {
        add_named(comparison, seen, ROW_PHASE, phase, read_phase);
        add_named(comparison, seen, ROW_PHASE_PEAK, phase, read_phase);
    }
    add_metric_rows(comparison, &run->metrics, &seen[ROW_METRIC]);
}

double row_factor(const struct row *row)
{
    double ratio = row->contrast.ratio;
    if (!row->comparable || magnitude(row->change) <= 0)
        return 1;
    if (row->before.median < 0 && row->after.median < 0)
        ratio = row->after.median / row->before.median;
    return ratio >= 1 ? ratio : ratio > 0 ? 1 / ratio : 2;
}

/* Metrics have no common unit, so they are ordered by their factor, and those within noise
 * last. */
static double weight(const struct row *row)
{
    if (row->unit != UNIT_PLAIN)
        return magnitude(row->change);
    if (!row->comparable)
        return 0;
    return row->contrast.noise == NOISE_WITHIN ? 1 - 1 / (1 + row_factor(row)) : row_factor(row);
}

static int by_change(const void *first, const void *second)
{
    const struct row *a = first;
    const struct row *b = second;
    if (a->unit != b->unit)
        return (int)a->unit - (int)b->unit;
    if (a->is_main_figure != b->is_main_figure)
        return b->is_main_figure - a->is_main_figure;
    int order = ORDER_OF(weight(b), weight(a));
    order = order ? order : ORDER_OF(a->place, b->place);
    return order                ? order
           : a->kind != b->kind ? (int)a->kind - (int)b->kind
                                : strcmp(a->name.data, b->name.data);
}

static struct row total_row(const struct comparison *comparison, const char *name,
                            enum row_unit unit, enum total total)
{
    return make_row(comparison, ROW_TOTAL, unit, text_of(name), read_total, (int)total);
}

/* Time that only one side could see would pass for a change, so it is left out of the whole. */
static void add_causes(struct comparison *comparison)
{
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        struct row *row = &comparison->causes[cause];
        bool partly = cause == CAUSE_ALL && comparison->counts_on_one_side;
        *row = make_row(comparison, ROW_CALL, UNIT_NS, text_of(CAUSE_NAMES[cause]),
                        partly ? read_recorded_causes : read_cause, cause);
        comparison->counts_on_one_side |= cause_is_counted((enum cause)cause) && !row->comparable &&
                                          (row->before.max > 0 || row->after.max > 0);
    }
}

static void add_gpu_rows(struct comparison *comparison)
{
    add_row(comparison, total_row(comparison, "peak device memory", UNIT_BYTES, TOTAL_GPU_MEMORY));
    struct row busy = total_row(comparison, "GPU utilisation", UNIT_PLAIN, TOTAL_GPU_BUSY);
    busy.metric_unit = "%";
    add_row(comparison, busy);
}

void compare_runs(struct comparison *comparison, struct runs before, struct runs after)
{
    *comparison = (struct comparison){.before = before, .after = after};
    comparison->wall = total_row(comparison, "wall time", UNIT_NS, TOTAL_WALL);
    comparison->cpu = total_row(comparison, "CPU time", UNIT_NS, TOTAL_CPU);
    comparison->system = total_row(comparison, "system time", UNIT_NS, TOTAL_SYSTEM);
    comparison->peak = total_row(comparison, "peak RSS", UNIT_BYTES, TOTAL_PEAK);
    comparison->faults = total_row(comparison, "page faults", UNIT_PLAIN, TOTAL_FAULTS);
    comparison->refault = total_row(comparison, "faulting back", UNIT_NS, TOTAL_REFAULT);
    comparison->unique = total_row(comparison, "peak unique memory", UNIT_BYTES, TOTAL_UNIQUE);
    for (size_t i = 0; i < compare_count_runs(comparison); i++)
        comparison->shares_much |= compare_run_at(comparison, i)->memory.shares_much;
    if (comparison->shares_much)
        add_row(comparison, comparison->unique);
    add_causes(comparison);
    add_gpu_rows(comparison);
    comparison->profile = profiles_find_cause(before, after);

    struct map seen[ROW_KIND_COUNT] = {0};
    for (size_t i = 0; i < before.count + after.count; i++)
        add_rows_of(comparison, compare_run_at(comparison, i), seen);
    for (size_t i = 0; i < COUNT_OF(seen); i++)
        map_free(&seen[i]);
    if (comparison->rows.size)
        qsort(comparison->rows.data, BUFFER_COUNT(&comparison->rows, struct row),
              sizeof(struct row), by_change);
}

static void name_side(char *name, size_t capacity, const struct runs *sides, size_t index,
                      size_t count)
{
    struct buffer text = {0};
    struct text each = sides[index].items[0]->run.each;
    bool is_repeated = false;
    for (size_t i = 0; i < index; i++)
        is_repeated |= text_equal(each, sides[i].items[0]->run.each);
    if (count == 2)
        buffer_puts(&text, index ? "after" : "before");
    else if (!is_repeated)
        utf8_show(&text, each);
    /* Cutting a long value could give two sides one name. */
    if (text.size && text.size < capacity)
        utf8_copy(name, capacity, buffer_text(&text));
    else
        snprintf(name, capacity, "side %zu", index + 1);
    buffer_free(&text);
}

struct comparison *compare_sides(const struct runs *sides, size_t count)
{
    scripts_match(sides, count);
    struct comparison *all = allocate((count - 1) * sizeof *all);
    for (size_t i = 1; i < count; i++) {
        struct comparison *comparison = &all[i - 1];
        compare_runs(comparison, sides[0], sides[i]);
        name_side(comparison->before_name, sizeof all->before_name, sides, 0, count);
        name_side(comparison->after_name, sizeof all->after_name, sides, i, count);
        comparison->next = i + 1 < count ? &all[i] : NULL;
    }
    return all;
}

bool row_is_notable(const struct row *row)
{
    return row->contrast.noise != NOISE_WITHIN && row_factor(row) >= NOTABLE_FACTOR &&
           (row->unit != UNIT_BYTES || magnitude(row->change) >= NOTABLE_BYTES);
}

bool row_is_main_total(const struct comparison *comparison, const struct row *row)
{
    return row == &comparison->wall || row == &comparison->peak ||
           (row->kind == ROW_TOTAL && text_equal(row->name, comparison->unique.name));
}

bool row_is_material(const struct comparison *comparison, const struct row *row)
{
    double least = MATERIAL_SHARE * comparison->wall.before.median;
    return row_is_notable(row) &&
           (row->unit != UNIT_NS || row->kind == ROW_KERNEL ||
            (magnitude(row->change) >= least && magnitude(row->change) >= MATERIAL_NS));
}

bool row_count_changed(const struct row *row)
{
    return row->kind == ROW_METRIC && row->comparable &&
           (row->counts[0] >= NOTABLE_FACTOR * row->counts[1] ||
            row->counts[1] >= NOTABLE_FACTOR * row->counts[0]);
}

const struct row *compare_main_result(const struct comparison *comparison)
{
    buffer_each (const struct row, row, &comparison->rows)
        if (row->is_result && row->comparable)
            return row;
    return NULL;
}

static const struct row *more_changed(const struct row *lead, const struct row *other)
{
    return row_is_notable(other) && (!row_is_notable(lead) || row_factor(other) > row_factor(lead))
               ? other
               : lead;
}

const struct row *compare_lead(const struct comparison *comparison)
{
    const struct row *lead = compare_main_result(comparison);
    if (lead)
        return lead;
    lead = more_changed(&comparison->wall, compare_memory(comparison));
    buffer_each (const struct row, row, &comparison->rows)
        if (row->is_main_figure && !row->mixed)
            lead = more_changed(lead, row);
    return lead;
}

const struct row *compare_main_cause(const struct comparison *comparison)
{
    double direction = comparison->wall.change < 0 ? -1 : 1;
    const struct row *main_cause = NULL;
    for (const struct row *cause = comparison->causes; cause < &comparison->causes[CAUSE_ALL];
         cause++)
        if (cause->comparable &&
            (!main_cause || cause->change * direction > main_cause->change * direction))
            main_cause = cause;
    return main_cause;
}

/* By how much a function's time went the way that the wall time did; otherwise 0 or less. */
static double function_part(const struct comparison *comparison, const struct row *row)
{
    if (row->kind != ROW_FUNCTION || !row->comparable || row->contrast.noise == NOISE_WITHIN)
        return 0;
    return comparison->wall.change < 0 ? -row->change : row->change;
}

const struct row *compare_main_function(const struct comparison *comparison)
{
    double most = 0;
    buffer_each (const struct row, row, &comparison->rows)
        if (function_part(comparison, row) > most)
            most = function_part(comparison, row);
    const struct row *inner = NULL;
    buffer_each (const struct row, row, &comparison->rows)
        if (most > 0 && function_part(comparison, row) >= NEARLY_AS_MUCH_SHARE * most &&
            (!inner ||
             row->before.median + row->after.median < inner->before.median + inner->after.median))
            inner = row;
    return inner;
}

struct row compare_function_calls(const struct comparison *comparison, const struct row *function)
{
    return make_row(comparison, ROW_FUNCTION, UNIT_PLAIN, function->name, read_function, 0);
}

/* A stall becomes a finding only after STALL_MIN_NS. So the runs before may have had the same
 * stall and been too short to report it, unless they got more of the CPU. */
static bool only_ran_longer(const struct comparison *comparison, const struct analysis *run,
                            enum verdict verdict)
{
    double wall_before = comparison->wall.before.median;
    double stalled_share = ratio(run->intervals.by_verdict[verdict].total_ns, run->wall_ns);
    return wall_before * stalled_share < STALL_MIN_NS && wall_before < (double)run->wall_ns &&
           ratio(run->cpu_ns, run->wall_ns) * wall_before >=
               SAME_CORES_SHARE * comparison->cpu.before.median;
}

bool compare_is_new(const struct comparison *comparison, const struct analysis *run,
                    const char *code)
{
    for (enum verdict verdict = VERDICT_STARVED; verdict <= VERDICT_PAGING; verdict++)
        if (!strcmp(code, VERDICT_NAMES[verdict]) && !run->exit.timed_out &&
            only_ran_longer(comparison, run, verdict))
            return false;
    return !runs_have_finding(comparison->before, code);
}

/* A job that fills its own CPUs starves itself, and one that mostly sleeps does not mind. Verdicts
 * need a second or so; for shorter runs, a series counts the runnable threads before each. */
static bool was_crowded(const struct analysis *run)
{
    double cores = ratio(or_zero(run->cpu_ns), run->wall_ns);
    if (cores >= SAME_CORES_SHARE * (double)max64(run->run.cpus, 1))
        return false;
    if (ratio(run->intervals.by_verdict[VERDICT_STARVED].total_ns, run->wall_ns) >= BUSY_SHARE)
        return true;
    return run->run.online_cpus > 0 && run->run.runnable >= max64(run->run.online_cpus, 2) &&
           run->cpu_ns >= BUSY_FROM_CPU_NS && cores >= BUSY_SHARE / 2;
}

bool compare_machine_was_busy(const struct comparison *first)
{
    size_t all = 0;
    size_t crowded = 0;
    comparison_each (comparison, first)
        for (size_t i = all ? comparison->before.count : 0; i < compare_count_runs(comparison);
             i++, all++)
            crowded += was_crowded(compare_run_at(comparison, i));
    return 2 * crowded >= all;
}

size_t compare_count_failed(struct runs runs)
{
    size_t failed = 0;
    for (size_t i = 0; i < runs.count; i++)
        failed += run_has_failed(runs.items[i]);
    return failed;
}

void compare_free(struct comparison *comparison)
{
    buffer_free(&comparison->rows);
    buffer_free(&comparison->judged);
}

void compare_free_sides(struct comparison *first)
{
    for (struct comparison *comparison = first; comparison; comparison = comparison->next)
        compare_free(comparison);
    free(first);
}
