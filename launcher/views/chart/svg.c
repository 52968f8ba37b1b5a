/* --export-svg: the page's chart as a still picture, with no more detail than its pixels hold. */
#include <stdio.h>

#include "base/units.h"
#include "base/utf8.h"
#include "views/chart/svg_canvas.h"

#define ROW_HEIGHT 16
#define LANES_DRAWN 4
#define FINDINGS_SHOWN 3

struct scale {
    double bottom;
    double per_unit;
};

static struct label classes(char kind, enum colour colour, const char *more)
{
    struct label label;
    snprintf(label.s, sizeof label.s, "%c%d %s", kind, colour, more);
    return label;
}

static double scale_y(struct scale scale, int64_t value)
{
    return scale.bottom - scale.per_unit * (double)value;
}

/* Steps, with the points of each pixel merged into one stroke from lowest to highest. */
static void put_steps(struct buffer *out, const struct canvas *canvas,
                      const struct shown_run *shown, const struct series *series,
                      struct scale scale)
{
    const struct point *points = BUFFER_ITEMS(&series->points, struct point);
    size_t count = BUFFER_COUNT(&series->points, struct point);
    for (size_t i = 0; i < count;) {
        struct point column = points[i];
        double x = canvas_x(canvas, shown->offset_ns + column.t_ns);
        buffer_printf(out, i ? "H%.1f" : "M%.1f ", x);
        if (!i)
            buffer_printf(out, "%.1f", scale_y(scale, column.low));
        for (; i < count && canvas_x(canvas, shown->offset_ns + points[i].t_ns) < x + 1; i++) {
            column.low = min64(column.low, points[i].low);
            column.high = max64(column.high, points[i].high);
            column.last = points[i].last;
        }
        if (column.low != column.high)
            buffer_printf(out, "V%.1fV%.1f", scale_y(scale, column.low),
                          scale_y(scale, column.high));
        buffer_printf(out, "V%.1f", scale_y(scale, column.last));
    }
    buffer_printf(out, "H%.1f", canvas_x(canvas, shown->end_ns));
}

static void draw_series(struct canvas *canvas, size_t run, size_t kind, struct scale scale)
{
    const struct scene *scene = canvas->scene;
    const struct shown_run *shown = &scene->runs[run];
    const struct series *series = scene_series(scene, run, kind);
    enum colour colour = scene->count > 1 ? shown->colour : SERIES_LOOKS[kind].colour;
    bool crowd = scene->count > SCENE_DETAILED_MAX;
    bool detail = kind > SERIES_RSS && kind < SERIES_PINNED;
    struct buffer steps = {0};
    put_steps(&steps, canvas, shown, series, scale);
    if (!crowd && !detail && kind != SERIES_PINNED) {
        int64_t first_ns = BUFFER_ITEMS(&series->points, struct point)->t_ns;
        buffer_printf(&canvas->body, "<path class=\"area f%d\"%s d=\"%sV%.1fH%.1fz\"/>\n", colour,
                      scene->count > 1 ? " fill-opacity=\".5\"" : "", buffer_string(&steps),
                      scale.bottom, canvas_x(canvas, shown->offset_ns + first_ns));
    }
    buffer_printf(&canvas->body, "<path class=\"curve s%d%s%s\" d=\"%s\"/>\n", colour,
                  crowd && colour == BLUE ? " thin faint"
                  : detail                ? " thin"
                                          : "",
                  kind == SERIES_PINNED ? " dashed" : "", buffer_string(&steps));
    buffer_free(&steps);
}

static void draw_run(struct canvas *canvas, size_t run, enum panel panel, struct scale scale)
{
    static const enum series_kind BACK_TO_FRONT[SERIES_KINDS] = {
        SERIES_FILE,   SERIES_SHMEM, SERIES_SWAP,       SERIES_ANON,    SERIES_RSS,
        SERIES_PINNED, SERIES_CPU,   SERIES_GPU_MEMORY, SERIES_GPU_BUSY};
    for (size_t i = 0; i < SERIES_KINDS; i++) {
        size_t kind = BACK_TO_FRONT[i];
        if (SERIES_LOOKS[kind].panel == panel && scene_series(canvas->scene, run, kind))
            draw_series(canvas, run, kind, scale);
    }
}

static void draw_memory_legend(struct canvas *canvas)
{
    const struct scene *scene = canvas->scene;
    bool crowd = scene->count > SCENE_DETAILED_MAX;
    bool pinned = false;
    canvas->legend_x = PLOT_LEFT;
    for (size_t kind = 0; scene->count == 1 && kind <= SERIES_PINNED; kind++)
        if (scene_series(scene, 0, kind))
            canvas_legend(canvas, SERIES_LOOKS[kind].colour, kind == SERIES_PINNED,
                          SERIES_LOOKS[kind].name);
    for (size_t run = 0; scene->count > 1 && run < scene->count; run++) {
        if (!crowd || scene->runs[run].colour != BLUE)
            canvas_legend(canvas, scene->runs[run].colour, false, scene->runs[run].label);
        pinned |= scene_series(scene, run, SERIES_PINNED) != NULL;
    }
    if (crowd)
        canvas_legend(canvas, BLUE, false, "the others");
    if (pinned)
        canvas_legend(canvas, GREY, true, "pinned (solid: RSS)");
}

/* Draws the grid, and returns the scale. */
static struct scale draw_grid(struct canvas *canvas, enum panel panel, int64_t peak, double height)
{
    static const char *const SIZES[] = {" KiB", " MiB", " GiB", " TiB"};
    int64_t unit = panel == PANEL_CPU ? 1000 : 1;
    const char *suffix = panel == PANEL_CPU ? "" : panel == PANEL_GPU_BUSY ? "%" : SIZES[0];
    for (size_t i = 1; suffix == SIZES[i - 1] && i < COUNT_OF(SIZES) && peak >= 2048 * unit; i++) {
        unit *= 1024;
        suffix = SIZES[i];
    }
    peak = max64(peak, panel == PANEL_GPU_BUSY ? 100 : unit);
    int64_t lines = panel == PANEL_MEMORY ? 5 : 2;
    int64_t step = round_step(peak * 10 / unit / (lines + 1) + 1) * unit; /* in tenths */
    struct scale scale = {canvas->y + height, height / ((double)peak * 1.04)};
    for (int64_t value = 0; value <= peak * 10; value += step) {
        char label[40];
        snprintf(label, sizeof label, "%g%s", ratio(value, 10 * unit), value ? suffix : "");
        double y = scale_y(scale, value / 10);
        canvas_rect(canvas, PLOT_LEFT, y - 0.5, PLOT_RIGHT - PLOT_LEFT, 1, "grid");
        canvas_text(canvas, PLOT_LEFT - 8, y + 4, "small dim end", text_of(label));
    }
    return scale;
}

static void draw_bands(struct canvas *canvas, double height)
{
    bool shaded = false;
    for (EACH(const struct bar, bar, &canvas->scene->runs[0].chart->bars[SPAN_PHASE].items)) {
        double x = canvas_x(canvas, bar->start_ns);
        double width = canvas_x(canvas, bar->end_ns) - x;
        if (bar->row || width < 2)
            continue;
        shaded = !shaded;
        if (shaded)
            canvas_rect(canvas, x, canvas->y, width, height, classes('f', GREY, "band").s);
    }
}

static void draw_panel(struct canvas *canvas, enum panel panel)
{
    const struct scene *scene = canvas->scene;
    int64_t peak = ABSENT;
    for (size_t run = 0; run < scene->count; run++)
        for (size_t kind = 0; kind < SERIES_KINDS; kind++)
            if (SERIES_LOOKS[kind].panel == panel && scene_series(scene, run, kind))
                peak = max64(peak, scene_series(scene, run, kind)->peak);
    if (peak == ABSENT)
        return;
    canvas->y += 24;
    canvas_text(canvas, SVG_MARGIN, canvas->y, "bold", text_of(PANEL_NAMES[panel]));
    if (panel == PANEL_MEMORY)
        draw_memory_legend(canvas);
    canvas->y += 10;
    double height = panel == PANEL_MEMORY ? 190 : 56;
    if (scene->count == 1)
        draw_bands(canvas, height);
    struct scale scale = draw_grid(canvas, panel, peak, height);
    for (int on_top = 0; on_top < 2; on_top++)
        for (size_t run = 0; run < scene->count; run++)
            if ((scene->runs[run].colour != BLUE) == on_top)
                draw_run(canvas, run, panel, scale);
    canvas->y += height;
}

static void draw_track(struct canvas *canvas, const struct shown_run *shown, const char *name,
                       double height, bool blind)
{
    struct buffer label = {0};
    buffer_printf(&label, "%s%s%s", shown->label, shown->label[0] && name[0] ? " " : "", name);
    if (height >= 10)
        canvas_text(canvas, PLOT_LEFT - 8, canvas->y + height / 2 + 4, "small dim end",
                    buffer_text(&label));
    buffer_free(&label);
    double x = canvas_x(canvas, shown->offset_ns);
    canvas_rect(canvas, x, canvas->y, canvas_x(canvas, shown->end_ns) - x, height,
                blind ? "blind" : "track");
}

static void draw_bar_name(struct canvas *canvas, double x, double y, double width, struct text name)
{
    if (width < 8 + 3 * CHARACTER_WIDTH)
        return;
    struct buffer text = {0};
    utf8_show_short(&text, name, (size_t)((width - 8) / CHARACTER_WIDTH));
    canvas_text(canvas, x + 4, y + 12, "small", buffer_text(&text));
    buffer_free(&text);
}

static void draw_phases(struct canvas *canvas, const struct shown_run *shown)
{
    const struct bars *bars = shown->chart->bars;
    if (!bars[SPAN_PHASE].items.size && !bars[SPAN_MARK].items.size)
        return;
    draw_track(canvas, shown, "phases", ROW_HEIGHT, false);
    double drawn_to[LANES_DRAWN] = {0};
    int lanes = 1;
    for (EACH(const struct bar, bar, &bars[SPAN_PHASE].items)) {
        double x = canvas_x(canvas, shown->offset_ns + bar->start_ns);
        double width = canvas_x(canvas, shown->offset_ns + bar->end_ns) - x;
        if (bar->row >= LANES_DRAWN || x + width < drawn_to[bar->row])
            continue;
        drawn_to[bar->row] = x + width + 1;
        lanes = bar->row >= lanes ? bar->row + 1 : lanes;
        double y = canvas->y + bar->row * (ROW_HEIGHT + 1);
        canvas_rect(canvas, x, y, width > 2 ? width - 1 : 1, ROW_HEIGHT,
                    classes('f', shown->colour, "phase").s);
        draw_bar_name(canvas, x, y, width, bar_name(bar));
    }
    for (EACH(const struct bar, bar, &bars[SPAN_MARK].items))
        buffer_printf(&canvas->body, "<path class=\"dim\" d=\"M%.1f %.1fl3-5h-6z\"/>\n",
                      canvas_x(canvas, shown->offset_ns + bar->start_ns), canvas->y + 4);
    canvas->y += lanes * (ROW_HEIGHT + 1) + 2;
}

static enum colour call_colour(const struct bar *bar)
{
    return bar->unfinished || bar->failed ? RED : OP_COLOURS[bar->row];
}

static void draw_calls(struct canvas *canvas, const struct shown_run *shown, const char *name,
                       double height)
{
    draw_track(canvas, shown, name, height, shown->run->coverage != RUN_COVERED_FULL);
    double drawn_to[COLOURS] = {0};
    for (EACH(const struct bar, bar, &shown->chart->bars[SPAN_CALL].items)) {
        double x = canvas_x(canvas, shown->offset_ns + bar->start_ns);
        double width = canvas_x(canvas, shown->offset_ns + bar->end_ns) - x;
        enum colour colour = call_colour(bar);
        if (x + width < drawn_to[colour])
            continue;
        width = width < 1 ? 1 : width;
        drawn_to[colour] = x + width;
        canvas_rect(canvas, x, canvas->y, width, height,
                    classes('f', colour, bar->unfinished ? "open" : "").s);
        if (bar->unfinished && height >= ROW_HEIGHT)
            draw_bar_name(canvas, x, canvas->y, width, text_of("never returned"));
    }
    if (height >= 10 && calls_caption(shown)[0])
        canvas_text(canvas, canvas_x(canvas, shown->offset_ns) + 4, canvas->y + height / 2 + 4,
                    "small", text_of(calls_caption(shown)));
    canvas->y += height + (name[0] ? 3 : 1);
}

static void draw_lines(struct canvas *canvas, const struct shown_run *shown)
{
    if (!shown->chart->lines.items.size)
        return;
    draw_track(canvas, shown, "output", 10, false);
    for (int errors = 0; errors < 2; errors++) {
        double drawn_to = 0;
        buffer_printf(&canvas->body, "<path class=\"s%d\" d=\"M0 0", errors ? RED : GREY);
        for (EACH(const struct kept_line, line, &shown->chart->lines.items)) {
            double x = canvas_x(canvas, shown->offset_ns + line->t_ns);
            if (line->is_error == errors && x >= drawn_to) {
                buffer_printf(&canvas->body, "M%.1f %.1fv10", x, canvas->y);
                drawn_to = x + 1;
            }
        }
        buffer_puts(&canvas->body, "\"/>\n");
    }
    canvas->y += 16;
}

static void draw_calls_legend(struct canvas *canvas)
{
    bool used[OP_COUNT] = {0};
    bool trouble = false;
    bool blind = false;
    for (size_t run = 0; run < canvas->scene->count; run++) {
        const struct shown_run *shown = &canvas->scene->runs[run];
        blind |= shown->run->coverage != RUN_COVERED_FULL;
        for (EACH(const struct bar, bar, &shown->chart->bars[SPAN_CALL].items))
            *(call_colour(bar) == RED ? &trouble : &used[bar->row]) = true;
    }
    canvas->y += 24;
    canvas_text(canvas, SVG_MARGIN, canvas->y, "bold", text_of("Activity"));
    canvas->legend_x = PLOT_LEFT;
    for (size_t op = 0; op < OP_COUNT; op++)
        if (used[op])
            canvas_legend(canvas, OP_COLOURS[op], false, OP_NAMES[op]);
    if (trouble)
        canvas_legend(canvas, RED, false, "failed or unfinished");
    if (blind)
        canvas_text(canvas, canvas->legend_x, canvas->y, "small dim",
                    text_of("hatched: not all seen"));
    canvas->y += 10;
}

static void draw_rows(struct canvas *canvas)
{
    const struct scene *scene = canvas->scene;
    draw_calls_legend(canvas);
    for (const struct shown_run *shown = scene->runs; shown < scene->runs + scene->count; shown++) {
        if (scene->count > SCENE_DETAILED_MAX) {
            draw_calls(canvas, shown, "", scene->count <= 32 ? 12 : scene->count <= 96 ? 4 : 1);
            continue;
        }
        draw_phases(canvas, shown);
        draw_calls(canvas, shown, "calls", ROW_HEIGHT);
        draw_lines(canvas, shown);
    }
}

static void draw_header(struct canvas *canvas)
{
    const struct scene *scene = canvas->scene;
    canvas_text(canvas, SVG_MARGIN, 30, "title", buffer_text(&scene->title));
    canvas->y = 33;
    canvas_paragraph(canvas, "", buffer_text(&scene->headline));
    size_t count = scene->count == 1 ? analysis_finding_count(scene->runs->run) : 0;
    for (size_t i = 0; i < min_size(count, FINDINGS_SHOWN); i++) {
        struct buffer text = {0};
        buffer_puts(&text, "! ");
        utf8_show_short(&text, text_of(analysis_finding(scene->runs->run, i)->text), 360);
        canvas_paragraph(canvas, "dim", buffer_text(&text));
        buffer_free(&text);
    }
    canvas->y += 4;
}

static bool has_hidden_lanes(const struct scene *scene)
{
    for (size_t run = 0; run < scene->count; run++)
        for (EACH(const struct bar, bar, &scene->runs[run].chart->bars[SPAN_PHASE].items))
            if (bar->row >= LANES_DRAWN)
                return true;
    return false;
}

void svg_write(struct output *output, struct charts *charts, struct runs runs,
               const struct comparison *comparison)
{
    struct scene scene;
    scene_init(&scene, charts, runs, comparison);
    struct canvas canvas = {.scene = &scene};
    draw_header(&canvas);
    for (int panel = 0; panel < PANELS; panel++)
        draw_panel(&canvas, (enum panel)panel);
    draw_rows(&canvas);
    canvas_time_axis(&canvas);
    scene_put_thinning(&scene.caveats, &scene, false);
    if (scene.count <= SCENE_DETAILED_MAX && has_hidden_lanes(&scene))
        buffer_printf(&scene.caveats, "Phases more than %d deep are not drawn.\n", LANES_DRAWN);
    canvas_paragraph(&canvas, "small dim", buffer_text(&scene.caveats));
    canvas_finish(&canvas, &output->buffer);
    scene_free(&scene);
}
