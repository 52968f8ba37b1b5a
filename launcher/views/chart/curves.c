/* Chooses each run's curves and rows, their colours, and the legends. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "views/chart/scene.h"

#define NAME_WIDTH 40
#define SLIGHT_PROCESS_SHARE 0.03 /* of the peak */

static int by_peak(const void *first, const void *second)
{
    const int64_t *a = *(const int64_t *const *)first;
    const int64_t *b = *(const int64_t *const *)second;
    return *a != *b ? ORDER_OF(*b, *a) : strcmp(map_key(a).data, map_key(b).data);
}

/* The names with the highest curves get the colours that stand for no run. Returns how many names
 * there are. */
static size_t choose_timed(struct scene *scene)
{
    struct map peaks = {0};
    scene_each (shown, scene) {
        map_each (const struct series, series, &shown->chart->timed) {
            int64_t *peak = map_obtain(&peaks, map_key(series), sizeof *peak, SIZE_MAX);
            *peak = max64(*peak, series->peak);
        }
    }
    size_t count = peaks.count;
    void **sorted = map_sorted(&peaks, by_peak);
    size_t first = scene->count > 1 ? scene->count : 0;
    for (size_t i = 0; !scene->compact && i < min_size(count, DISTINCT_COLOURS) && first + i < RED;
         i++) {
        enum colour *colour = map_add(&scene->timed, map_key(sorted[i]), sizeof *colour);
        *colour = (enum colour)(first + i);
    }
    free(sorted);
    map_free(&peaks);
    return count;
}

static void add_to_legend(struct map *legend, const char *words, enum colour colour, bool dashed)
{
    struct legend_entry *entry = map_obtain(legend, text_of(words), sizeof *entry, SIZE_MAX);
    *entry = (struct legend_entry){colour, dashed};
}

/* `pid` follows the name unless it is ABSENT. Returns the name as it is shown. */
static const char *add_curve(struct shown_run *shown, const char *name, int64_t pid,
                             struct curve curve)
{
    struct buffer words = {0};
    utf8_show_short(&words, text_of(name[0] ? name : "process"), NAME_WIDTH);
    if (pid != ABSENT)
        buffer_printf(&words, " (%" PRId64 ")", pid);
    utf8_copy(curve.name, sizeof curve.name, buffer_text(&words));
    buffer_free(&words);
    curve.layer = (int)curve.stroke + (shown->faint ? 0 : STROKES);
    buffer_append(&shown->curves, &curve, sizeof curve);
    size_t count = BUFFER_COUNT(&shown->curves, struct curve);
    return BUFFER_ITEMS(&shown->curves, struct curve)[count - 1].name;
}

/* Where a timeline was cut off, the CPU time of its last moments is not known. */
static int64_t curve_end(const struct shown_run *shown, size_t kind)
{
    int64_t known_ns = shown->offset_ns + bounded_time(shown->run->memory.cpu.to_ns);
    return kind == SERIES_CPU && shown->end_ns - known_ns > CPU_WINDOW ? known_ns : shown->end_ns;
}

/* The processes that are worth drawing, if there are at least two. Returns how many. */
static size_t choose_processes(const struct chart *chart, const struct process_curve **chosen)
{
    struct buffer large = {0};
    buffer_each (const struct process_curve, curve, &chart->processes.curves)
        if (ratio(curve->series.peak, chart->series[SERIES_RSS].peak) >= SLIGHT_PROCESS_SHARE)
            buffer_append(&large, &curve, sizeof(void *));
    size_t count = chart->processes.several ? BUFFER_COUNT(&large, void *) : 0;
    if (count > 1) {
        qsort(large.data, count, sizeof(void *), process_curves_by_interest);
        memcpy((void *)chosen, large.data, min_size(count, DISTINCT_COLOURS) * sizeof(void *));
    }
    buffer_free(&large);
    return count > 1 ? count : 0;
}

static void add_process_curves(struct scene *scene, struct shown_run *shown)
{
    const struct chart *chart = shown->chart;
    const struct process_curve *chosen[DISTINCT_COLOURS];
    size_t large = scene->count == 1 ? choose_processes(chart, chosen) : 0;
    size_t count = min_size(large, DISTINCT_COLOURS);
    struct map *legend = &scene->legends[PANEL_PROCESSES];
    bool has_gaps = shown->run->memory.highest.procs > PROCESSES_FOLLOWED;
    for (size_t i = 0; i < count; i++) {
        size_t same_name = 0;
        for (size_t j = 0; j < count; j++)
            same_name += !strcmp(chosen[i]->label, chosen[j]->label);
        const char *name =
            add_curve(shown, chosen[i]->label, same_name > 1 ? chosen[i]->pid : ABSENT,
                      (struct curve){.series = &chosen[i]->series,
                                     PANEL_PROCESSES,
                                     (enum colour)i,
                                     has_gaps ? STROKE_PLAIN : STROKE_FILLED,
                                     .end_ns = shown->end_ns});
        add_to_legend(legend, name, (enum colour)i, false);
    }
    const struct series_look *look = &SERIES_LOOKS[SERIES_LARGEST];
    if (chart->processes.several || chart->processes.leaders.seen > 1)
        add_curve(shown, look->name, ABSENT,
                  (struct curve){.series = &chart->series[SERIES_LARGEST],
                                 look->panel,
                                 look->colour,
                                 look->stroke,
                                 .end_ns = shown->end_ns,
                                 .hidden = large == count});
    if (large > count)
        add_to_legend(legend, "the largest at the time", look->colour, false);
    if (count && has_gaps)
        buffer_printf(&scene->caveats,
                      "A process's curve is drawn only while it is among the %d largest.\n",
                      PROCESSES_FOLLOWED);
}

static void add_fixed_curve(struct scene *scene, struct shown_run *shown, size_t kind)
{
    bool alone = scene->count == 1;
    const struct series_look *look = &SERIES_LOOKS[kind];
    const struct series *series = &shown->chart->series[kind];
    bool shows_zero = look->stroke == STROKE_FILLED || look->panel == PANEL_HEAP;
    if (!series->points.size || (!series->peak && !shows_zero) ||
        (look->stroke == STROKE_THIN && !alone) ||
        (kind == SERIES_UNIQUE && !shown->run->memory.shares_much))
        return;
    add_curve(shown, look->name, ABSENT,
              (struct curve){.series = series,
                             look->panel,
                             alone ? look->colour : shown->colour,
                             look->stroke,
                             .end_ns = curve_end(shown, kind)});
    add_to_legend(&scene->legends[look->panel], look->name, alone ? look->colour : GREY,
                  look->stroke == STROKE_DASHED);
}

static void add_timed_curves(struct scene *scene, struct shown_run *shown)
{
    enum stroke stroke = scene->compares && shown == scene->runs ? STROKE_DASHED : STROKE_PLAIN;
    map_each (const enum colour, colour, &scene->timed) {
        const struct series *series = map_find(&shown->chart->timed, map_key(colour));
        if (!series || !series->points.size)
            continue;
        const char *name =
            add_curve(shown, map_key(series).data, ABSENT,
                      (struct curve){
                          .series = series, PANEL_TIMED, *colour, stroke, .end_ns = shown->end_ns});
        add_to_legend(&scene->legends[PANEL_TIMED], name, *colour, false);
    }
}

bool bar_is_in_row(const struct bar *bar, const char *function)
{
    return text_equal(text_of(op_function(bar->op)), text_of(function));
}

bool shown_has_row(const struct shown_run *shown, const char *function)
{
    buffer_each (const struct bar, bar, &shown->chart->bars[SPAN_CALL].items)
        if (bar_is_in_row(bar, function))
            return true;
    return false;
}

enum colour scene_call_colour(const struct scene *scene, const struct bar *bar)
{
    static const enum colour BY_BYTES[] = {[BYTES_OTHER] = PURPLE,
                                           [BYTES_PINNED] = ORANGE,
                                           [BYTES_UNPINNED] = TEAL,
                                           [BYTES_RELEASED] = GREEN,
                                           [BYTES_COPIED] = BLUE};
    CHECK_ROWS(BY_BYTES, BYTES_KINDS);
    if (bar->unfinished || bar->failed)
        return RED;
    const char *function = op_function(bar->op);
    const enum colour *own = function ? map_find(&scene->timed, text_of(function)) : NULL;
    if (own)
        return *own;
    if (bar->op->cause == CAUSE_GPU_INIT)
        return GREY;
    enum colour colour =
        strcmp(bar->op->name, OPS[OP_COPY_PAGEABLE].name) ? BY_BYTES[bar->op->bytes] : PINK;
    if (scene->count > 1 && colour <= ORANGE) /* which then stand for runs */
        return colour == BLUE ? OLIVE : BROWN;
    return colour;
}

static void make_calls_legend(struct scene *scene)
{
    scene_each (shown, scene) {
        buffer_each (const struct bar, bar, &shown->chart->bars[SPAN_CALL].items) {
            enum colour colour = scene_call_colour(scene, bar);
            if (colour == RED || bar_is_in_row(bar, NULL))
                add_to_legend(&scene->calls_legend,
                              colour == RED ? "failed or unfinished" : bar->op->name, colour,
                              false);
        }
    }
    scene_each (shown, scene)
        if (shown->run->coverage != RUN_COVERED_FULL)
            add_to_legend(&scene->calls_legend, "hatched: not all seen", GREY, true);
}

/* A panel with one kind of curve needs no legend, unless that says more than its heading. */
static void finish_legends(struct scene *scene)
{
    static const enum series_kind PLAIN[] = {SERIES_RSS, SERIES_CPU, SERIES_GPU_BUSY};
    for (size_t i = 0; i < COUNT_OF(PLAIN); i++) {
        const struct series_look *look = &SERIES_LOOKS[PLAIN[i]];
        struct map *legend = &scene->legends[look->panel];
        void *entry = map_find(legend, text_of(look->name));
        bool is_alone =
            look->panel != PANEL_MEMORY ||
            (scene->count > 1 && !map_find(legend, text_of(SERIES_LOOKS[SERIES_PINNED].name)));
        if (entry && is_alone)
            map_remove(legend, entry);
    }
    if (scene->compares && scene->legends[PANEL_TIMED].count)
        add_to_legend(&scene->legends[PANEL_TIMED], scene->runs->label, GREY, true);
}

static void note_timed_limits(struct scene *scene, size_t names)
{
    bool any_functions = false;
    scene_each (shown, scene)
        any_functions |= shown->run->functions.names.count > 0;
    if (names && scene->compact)
        buffer_printf(&scene->caveats,
                      "Timed functions and the total of GPU waits are drawn for up to %d runs.\n",
                      SCENE_DETAILED_MAX);
    else if (names && any_functions)
        buffer_puts(&scene->caveats,
                    "A function's row has only its slow calls; its curve counts them all.\n");
    if (names > scene->timed.count && !scene->compact)
        buffer_printf(&scene->caveats, "Of the timed functions, the %zu longest are drawn.\n",
                      scene->timed.count);
}

void scene_make_curves(struct scene *scene)
{
    note_timed_limits(scene, choose_timed(scene));
    const struct shown_run *faint = NULL;
    scene_each (shown, scene)
        if (shown->faint)
            faint = shown;
        else if (scene->count > 1)
            add_to_legend(&scene->legends[PANEL_MEMORY], shown->name, shown->colour, false);
    if (faint)
        add_to_legend(&scene->legends[PANEL_MEMORY], "the others", faint->colour, false);
    scene_each (shown, scene) {
        for (size_t kind = 0; kind < SERIES_KINDS; kind++) {
            if (kind == SERIES_LARGEST)
                add_process_curves(scene, shown);
            else
                add_fixed_curve(scene, shown, kind);
        }
        add_timed_curves(scene, shown);
    }
    finish_legends(scene);
    make_calls_legend(scene);
}

int64_t scene_panel_peak(const struct scene *scene, enum panel panel)
{
    int64_t peak = ABSENT;
    scene_each (shown, scene)
        buffer_each (const struct curve, curve, &shown->curves)
            if (curve->panel == panel && !curve->hidden)
                peak = max64(peak, curve->series->peak);
    buffer_each (const struct callout, callout, &scene->callouts)
        peak = panel == PANEL_MEMORY ? max64(peak, callout->peak_kib) : peak;
    return peak;
}
