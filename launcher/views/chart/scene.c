/* Chooses the runs to draw, and their headline. */
#include "views/chart/scene.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "views/runs/comparison.h"

#define RUNS_MAX 1024
#define TITLE_WIDTH 80
#define COMPACT_HEIGHT 512
#define COMPACT_ROW_MIN 2
#define COMPACT_ROW_MAX 16
#define LINE_STEP_ONE_IN 32

static const char *calls_caption(const struct analysis *run, const struct chart *chart)
{
    if (run->coverage == RUN_COVERED_NONE)
        return "calls could not be seen";
    if (run->coverage == RUN_COVERED_PARTIAL)
        return "some calls could not be seen";
    buffer_each (const struct bar, bar, &chart->bars[SPAN_CALL].items)
        if (bar_is_in_row(bar, NULL))
            return "";
    map_each (const struct op_account, account, &run->accounts.ops)
        if (account->totals.count && !account->is_function)
            return "only short calls, which are counted but not drawn";
    return run->functions.names.count ? "0 calls of malloc_trim or CUDA" : "0 calls";
}

/* Shows the first `count` of the numbered runs. */
static void show(struct scene *scene, struct chart *charts, size_t count, int64_t origin_unix_us)
{
    scene->count = count;
    scene->origin_unix_us = origin_unix_us;
    scene->runs = allocate(count * sizeof *scene->runs);
    scene->compact = count > SCENE_DETAILED_MAX;
    scene->calls_height = (int)min64(
        max64((int64_t)ratio(COMPACT_HEIGHT, (int64_t)count), COMPACT_ROW_MIN), COMPACT_ROW_MAX);
    bool hides_lanes = false;
    for (size_t i = 0; i < count; i++) {
        const struct analysis *run = scene->numbered[i].run;
        struct chart *chart = &charts[scene->numbered[i].index];
        chart_thin(chart, count);
        int64_t lanes = chart->bars[SPAN_MARK].items.size > 0;
        buffer_each (const struct bar, bar, &chart->bars[SPAN_PHASE].items)
            lanes = max64(lanes, bar->lane + 1);
        hides_lanes |= lanes > SCENE_LANES_MAX && !scene->compact;
        int64_t offset_ns = run_offset_ns(run, origin_unix_us);
        scene->runs[i] = (struct shown_run){run,
                                            chart,
                                            count > 1 ? scene->numbered[i].label : "",
                                            offset_ns,
                                            offset_ns + bounded_time(run->wall_ns),
                                            scene->compact ? BLUE : (enum colour)i,
                                            scene->compact,
                                            (int)min64(lanes, SCENE_LANES_MAX),
                                            .caption = calls_caption(run, chart)};
        snprintf(scene->runs[i].name, sizeof scene->runs->name, "%s", scene->runs[i].label);
        if (ended_badly(run))
            put_outcome_and_time(&scene->runs[i].failure, run);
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

/* The sides of a comparison are its runs before, and then the runs after of each in its list. */
struct side {
    const char *name;
    struct runs runs;
    size_t first; /* the index of its first run */
};

static struct buffer list_sides(const struct comparison *first)
{
    struct buffer sides = {0};
    struct side side = {first->before_name, first->before, 0};
    buffer_append(&sides, &side, sizeof side);
    comparison_each (pair, first) {
        side = (struct side){pair->after_name, pair->after, side.first + side.runs.count};
        buffer_append(&sides, &side, sizeof side);
    }
    return sides;
}

/* The median run of each side. Then, where that one succeeded, the side's first run that failed. */
static size_t choose_compared(struct numbered_run *chosen, const struct buffer *sides)
{
    struct numbered_run *next = chosen;
    size_t count = BUFFER_COUNT(sides, struct side);
    buffer_each (const struct side, side, sides) {
        struct analysis **runs = side->runs.items;
        size_t median = median_run(side->runs);
        *next = (struct numbered_run){runs[median], .index = side->first + median};
        snprintf(next++->label, sizeof chosen->label, "%s", side->name);
        size_t failed = 0;
        while (failed < side->runs.count && !ended_badly(runs[failed]))
            failed++;
        if (failed == side->runs.count || ended_badly(runs[median]))
            continue;
        chosen[count] = (struct numbered_run){runs[failed], .index = side->first + failed};
        snprintf(chosen[count++].label, sizeof chosen->label, "%s, run %d", side->name,
                 (int)failed + 1);
    }
    return count;
}

static void show_comparison(struct scene *scene, struct chart *charts,
                            const struct comparison *comparison)
{
    struct buffer sides = list_sides(comparison);
    size_t count = BUFFER_COUNT(&sides, struct side);
    scene->compares = true;
    show(scene, charts, choose_compared(scene->numbered, &sides), ABSENT);
    if (comparison->next)
        buffer_printf(&scene->title, "%zu sides: ", count);
    else
        buffer_puts(&scene->title, "Before and after: ");
    put_command(&scene->title, scene->runs[1].run, TITLE_WIDTH - scene->title.size);
    struct style style = style_for(-1);
    comparison_explain(&scene->headline, comparison);
    comparison_put_lines(&scene->explanation, comparison, &style);
    scene_each (shown, scene) {
        shown->faint = shown - scene->runs >= RED;
        shown->colour = shown->faint ? GREY : (enum colour)(shown - scene->runs);
        scene_callout_failure(scene, shown);
    }
    bool has_repeats = false;
    for (size_t i = 0; i < count; i++) {
        const struct side *side = &BUFFER_ITEMS(&sides, struct side)[i];
        struct shown_run *shown = &scene->runs[i];
        if (!shown->faint)
            scene_callout_peak(scene, shown);
        if (side->runs.count > 1)
            snprintf(shown->name, sizeof shown->name, "%s (only run %zu of %zu)", side->name,
                     scene->numbered[i].index - side->first + 1, side->runs.count);
        has_repeats |= side->runs.count > 1;
    }
    if (has_repeats)
        buffer_printf(&scene->caveats,
                      "The chart shows the run with the median wall time of each side%s. The "
                      "comparison has the medians of all runs.\n",
                      scene->count > count ? ", and the first that failed" : "");
    buffer_free(&sides);
}

static void show_one(struct scene *scene, struct chart *chart, const struct analysis *run)
{
    show(scene, chart, 1, ABSENT);
    put_command(&scene->title, run, TITLE_WIDTH);
    buffer_puts(&scene->headline,
                run->from_ns || run->goes_on ? "This is the command " : "The command ");
    put_outcome_and_time(&scene->headline, run);
    buffer_putc(&scene->headline, '.');
    if (run->memory.shares_much)
        buffer_printf(&scene->headline, " Peak about %s, with shared pages counted once.",
                      label_bytes(run->memory.peak_unique_bytes).s);
    if (run->peak_rss_bytes != ABSENT) {
        buffer_puts(&scene->headline, run->memory.shares_much
                                          ? " The sum of the processes' RSS peaked at "
                                          : " Peak RSS ");
        put_peak(&scene->headline, scene->runs);
        buffer_putc(&scene->headline, '.');
    }
    if (run->cpu_ns != ABSENT)
        buffer_printf(&scene->headline, " CPU %.1f cores.", ratio(run->cpu_ns, run->wall_ns));
    scene_callout_failure(scene, scene->runs);
    scene_callout_peak(scene, scene->runs);
}

static void highlight(struct scene *scene, struct shown_run *shown, enum colour colour)
{
    if (shown->faint && scene->compact)
        shown->colour = colour;
    shown->faint = false;
}

static void show_many(struct scene *scene, struct chart *charts, struct runs runs, bool aligned)
{
    if (runs.count > RUNS_MAX)
        buffer_printf(&scene->caveats, "Only the first %d of %zu runs are drawn.\n", RUNS_MAX,
                      runs.count);
    int64_t origin = aligned ? INT64_MAX : ABSENT;
    for (size_t i = 0; i < runs.count; i++)
        if (runs.items[i]->run.start_unix_us != ABSENT)
            origin = min64(origin, runs.items[i]->run.start_unix_us);
    show(scene, charts, min_size(runs.count, RUNS_MAX), origin);
    scene_describe_failures(scene, scene->numbered, runs.count, origin);

    struct shown_run *slowest = scene->runs;
    struct shown_run *largest = scene->runs;
    scene_each (shown, scene) {
        slowest = shown->run->wall_ns > slowest->run->wall_ns ? shown : slowest;
        largest = shown->run->peak_rss_bytes > largest->run->peak_rss_bytes ? shown : largest;
    }
    if (scene->callouts.size)
        highlight(scene, BUFFER_ITEMS(&scene->callouts, struct callout)->shown, RED);
    highlight(scene, largest, ORANGE);
    highlight(scene, slowest, PURPLE);
    scene_callout_peak(scene, largest);
    buffer_printf(&scene->title, "%zu %ss of ", runs.count, scene->numbered->noun);
    put_command(&scene->title, runs.items[0], TITLE_WIDTH - scene->title.size);
    buffer_printf(&scene->headline, "The slowest is %s (%s), and the largest is %s (%s).",
                  slowest->label, label_duration(slowest->run->wall_ns).s, largest->label,
                  label_bytes(largest->run->peak_rss_bytes).s);
    buffer_puts(&scene->caveats, aligned ? CLOCK_CAVEAT "\n" : "Each run starts at 0.\n");
}

void scene_init(struct scene *scene, const struct export_file *file, struct runs runs,
                const struct comparison *comparison)
{
    struct chart *charts = BUFFER_ITEMS(&((struct charts *)file->state)->items, struct chart);
    bool by_rank;
    *scene = (struct scene){.numbered = runs_number(runs, &by_rank), .end_ns = MILLISECOND};
    for (size_t i = 0; i < runs.count; i++)
        scene->any_failed |= ended_badly(runs.items[i]);
    if (runs.items[0]->from_ns)
        buffer_printf(&scene->caveats,
                      "Times count from the start of the window, %s into the run.\n",
                      label_duration(runs.items[0]->from_ns).s);
    if (comparison)
        show_comparison(scene, charts, comparison);
    else if (runs.count == 1)
        show_one(scene, charts, runs.items[0]);
    else
        show_many(scene, charts, runs, file->plan.earliest_unix_us != ABSENT);
    scene_make_curves(scene);
}

void scene_fit_lines(struct scene *scene, size_t room)
{
    size_t each = room;
    for (;; each -= each / LINE_STEP_ONE_IN + 1) {
        size_t total = 0;
        scene_each (shown, scene)
            total += min_size(shown->chart->lines.cost, each);
        if (total <= room)
            break;
    }
    scene_each (shown, scene)
        chart_thin_lines(shown->chart, each);
}

void scene_free(struct scene *scene)
{
    scene_each (shown, scene) {
        buffer_free(&shown->curves);
        buffer_free(&shown->failure);
    }
    buffer_each (struct callout, callout, &scene->callouts)
        buffer_free(&callout->label);
    map_free(&scene->timed);
    for (size_t panel = 0; panel < PANELS; panel++)
        map_free(&scene->legends[panel]);
    map_free(&scene->calls_legend);
    free(scene->numbered);
    free(scene->runs);
    buffer_free(&scene->callouts);
    buffer_free(&scene->title);
    buffer_free(&scene->headline);
    buffer_free(&scene->explanation);
    buffer_free(&scene->caveats);
}
