/* Sorts the events into a chart for each run. */
#include "views/chart/chart.h"

#include <stdlib.h>

#include "views/chart/scene.h"

/* Memory holds this many pages' worth. A comparison shows two of its runs, and which two is known
 * only at the end. */
#define PAGES_HELD 8

struct charts {
    struct export_plan plan;
    struct buffer items; /* struct chart */
    size_t share;
    struct spans spans;
    struct cpu_rate cpu;
};

static struct chart *current(const struct charts *charts)
{
    return &BUFFER_ITEMS(&charts->items,
                         struct chart)[BUFFER_COUNT(&charts->items, struct chart) - 1];
}

static void accept_span(void *context, const struct span *span)
{
    chart_add_span(current(context), span);
}

struct charts *charts_new(struct export_plan plan)
{
    struct charts *charts = allocate(sizeof *charts);
    charts->plan = plan;
    charts->share = plan.runs ? (plan.runs + PAGES_HELD - 1) / PAGES_HELD : 1;
    charts->spans.accept = accept_span;
    charts->spans.context = charts;
    return charts;
}

static void end_run(struct charts *charts)
{
    if (!charts->items.size)
        return;
    current(charts)->bars[SPAN_PHASE].seen += charts->spans.phases_left_out;
    spans_finish(&charts->spans);
    chart_thin(current(charts), charts->share);
}

static void begin_run(struct charts *charts)
{
    end_run(charts);
    if (BUFFER_COUNT(&charts->items, struct chart) >= charts->share * PAGES_HELD) {
        charts->share *= 2; /* the files hold more runs than was planned for */
        for (EACH(struct chart, chart, &charts->items))
            chart_thin(chart, charts->share);
    }
    struct chart chart = {.share = charts->share};
    buffer_append(&charts->items, &chart, sizeof chart);
    charts->cpu = (struct cpu_rate){0};
}

static int64_t kib(int64_t bytes)
{
    return bytes == ABSENT ? ABSENT : bytes / KIB;
}

static void add_sample(struct charts *charts, const struct sample_event *sample, int64_t t_ns)
{
    struct chart *chart = current(charts);
    chart_add_value(chart, SERIES_RSS, t_ns, kib(sample->rss_bytes));
    chart_add_value(chart, SERIES_ANON, t_ns, kib(sample->anon_bytes));
    chart_add_value(chart, SERIES_FILE, t_ns, kib(sample->file_bytes));
    chart_add_value(chart, SERIES_SHMEM, t_ns, kib(sample->shmem_bytes));
    chart_add_value(chart, SERIES_SWAP, t_ns, kib(sample->swap_bytes));
    chart_add_value(chart, SERIES_GPU_MEMORY, t_ns, kib(sample->gpu_memory_bytes));
    chart_add_value(chart, SERIES_GPU_BUSY, t_ns, sample->gpu_util_percent);
    int64_t since_ns = 0;
    int64_t cores = cpu_rate_next(&charts->cpu, t_ns, sample->cpu_ns, &since_ns);
    chart_add_value(chart, SERIES_CPU, since_ns, cores);
}

void charts_event(struct charts *charts, const struct analysis *run, const struct event *event)
{
    if (event->type == EVENT_RUN || !charts->items.size)
        begin_run(charts);
    spans_event(&charts->spans, run, event);
    int64_t t_ns = charts->spans.now_ns;
    if (event->type == EVENT_SAMPLE)
        add_sample(charts, &event->sample, t_ns);
    else if (event->type == EVENT_LINE)
        chart_add_line(current(charts), &event->line, t_ns, run->line_started);
    else
        chart_add_value(current(charts), SERIES_PINNED, t_ns, kib(run->pins.current_bytes));
}

struct chart *charts_finish(struct charts *charts, size_t *count, bool *aligned)
{
    end_run(charts);
    *count = BUFFER_COUNT(&charts->items, struct chart);
    *aligned = charts->plan.earliest_unix_us != ABSENT;
    return BUFFER_ITEMS(&charts->items, struct chart);
}

void charts_free(struct charts *charts)
{
    spans_free(&charts->spans);
    for (EACH(struct chart, chart, &charts->items))
        chart_free(chart);
    buffer_free(&charts->items);
    free(charts);
}
