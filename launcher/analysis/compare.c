/* Medians, spreads and the order of the rows. */
#include "analysis/compare.h"

#include <math.h>
#include <stdlib.h>

#define MISSING ((double)NAN)

const char *const CAUSE_NAMES[] = {"pinning",  "trimming", "gpu_init",
                                   "gpu_wait", "copies",   "timed calls"};
CHECK_ROWS(CAUSE_NAMES, CAUSE_COUNT);

enum total { TOTAL_WALL, TOTAL_CPU, TOTAL_SYSTEM, TOTAL_PEAK, TOTAL_FAULTS, TOTAL_REFAULT };

/* One run's value for a row, or MISSING. */
typedef double reader_fn(const struct analysis *run, struct text name, int index);

static double known(int64_t value)
{
    return value == ABSENT ? MISSING : (double)value;
}

static double read_total(const struct analysis *run, struct text name, int index)
{
    (void)name;
    const int64_t totals[] = {run->wall_ns,        run->cpu_ns, run->exit.system_cpu_ns,
                              run->peak_rss_bytes, run->faults, analysis_refault_wall_ns(run)};
    return known(totals[index]);
}

static double read_call(const struct analysis *run, struct text name, int index)
{
    (void)index;
    const struct op_account *account = map_find(&run->accounts.ops, name);
    return run->coverage == RUN_COVERED_NONE || !account ? MISSING
                                                         : known(account->time.covered_ns);
}

static double read_cause(const struct analysis *run, struct text name, int cause)
{
    (void)name;
    return known(analysis_cause_ns(run, (enum cause)cause));
}

static double read_phase(const struct analysis *run, struct text name, int wants_peak)
{
    const struct phase *phase = map_find(&run->phases.by_name, name);
    return phase ? known(wants_peak ? phase->peak_rss_bytes : phase->wall_ns) : MISSING;
}

static double read_metric(const struct analysis *run, struct text name, int index)
{
    (void)index;
    const struct metric *metric = map_find(&run->metrics.by_name, name);
    return metric ? metric->sum / (double)metric->count : MISSING;
}

static int by_value(const void *a, const void *b)
{
    return ORDER_OF(*(const double *)a, *(const double *)b);
}

struct figure figure_of(double *values, size_t n)
{
    qsort(values, n, sizeof *values, by_value);
    return n ? (struct figure){n, values[(n - 1) / 2] / 2 + values[n / 2] / 2,
                               values[n - 1 - n / 10] / 2 - values[n / 10] / 2}
             : (struct figure){0};
}

static struct figure gather(struct runs runs, reader_fn *read, struct text name, int index)
{
    double *values = allocate(runs.count * sizeof *values);
    size_t n = 0;
    for (size_t i = 0; i < runs.count; i++) {
        values[n] = read(runs.items[i], name, index);
        n += isfinite(values[n]) != 0;
    }
    struct figure figure = figure_of(values, n);
    free(values);
    return figure;
}

static struct row make_row(const struct comparison *comparison, enum row_kind kind,
                           enum row_unit unit, struct text name, reader_fn *read, int index)
{
    struct row row = {.kind = kind,
                      .unit = unit,
                      .name = name,
                      .before = gather(comparison->before, read, name, index),
                      .after = gather(comparison->after, read, name, index)};
    row.comparable = row.before.runs && row.after.runs;
    row.change = row.after.median - row.before.median;
    if (row.before.runs > 1 && row.after.runs > 1)
        row.noise = magnitude(row.change) <= row.before.spread + row.after.spread ? NOISE_WITHIN
                                                                                  : NOISE_BEYOND;
    return row;
}

static void add_row(struct comparison *comparison, struct row row)
{
    if (row.before.runs || row.after.runs)
        buffer_append(&comparison->rows, &row, sizeof row);
}

static const struct analysis *run_at(const struct comparison *comparison, size_t index)
{
    size_t before = comparison->before.count;
    return index < before ? comparison->before.items[index]
                          : comparison->after.items[index - before];
}

static struct row metric_row(const struct comparison *comparison, struct text name)
{
    struct row row = make_row(comparison, ROW_METRIC, UNIT_PLAIN, name, read_metric, 0);
    const char *unit = NULL;
    for (size_t i = 0; i < comparison->before.count + comparison->after.count; i++) {
        const struct metric *metric = map_find(&run_at(comparison, i)->metrics.by_name, name);
        if (!metric || !(metric->unit[0] || metric->bare))
            continue;
        row.units_differ |= unit && strcmp(unit, metric->unit) != 0;
        unit = metric->unit;
    }
    if (row.units_differ) {
        row.comparable = false;
        row.noise = NOISE_UNKNOWN;
    }
    return row;
}

static bool is_new(struct map *seen, const void *value)
{
    return !map_find(seen, map_key(value)) && map_add(seen, map_key(value), 0);
}

/* Adds the rows for whatever this run has that no earlier one had. */
static void add_rows_of(struct comparison *comparison, const struct analysis *run,
                        struct map seen[ROW_KIND_COUNT])
{
    map_each (const struct op_account, account, &run->accounts.ops)
        if (account->totals.count && is_new(&seen[ROW_CALL], account))
            add_row(comparison,
                    make_row(comparison, ROW_CALL, UNIT_NS, map_key(account), read_call, 0));
    map_each (const struct phase, phase, &run->phases.by_name) {
        if (!is_new(&seen[ROW_PHASE], phase))
            continue;
        struct text name = map_key(phase);
        add_row(comparison, make_row(comparison, ROW_PHASE, UNIT_NS, name, read_phase, false));
        add_row(comparison,
                make_row(comparison, ROW_PHASE_PEAK, UNIT_BYTES, name, read_phase, true));
    }
    map_each (const struct metric, metric, &run->metrics.by_name)
        if (is_new(&seen[ROW_METRIC], metric))
            add_row(comparison, metric_row(comparison, map_key(metric)));
}

double row_relative_change(const struct row *row)
{
    return row->comparable && magnitude(row->before.median) > 0
               ? row->change / magnitude(row->before.median)
               : 0;
}

/* Metrics have no common unit, so theirs is the relative change; one from 0 counts as a doubling.
 */
static double weight(const struct row *row)
{
    if (row->unit != UNIT_PLAIN)
        return magnitude(row->change);
    if (!row->comparable)
        return 0;
    return magnitude(row->before.median) > 0 ? magnitude(row_relative_change(row))
                                             : magnitude(row->change) > 0;
}

static int by_change(const void *first, const void *second)
{
    const struct row *a = first;
    const struct row *b = second;
    if (a->unit != b->unit)
        return (int)a->unit - (int)b->unit;
    int order = ORDER_OF(weight(b), weight(a));
    return order                ? order
           : a->kind != b->kind ? (int)a->kind - (int)b->kind
                                : strcmp(a->name.data, b->name.data);
}

static struct row total_row(const struct comparison *comparison, const char *name,
                            enum row_unit unit, enum total total)
{
    return make_row(comparison, ROW_TOTAL, unit, text_of(name), read_total, (int)total);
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
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        comparison->causes[cause] =
            make_row(comparison, ROW_CALL, UNIT_NS, text_of(CAUSE_NAMES[cause]), read_cause, cause);

    struct map seen[ROW_KIND_COUNT] = {0};
    for (size_t i = 0; i < before.count + after.count; i++)
        add_rows_of(comparison, run_at(comparison, i), seen);
    for (size_t i = 0; i < COUNT_OF(seen); i++)
        map_free(&seen[i]);
    if (comparison->rows.size)
        qsort(comparison->rows.data, BUFFER_COUNT(&comparison->rows, struct row),
              sizeof(struct row), by_change);
}

enum cause compare_main_cause(const struct comparison *comparison)
{
    double direction = comparison->wall.change < 0 ? -1 : 1;
    enum cause main_cause = CAUSE_PINNING;
    for (enum cause cause = CAUSE_PINNING; cause < CAUSE_ALL; cause++)
        if (comparison->causes[cause].change * direction >
            comparison->causes[main_cause].change * direction)
            main_cause = cause;
    return main_cause;
}

size_t compare_count_failed(struct runs runs)
{
    size_t failed = 0;
    for (size_t i = 0; i < runs.count; i++) {
        const struct analysis *run = runs.items[i];
        failed += !run->complete || run->exit.timed_out || run->exit.signal != ABSENT ||
                  or_zero(run->exit.code);
    }
    return failed;
}

void compare_free(struct comparison *comparison)
{
    buffer_free(&comparison->rows);
}
