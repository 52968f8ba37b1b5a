/* Collects a chart for each run from its events. */
#include "views/chart/data.h"

/* How many pages' worth of data are kept. A comparison shows two of its runs, and which two is
 * known only at the end. */
#define PAGES_IN_MEMORY 8
#define PAGES_OF_LINES_IN_MEMORY 2

#define GPU_WAIT_CURVE "waiting for the GPU"

static struct chart *current(const struct charts *charts)
{
    return BUFFER_ITEMS(&charts->items, struct chart) + BUFFER_COUNT(&charts->items, struct chart) -
           1;
}

/* The lines are not shared out in advance, since one rank often prints nearly all. */
static void make_room_for_lines(struct charts *charts, size_t room)
{
    for (;;) {
        size_t total = 0;
        buffer_each (struct chart, chart, &charts->items) {
            chart_thin_lines(chart, charts->line_budget);
            total += chart->lines.cost;
        }
        if (total <= room)
            return;
        charts->line_budget -= charts->line_budget / 4 + 1;
    }
}

static void begin_run(struct charts *charts, size_t runs_planned, size_t line_budget)
{
    if (charts->items.size) {
        chart_thin(current(charts), charts->divisor);
        make_room_for_lines(charts, PAGES_OF_LINES_IN_MEMORY * line_budget);
    } else {
        charts->divisor = (runs_planned + PAGES_IN_MEMORY - 1) / PAGES_IN_MEMORY;
        charts->line_budget = line_budget;
    }
    if (BUFFER_COUNT(&charts->items, struct chart) >= charts->divisor * PAGES_IN_MEMORY) {
        charts->divisor *= 2; /* the files hold more runs than was planned for */
        buffer_each (struct chart, chart, &charts->items)
            chart_thin(chart, charts->divisor);
    }
    struct chart chart = {.divisor = charts->divisor, .cpu_ns = ABSENT};
    buffer_append(&charts->items, &chart, sizeof chart);
}

static void add(struct chart *chart, enum series_kind kind, int64_t t_ns, int64_t value)
{
    chart_add_value(chart, &chart->series[kind], t_ns, value);
}

static int64_t kib(int64_t bytes)
{
    return bytes == ABSENT ? ABSENT : bytes / KIB;
}

/* The interval that a CPU rate covers may start with a burst and continue through a long sleep,
 * during which no samples were written. The burst's CPU time is then drawn at the start, instead of
 * being spread over the sleep. */
static void add_cpu(struct chart *chart, const struct cpu_rate *rate, int64_t cpu_ns, int64_t t_ns)
{
    if (cpu_ns == ABSENT)
        return;
    int64_t from_ns = bounded_time(rate->from_ns);
    if (rate->millicores != ABSENT && chart->cpu_t_ns > from_ns &&
        t_ns - from_ns >= 2 * CPU_WINDOW) {
        double late = 1000 * ratio(difference64(cpu_ns, chart->cpu_ns), t_ns - chart->cpu_t_ns);
        double early = late + ((double)rate->millicores - late) * ratio(t_ns - from_ns, CPU_WINDOW);
        add(chart, SERIES_CPU, from_ns, round64(early));
        add(chart, SERIES_CPU, from_ns + CPU_WINDOW, round64(late));
    } else {
        add(chart, SERIES_CPU, from_ns, rate->millicores);
    }
    chart->cpu_t_ns = t_ns;
    chart->cpu_ns = cpu_ns;
}

static void add_sample(struct chart *chart, const struct sample_event *sample, int64_t t_ns)
{
    add(chart, SERIES_RSS, t_ns, kib(sample->rss_bytes));
    add(chart, SERIES_UNIQUE, t_ns,
        kib(sample->unique_bytes == ABSENT ? sample->rss_bytes : sample->unique_bytes));
    add(chart, SERIES_ANON, t_ns, kib(sample->anon_bytes));
    add(chart, SERIES_FILE, t_ns, kib(sample->file_bytes));
    add(chart, SERIES_SHMEM, t_ns, kib(sample->shmem_bytes));
    add(chart, SERIES_SWAP, t_ns, kib(sample->swap_bytes));
    add(chart, SERIES_GPU_MEMORY, t_ns, kib(sample->gpu_memory_bytes));
    add(chart, SERIES_GPU_OWN, t_ns, kib(sample->gpu_own_bytes));
    add(chart, SERIES_GPU_BUSY, t_ns, sample->gpu_util_percent);
}

/* Extends the curves of an op's running totals, which grew between the two times. */
static void add_totals(struct chart *chart, const struct op_account *account, int64_t from_ns,
                       int64_t to_ns)
{
    const struct op *op = &account->op;
    const char *timed = op->cause == CAUSE_GPU_WAIT ? GPU_WAIT_CURVE : op_function(op);
    if (timed && account->time.covered_ns >= MICROSECOND)
        chart_add_total(chart, chart_timed(chart, timed), from_ns, to_ns,
                        account->time.covered_ns / MICROSECOND);
    if (op->bytes == BYTES_COPIED) {
        bool pinned = !strcmp(op->name, OPS[OP_COPY_PINNED].name);
        chart_add_total(chart,
                        &chart->series[pinned ? SERIES_COPIED_PINNED : SERIES_COPIED_PAGEABLE],
                        from_ns, to_ns, kib(account->totals.bytes));
    }
}

void charts_event(struct export_file *file, const struct analysis *run, const struct event *event,
                  size_t line_budget)
{
    struct charts *charts = file->state;
    if (event->type == EVENT_RUN)
        begin_run(charts, file->plan.runs, line_budget);
    struct chart *chart = current(charts);
    int64_t t_ns = bounded_time(event->t_ns);
    chart_follow_processes(chart, run, event, t_ns);
    if (event->type == EVENT_LINE) {
        kept_lines_add(&chart->lines, &event->line, t_ns, run->line_started, charts->line_budget);
        return;
    }
    if (event->type == EVENT_SAMPLE) {
        add_sample(chart, &event->sample, t_ns);
        add_cpu(chart, &run->memory.cpu, event->sample.cpu_ns, t_ns);
    } else if (event->type == EVENT_EXIT) {
        add_cpu(chart, &run->memory.cpu, event->exit.cpu_ns, t_ns);
    } else if (event->type == EVENT_CALL) {
        add_totals(chart, account_of(&run->accounts, run->call.op), run->call.start_ns,
                   run->call.end_ns);
    } else if (event->type == EVENT_COUNTS) {
        int64_t end_ns = event->counts.end_ns == ABSENT ? t_ns : min64(event->counts.end_ns, t_ns);
        map_each (const struct op_account, account, &run->accounts.ops)
            add_totals(chart, account, min64(event->counts.start_ns, end_ns), end_ns);
    }
    add(chart, SERIES_PINNED, t_ns, kib(run->pins.current_bytes));
    if (run->heap.stale) {
        chart_add_gap(chart, &chart->series[SERIES_HEAP_IN_USE], t_ns);
        chart_add_gap(chart, &chart->series[SERIES_HEAP_HELD], t_ns);
    } else if (run->heap.in_use.used) {
        add(chart, SERIES_HEAP_IN_USE, t_ns, kib(run->heap.now.in_use_bytes));
        add(chart, SERIES_HEAP_HELD, t_ns, kib(run->heap.now.held_bytes));
    }
}

void charts_span(struct export_file *file, const struct span *span)
{
    chart_add_span(current(file->state), span);
}

void charts_free(struct export_file *file)
{
    struct charts *charts = file->state;
    buffer_each (struct chart, chart, &charts->items)
        chart_free(chart);
    buffer_free(&charts->items);
}
