/* Chooses the runs to draw, and words what stands around the chart. */
#include "views/chart/scene.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "views/text/comparison.h"

#define RUNS_MAX 1024
#define TITLE_WIDTH 80

const struct series_look SERIES_LOOKS[SERIES_KINDS] = {
    [SERIES_RSS] = {"RSS", PANEL_MEMORY, BLUE},
    [SERIES_ANON] = {"anonymous", PANEL_MEMORY, TEAL},
    [SERIES_FILE] = {"file", PANEL_MEMORY, GREY},
    [SERIES_SHMEM] = {"shared", PANEL_MEMORY, PURPLE},
    [SERIES_SWAP] = {"swapped", PANEL_MEMORY, RED},
    [SERIES_PINNED] = {"pinned", PANEL_MEMORY, ORANGE},
    [SERIES_CPU] = {"CPU", PANEL_CPU, GREEN},
    [SERIES_GPU_MEMORY] = {"GPU memory", PANEL_GPU_MEMORY, PURPLE},
    [SERIES_GPU_BUSY] = {"GPU busy", PANEL_GPU_BUSY, PURPLE},
};

const char *const PANEL_NAMES[PANELS] = {"Memory", "CPU, cores", "GPU memory", "GPU busy"};

const enum colour OP_COLOURS[OP_COUNT] = {
    [OP_PIN] = ORANGE,    [OP_UNPIN] = TEAL, [OP_PIN_ALLOC] = ORANGE,
    [OP_PIN_FREE] = TEAL, [OP_TRIM] = GREEN, [OP_GPU_INIT] = PURPLE,
};

static struct shown_run *show(struct scene *scene, const struct analysis *run, struct chart *chart,
                              size_t share, int64_t origin_unix_us)
{
    chart_thin(chart, share);
    struct shown_run *shown = &scene->runs[scene->count];
    *shown = (struct shown_run){
        .run = run,
        .chart = chart,
        .offset_ns = run_offset_ns(run, origin_unix_us),
        .colour = share <= SCENE_DETAILED_MAX ? (enum colour)scene->count : BLUE,
    };
    shown->end_ns = shown->offset_ns + bounded_time(run->wall_ns);
    scene->end_ns = max64(scene->end_ns, shown->end_ns);
    scene->count++;
    return shown;
}

/* Of an even number, the faster of the two in the middle. */
static size_t median_run(struct runs runs)
{
    for (size_t i = 0; i < runs.count; i++) {
        size_t faster = 0;
        for (size_t j = 0; j < runs.count; j++)
            faster += runs.items[j]->wall_ns < runs.items[i]->wall_ns ||
                      (runs.items[j]->wall_ns == runs.items[i]->wall_ns && j < i);
        if (faster == (runs.count - 1) / 2)
            return i;
    }
    return 0;
}

static void show_comparison(struct scene *scene, struct chart *charts,
                            const struct comparison *comparison)
{
    struct runs sides[] = {comparison->before, comparison->after};
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        size_t index = median_run(sides[side]);
        struct chart *chart = &charts[side * sides[0].count + index];
        struct shown_run *shown = show(scene, sides[side].items[index], chart, 2, ABSENT);
        snprintf(shown->label, sizeof shown->label, "%s", side ? "after" : "before");
    }
    buffer_puts(&scene->title, "Before and after: ");
    put_command(&scene->title, scene->runs[1].run, TITLE_WIDTH - 18);
    comparison_explain(&scene->headline, comparison);
    if (sides[0].count > 1 || sides[1].count > 1)
        buffer_printf(&scene->caveats,
                      "The chart shows the run with the median wall time of each side (%zu before, "
                      "%zu after).\n",
                      sides[0].count, sides[1].count);
}

static void show_one(struct scene *scene, struct chart *chart, const struct analysis *run)
{
    show(scene, run, chart, 1, ABSENT);
    put_command(&scene->title, run, TITLE_WIDTH);
    buffer_puts(&scene->headline, "The command ");
    put_outcome(&scene->headline, run);
    buffer_printf(&scene->headline, " after %s.", label_duration(run->wall_ns).s);
    if (run->peak_rss_bytes != ABSENT)
        buffer_printf(&scene->headline, " Peak RSS %s.", label_bytes(run->peak_rss_bytes).s);
    if (run->cpu_ns != ABSENT)
        buffer_printf(&scene->headline, " CPU %.1f cores.", ratio(run->cpu_ns, run->wall_ns));
    if (run->peak_rss_bytes / KIB / 11 * 10 > chart->series[SERIES_RSS].peak)
        buffer_puts(&scene->caveats,
                    "The peak fell between samples, so the curve stays below it.\n");
}

static bool are_ranks(struct runs runs)
{
    for (size_t i = 0; i < runs.count; i++) {
        if (runs.items[i]->run.rank == ABSENT)
            return false;
        for (size_t j = 0; j < i; j++)
            if (runs.items[j]->run.rank == runs.items[i]->run.rank)
                return false;
    }
    return true;
}

static int by_rank(const void *left, const void *right)
{
    int64_t a = ((const struct shown_run *)left)->run->run.rank;
    int64_t b = ((const struct shown_run *)right)->run->run.rank;
    return (a > b) - (a < b);
}

static void show_many(struct scene *scene, struct chart *charts, struct runs runs, bool aligned)
{
    if (runs.count > RUNS_MAX)
        buffer_printf(&scene->caveats, "Only the first %d of %zu runs are drawn.\n", RUNS_MAX,
                      runs.count);
    runs.count = min_size(runs.count, RUNS_MAX);
    int64_t origin = INT64_MAX;
    for (size_t i = 0; i < runs.count; i++)
        if (runs.items[i]->run.start_unix_us != ABSENT)
            origin = min64(origin, runs.items[i]->run.start_unix_us);
    bool ranks = are_ranks(runs);
    for (size_t i = 0; i < runs.count; i++) {
        const struct analysis *run = runs.items[i];
        struct shown_run *shown =
            show(scene, run, &charts[i], runs.count, aligned ? origin : ABSENT);
        snprintf(shown->label, sizeof shown->label, "%s %" PRId64, ranks ? "rank" : "run",
                 ranks ? run->run.rank : (int64_t)i + 1);
    }
    if (ranks)
        qsort(scene->runs, scene->count, sizeof *scene->runs, by_rank);
    struct shown_run *slowest = scene->runs;
    struct shown_run *largest = scene->runs;
    for (struct shown_run *shown = scene->runs; shown < scene->runs + scene->count; shown++) {
        slowest = shown->run->wall_ns > slowest->run->wall_ns ? shown : slowest;
        largest = shown->run->peak_rss_bytes > largest->run->peak_rss_bytes ? shown : largest;
    }
    if (runs.count > SCENE_DETAILED_MAX) {
        slowest->colour = PURPLE;
        largest->colour = ORANGE;
    }
    buffer_printf(&scene->title, "%zu %s: ", runs.count, ranks ? "ranks" : "runs");
    put_command(&scene->title, runs.items[0], TITLE_WIDTH - 12);
    buffer_printf(&scene->headline, "The slowest is %s (%s), and the largest is %s (%s).",
                  slowest->label, label_duration(slowest->run->wall_ns).s, largest->label,
                  label_bytes(largest->run->peak_rss_bytes).s);
    buffer_puts(&scene->caveats, aligned ? CLOCK_CAVEAT "\n" : "Each run starts at 0.\n");
}

void scene_init(struct scene *scene, struct charts *charts, struct runs runs,
                const struct comparison *comparison)
{
    size_t count;
    bool aligned;
    struct chart *items = charts_finish(charts, &count, &aligned);
    runs.count = min_size(runs.count, count);
    *scene = (struct scene){.runs = allocate((runs.count + 1) * sizeof *scene->runs),
                            .end_ns = MILLISECOND};
    if (comparison)
        show_comparison(scene, items, comparison);
    else if (runs.count == 1)
        show_one(scene, items, runs.items[0]);
    else if (runs.count)
        show_many(scene, items, runs, aligned);
}

void scene_free(struct scene *scene)
{
    free(scene->runs);
    buffer_free(&scene->title);
    buffer_free(&scene->headline);
    buffer_free(&scene->caveats);
}

const struct series *scene_series(const struct scene *scene, size_t run, size_t kind)
{
    const struct series *series = &scene->runs[run].chart->series[kind];
    bool is_detail = kind > SERIES_RSS && kind <= SERIES_PINNED;
    if (!series->points.size || (is_detail && !series->peak))
        return NULL;
    return is_detail && kind != SERIES_PINNED && scene->count > 1 ? NULL : series;
}

const char *calls_caption(const struct shown_run *shown)
{
    if (shown->run->coverage == RUN_COVERED_NONE)
        return "calls could not be seen";
    if (shown->run->coverage == RUN_COVERED_PARTIAL)
        return "some calls could not be seen";
    return shown->chart->bars[SPAN_CALL].seen ? "" : "0 calls";
}

void scene_put_thinning(struct buffer *out, const struct scene *scene, bool with_lines)
{
    static const char *const BARS[SPAN_KINDS] = {
        "calls are drawn: the longest", "phases are drawn: the longest", "marks are drawn"};
    int shift = 0;
    int64_t seen[SPAN_KINDS] = {0};
    size_t kept[SPAN_KINDS] = {0};
    int64_t lines_seen = 0;
    size_t lines_kept = 0;
    int64_t shortened = 0;
    for (size_t i = 0; i < scene->count; i++) {
        const struct chart *chart = scene->runs[i].chart;
        for (size_t kind = 0; kind < SERIES_KINDS; kind++)
            if (scene_series(scene, i, kind) && chart->series[kind].shift > shift)
                shift = chart->series[kind].shift;
        for (size_t kind = 0; kind < SPAN_KINDS; kind++) {
            seen[kind] += chart->bars[kind].seen;
            kept[kind] += BUFFER_COUNT(&chart->bars[kind].items, struct bar);
        }
        lines_seen += chart->lines.seen;
        lines_kept += BUFFER_COUNT(&chart->lines.items, struct kept_line);
        shortened += chart->lines.shortened;
    }
    if (shift)
        buffer_printf(out, "Samples are merged in steps of up to %s; every peak and dip is kept.\n",
                      label_duration((int64_t)((uint64_t)1 << shift)).s);
    for (size_t kind = 0; kind < SPAN_KINDS; kind++)
        if ((int64_t)kept[kind] < seen[kind])
            buffer_printf(out, "%zu of %" PRId64 " %s.\n", kept[kind], seen[kind], BARS[kind]);
    if ((int64_t)lines_kept < lines_seen)
        buffer_printf(out, "%zu of %" PRId64 " lines are %s.\n", lines_kept, lines_seen,
                      with_lines ? "kept, and only those are searched; benchline --report FILE "
                                   "--timeline prints them all"
                                 : "drawn");
    if (shortened && with_lines)
        buffer_printf(out, "Long lines are cut at %d characters.\n", CHART_LINE_WIDTH);
}

void put_markup(struct buffer *out, struct text text)
{
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == '<' || c == '>' || c == '&' || c == '"')
            buffer_printf(out, "&#%d;", c);
        else
            buffer_putc(out, c);
    }
}
