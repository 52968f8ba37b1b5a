/* Sorts the events into a chart for each run. */
#include "views/chart/chart.h"

/* Memory holds this many pages' worth. A comparison shows two of its runs, and which two is known
 * only at the end. */
#define PAGES_HELD 8

static struct chart *current(const struct charts *charts)
{
    return BUFFER_ITEMS(&charts->items, struct chart) + BUFFER_COUNT(&charts->items, struct chart) -
           1;
}

static void begin_run(struct charts *charts, size_t runs_planned)
{
    if (charts->items.size)
        chart_thin(current(charts), charts->share);
    else
        charts->share = (runs_planned + PAGES_HELD - 1) / PAGES_HELD;
    if (BUFFER_COUNT(&charts->items, struct chart) >= charts->share * PAGES_HELD) {
        charts->share *= 2; /* the files hold more runs than was planned for */
        buffer_each (struct chart, chart, &charts->items)
            chart_thin(chart, charts->share);
    }
    struct chart chart = {.share = charts->share};
    buffer_append(&charts->items, &chart, sizeof chart);
}

static int64_t kib(int64_t bytes)
{
    return bytes == ABSENT ? ABSENT : bytes / KIB;
}

static void add_sample(struct chart *chart, const struct sample_event *sample,
                       const struct cpu_rate *cpu, int64_t t_ns)
{
    chart_add_value(chart, SERIES_RSS, t_ns, kib(sample->rss_bytes));
    chart_add_value(chart, SERIES_ANON, t_ns, kib(sample->anon_bytes));
    chart_add_value(chart, SERIES_FILE, t_ns, kib(sample->file_bytes));
    chart_add_value(chart, SERIES_SHMEM, t_ns, kib(sample->shmem_bytes));
    chart_add_value(chart, SERIES_SWAP, t_ns, kib(sample->swap_bytes));
    chart_add_value(chart, SERIES_GPU_MEMORY, t_ns, kib(sample->gpu_memory_bytes));
    chart_add_value(chart, SERIES_GPU_OWN, t_ns, kib(sample->gpu_own_bytes));
    chart_add_value(chart, SERIES_GPU_BUSY, t_ns, sample->gpu_util_percent);
    chart_add_value(chart, SERIES_CPU, bounded_time(cpu->from_ns), cpu->millicores);
}

static void add_copied(struct chart *chart, enum series_kind kind, const struct analysis *run,
                       enum op_id op, int64_t t_ns)
{
    int64_t bytes = account_of(&run->accounts, &OPS[op])->totals.bytes;
    if (bytes)
        chart_add_value(chart, kind, t_ns, kib(bytes));
}

void charts_event(struct export_file *file, const struct analysis *run, const struct event *event)
{
    if (event->type == EVENT_RUN)
        begin_run(file->state, file->plan.runs);
    struct chart *chart = current(file->state);
    int64_t t_ns = bounded_time(event->t_ns);
    if (event->type == EVENT_SAMPLE)
        add_sample(chart, &event->sample, &run->memory.cpu, t_ns);
    else if (event->type == EVENT_LINE)
        chart_add_line(chart, &event->line, t_ns, run->line_started);
    else
        chart_add_value(chart, SERIES_PINNED, t_ns, kib(run->pins.current_bytes));
    if (event->type == EVENT_CALL || event->type == EVENT_COUNTS) {
        add_copied(chart, SERIES_COPIED_PINNED, run, OP_COPY_PINNED, t_ns);
        add_copied(chart, SERIES_COPIED_PAGEABLE, run, OP_COPY_PAGEABLE, t_ns);
    }
    if (run->heap.in_use.used) {
        chart_add_value(chart, SERIES_HEAP_IN_USE, t_ns, kib(run->heap.now.in_use_bytes));
        chart_add_value(chart, SERIES_HEAP_HELD, t_ns, kib(run->heap.now.held_bytes));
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
