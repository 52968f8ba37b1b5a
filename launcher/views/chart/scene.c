/* Chooses the runs to draw, and words what stands around the chart. */
#include "views/chart/scene.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "views/text/comparison.h"

#define RUNS_MAX 1024
#define TITLE_WIDTH 80

#define PEAK_MISSED_FROM 1.1 /* times the highest sample */
#define CROWD_HEIGHT 512
#define CROWD_ROW_MIN 2
#define CROWD_ROW_MAX 16

static const char *calls_caption(const struct analysis *run, const struct chart *chart)
{
    if (run->coverage == RUN_COVERED_NONE)
        return "calls could not be seen";
    if (run->coverage == RUN_COVERED_PARTIAL)
        return "some calls could not be seen";
    return chart->bars[SPAN_CALL].seen ? "" : "0 calls";
}

/* Shows the first `count` of the numbered runs. */
static void show(struct scene *scene, struct chart *charts, size_t count, int64_t origin_unix_us)
{
    scene->count = count;
    scene->runs = allocate(count * sizeof *scene->runs);
    scene->crowd = count > SCENE_DETAILED_MAX;
    scene->calls_height = (int)min64(
        max64((int64_t)ratio(CROWD_HEIGHT, (int64_t)count), CROWD_ROW_MIN), CROWD_ROW_MAX);
    bool hides_lanes = false;
    for (size_t i = 0; i < count; i++) {
        const struct analysis *run = scene->numbered[i].run;
        struct chart *chart = &charts[scene->numbered[i].index];
        chart_thin(chart, count);
        int64_t lanes = chart->bars[SPAN_MARK].items.size > 0;
        buffer_each (const struct bar, bar, &chart->bars[SPAN_PHASE].items)
            lanes = max64(lanes, bar->lane + 1);
        hides_lanes |= lanes > SCENE_LANES_MAX && !scene->crowd;
        int64_t offset_ns = run_offset_ns(run, origin_unix_us);
        scene->runs[i] = (struct shown_run){run,
                                            chart,
                                            count > 1 ? scene->numbered[i].label : "",
                                            offset_ns,
                                            offset_ns + bounded_time(run->wall_ns),
                                            scene->crowd ? BLUE : (enum colour)i,
                                            scene->crowd,
                                            (int)min64(lanes, SCENE_LANES_MAX),
                                            calls_caption(run, chart)};
        scene->end_ns = max64(scene->end_ns, scene->runs[i].end_ns);
    }
    if (hides_lanes)
        buffer_printf(&scene->caveats, "Phases more than %d deep are not drawn.\n",
                      SCENE_LANES_MAX);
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
        scene->numbered[side] =
            (struct numbered_run){sides[side].items[index], .index = side * sides[0].count + index};
        snprintf(scene->numbered[side].label, sizeof scene->numbered->label, "%s",
                 side ? "after" : "before");
    }
    show(scene, charts, COUNT_OF(sides), ABSENT);
    buffer_puts(&scene->title, "Before and after: ");
    put_command(&scene->title, scene->runs[1].run, TITLE_WIDTH - scene->title.size);
    comparison_explain(&scene->headline, comparison);
    if (sides[0].count > 1 || sides[1].count > 1)
        buffer_printf(&scene->caveats,
                      "The chart shows the run with the median wall time of each side (%zu before, "
                      "%zu after).\n",
                      sides[0].count, sides[1].count);
}

static void show_one(struct scene *scene, struct chart *chart, const struct analysis *run)
{
    show(scene, chart, 1, ABSENT);
    put_command(&scene->title, run, TITLE_WIDTH);
    buffer_puts(&scene->headline, "The command ");
    put_outcome_and_time(&scene->headline, run);
    buffer_putc(&scene->headline, '.');
    if (run->peak_rss_bytes != ABSENT)
        buffer_printf(&scene->headline, " Peak RSS %s.", label_bytes(run->peak_rss_bytes).s);
    if (run->cpu_ns != ABSENT)
        buffer_printf(&scene->headline, " CPU %.1f cores.", ratio(run->cpu_ns, run->wall_ns));
    if (ratio(run->peak_rss_bytes, KIB) > PEAK_MISSED_FROM * (double)chart->series[SERIES_RSS].peak)
        buffer_puts(&scene->caveats,
                    "The peak fell between samples, so the curve stays below it.\n");
}

static void show_many(struct scene *scene, struct chart *charts, struct runs runs, bool aligned)
{
    if (runs.count > RUNS_MAX)
        buffer_printf(&scene->caveats, "Only the first %d of %zu runs are drawn.\n", RUNS_MAX,
                      runs.count);
    int64_t origin = INT64_MAX;
    for (size_t i = 0; i < runs.count; i++)
        if (runs.items[i]->run.start_unix_us != ABSENT)
            origin = min64(origin, runs.items[i]->run.start_unix_us);
    show(scene, charts, min_size(runs.count, RUNS_MAX), aligned ? origin : ABSENT);

    struct shown_run *slowest = scene->runs;
    struct shown_run *largest = scene->runs;
    scene_each (shown, scene) {
        slowest = shown->run->wall_ns > slowest->run->wall_ns ? shown : slowest;
        largest = shown->run->peak_rss_bytes > largest->run->peak_rss_bytes ? shown : largest;
    }
    if (scene->crowd) {
        slowest->colour = PURPLE;
        largest->colour = ORANGE;
        slowest->faint = largest->faint = false;
    }
    buffer_printf(&scene->title, "%zu %ss: ", scene->count, scene->numbered->noun);
    put_command(&scene->title, runs.items[0], TITLE_WIDTH - scene->title.size);
    buffer_printf(&scene->headline, "The slowest is %s (%s), and the largest is %s (%s).",
                  slowest->label, label_duration(slowest->run->wall_ns).s, largest->label,
                  label_bytes(largest->run->peak_rss_bytes).s);
    buffer_puts(&scene->caveats, aligned ? CLOCK_CAVEAT "\n" : "Each run starts at 0.\n");
}

struct curve scene_curve(const struct scene *scene, const struct shown_run *shown, size_t kind)
{
    const struct series *series = &shown->chart->series[kind];
    enum stroke stroke = SERIES_LOOKS[kind].stroke;
    if (!series->points.size || (stroke != STROKE_FILLED && !series->peak) ||
        (stroke == STROKE_THIN && scene->count > 1))
        return (struct curve){0};
    return (struct curve){series, scene->count > 1 ? shown->colour : SERIES_LOOKS[kind].colour,
                          stroke, (int)stroke + (shown->faint ? 0 : STROKES)};
}

static void add_to_legend(struct map *legend, const char *words, enum colour colour, bool dashed)
{
    struct legend_entry *entry = map_obtain(legend, text_of(words), sizeof *entry, SIZE_MAX);
    *entry = (struct legend_entry){colour, dashed};
}

static void make_legends(struct scene *scene)
{
    for (size_t kind = 0; scene->count == 1 && kind < SERIES_KINDS; kind++) {
        struct curve curve = scene_curve(scene, scene->runs, kind);
        if (curve.series && SERIES_LOOKS[kind].panel == PANEL_MEMORY)
            add_to_legend(&scene->memory_legend, SERIES_LOOKS[kind].name, curve.colour,
                          curve.stroke == STROKE_DASHED);
    }
    scene_each (shown, scene) {
        if (scene->count > 1 && !shown->faint)
            add_to_legend(&scene->memory_legend, shown->label, shown->colour, false);
        buffer_each (const struct bar, bar, &shown->chart->bars[SPAN_CALL].items)
            add_to_legend(&scene->calls_legend,
                          call_colour(bar) == RED ? "failed or unfinished" : bar->op->name,
                          call_colour(bar), false);
    }
    if (scene->crowd)
        add_to_legend(&scene->memory_legend, "the others", BLUE, false);
    scene_each (shown, scene) {
        if (scene->count > 1 && scene_curve(scene, shown, SERIES_PINNED).series)
            add_to_legend(&scene->memory_legend, "pinned (solid: RSS)", GREY, true);
        if (shown->run->coverage != RUN_COVERED_FULL)
            add_to_legend(&scene->calls_legend, "hatched: not all seen", GREY, true);
    }
}

void scene_init(struct scene *scene, const struct export_file *file, struct runs runs,
                const struct comparison *comparison)
{
    struct chart *charts = BUFFER_ITEMS(&((struct charts *)file->state)->items, struct chart);
    bool by_rank;
    *scene = (struct scene){.numbered = runs_number(runs, &by_rank), .end_ns = MILLISECOND};
    if (comparison)
        show_comparison(scene, charts, comparison);
    else if (runs.count == 1)
        show_one(scene, charts, runs.items[0]);
    else
        show_many(scene, charts, runs, file->plan.earliest_unix_us != ABSENT);
    make_legends(scene);
}

void scene_free(struct scene *scene)
{
    free(scene->numbered);
    free(scene->runs);
    map_free(&scene->memory_legend);
    map_free(&scene->calls_legend);
    buffer_free(&scene->title);
    buffer_free(&scene->headline);
    buffer_free(&scene->caveats);
}

void scene_admit_thinning(struct scene *scene, bool searchable)
{
    struct buffer *out = &scene->caveats;
    static const char *const BARS[] = {"calls are drawn: the longest",
                                       "phases are drawn: the longest", "marks are drawn"};
    CHECK_ROWS(BARS, SPAN_KINDS);
    int shift = 0;
    int64_t seen[SPAN_KINDS] = {0};
    size_t kept[SPAN_KINDS] = {0};
    int64_t lines_seen = 0;
    size_t lines_kept = 0;
    int64_t shortened = 0;
    scene_each (shown, scene) {
        const struct chart *chart = shown->chart;
        seen[SPAN_PHASE] += shown->run->spans.phases_left_out;
        for (size_t kind = 0; kind < SERIES_KINDS; kind++)
            if (scene_curve(scene, shown, kind).series && chart->series[kind].shift > shift)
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
    scene->lines_thinned = (int64_t)lines_kept < lines_seen;
    if (scene->lines_thinned)
        buffer_printf(out, "%zu of %" PRId64 " lines are %s.\n", lines_kept, lines_seen,
                      searchable ? "kept, and only those are searched; benchline --report FILE "
                                   "--timeline prints them all"
                                 : "drawn");
    if (shortened && searchable)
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
