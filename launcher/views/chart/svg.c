/* --export-svg: the page's chart as a still picture, with no more detail than its pixels hold. */
#include <stdio.h>

#include "base/units.h"
#include "base/utf8.h"
#include "views/chart/svg_canvas.h"

#define ROW_HEIGHT 16
#define HEADROOM 1.04
#define FINDING_WIDTH 360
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

static void draw_curve(struct canvas *canvas, const struct shown_run *shown, struct curve curve,
                       struct scale scale)
{
    struct buffer steps = {0};
    put_steps(&steps, canvas, shown, curve.series, scale);
    if (curve.stroke == STROKE_FILLED && !canvas->scene->crowd) {
        int64_t first_ns = BUFFER_ITEMS(&curve.series->points, struct point)->t_ns;
        buffer_printf(&canvas->body, "<path class=\"area f%d\"%s d=\"%sV%.1fH%.1fz\"/>\n",
                      curve.colour, canvas->scene->count > 1 ? " fill-opacity=\".5\"" : "",
                      buffer_string(&steps), scale.bottom,
                      canvas_x(canvas, shown->offset_ns + first_ns));
    }
    buffer_printf(&canvas->body, "<path class=\"curve s%d%s%s\" d=\"%s\"/>\n", curve.colour,
                  shown->faint                  ? " thin faint"
                  : curve.stroke == STROKE_THIN ? " thin"
                                                : "",
                  curve.stroke == STROKE_DASHED ? " dashed" : "", buffer_string(&steps));
    buffer_free(&steps);
}

/* Draws the grid, and returns the scale. */
static struct scale draw_grid(struct canvas *canvas, const struct panel_look *look, int64_t peak)
{
    double top = (double)max64(peak, look->least_peak);
    const struct tick_unit *unit;
    double step = tick_step(look->axis, top / look->ticks, &unit);
    struct scale scale = {canvas->y + look->height, look->height / (top * HEADROOM)};
    for (int tick = 0; tick * step <= top; tick++) {
        char label[40];
        snprintf(label, sizeof label, "%g%s", tick * step / unit->size, tick ? unit->suffix : "");
        double y = scale.bottom - scale.per_unit * tick * step;
        canvas_rect(canvas, PLOT_LEFT, y - 0.5, PLOT_RIGHT - PLOT_LEFT, 1, "grid");
        canvas_text(canvas, PLOT_LEFT - 8, y + 4, "small dim end", text_of(label));
    }
    return scale;
}

static void draw_bands(struct canvas *canvas, double height)
{
    bool shaded = false;
    buffer_each (const struct bar, bar, &canvas->scene->runs[0].chart->bars[SPAN_PHASE].items) {
        double x = canvas_x(canvas, bar->start_ns);
        double width = canvas_x(canvas, bar->end_ns) - x;
        if (bar->lane || width < 2)
            continue;
        shaded = !shaded;
        if (shaded)
            canvas_rect(canvas, x, canvas->y, width, height, classes('f', GREY, "band").s);
    }
}

static void draw_panel(struct canvas *canvas, enum panel panel)
{
    const struct scene *scene = canvas->scene;
    const struct panel_look *look = &PANEL_LOOKS[panel];
    int64_t peak = ABSENT;
    scene_each (shown, scene)
        for (size_t kind = 0; kind < SERIES_KINDS; kind++)
            if (SERIES_LOOKS[kind].panel == panel && scene_curve(scene, shown, kind).series)
                peak = max64(peak, shown->chart->series[kind].peak);
    if (peak == ABSENT)
        return;
    canvas_heading(canvas, look->name, panel == PANEL_MEMORY ? &scene->memory_legend : NULL);
    if (scene->count == 1)
        draw_bands(canvas, look->height);
    struct scale scale = draw_grid(canvas, look, peak);
    for (int layer = 0; layer < SCENE_LAYERS; layer++) {
        scene_each (shown, scene) {
            for (size_t kind = 0; kind < SERIES_KINDS; kind++) {
                struct curve curve = scene_curve(scene, shown, kind);
                if (SERIES_LOOKS[kind].panel == panel && curve.series && curve.layer == layer)
                    draw_curve(canvas, shown, curve, scale);
            }
        }
    }
    canvas->y += look->height;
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
    if (!shown->lanes)
        return;
    draw_track(canvas, shown, "phases", ROW_HEIGHT, false);
    double drawn_to[SCENE_LANES_MAX] = {0};
    buffer_each (const struct bar, bar, &bars[SPAN_PHASE].items) {
        double x = canvas_x(canvas, shown->offset_ns + bar->start_ns);
        double width = canvas_x(canvas, shown->offset_ns + bar->end_ns) - x;
        if (bar->lane >= shown->lanes || x + width < drawn_to[bar->lane])
            continue;
        drawn_to[bar->lane] = x + width + 1;

        double y = canvas->y + bar->lane * (ROW_HEIGHT + 1);
        canvas_rect(canvas, x, y, width > 2 ? width - 1 : 1, ROW_HEIGHT,
                    classes('f', shown->colour, "phase").s);
        draw_bar_name(canvas, x, y, width, text_of(bar->name));
    }
    buffer_each (const struct bar, bar, &bars[SPAN_MARK].items)
        buffer_printf(&canvas->body, "<path class=\"dim\" d=\"M%.1f %.1fl3-5h-6z\"/>\n",
                      canvas_x(canvas, shown->offset_ns + bar->start_ns), canvas->y + 4);
    canvas->y += shown->lanes * (ROW_HEIGHT + 1) + 2;
}

static void draw_calls(struct canvas *canvas, const struct shown_run *shown, const char *name,
                       double height)
{
    draw_track(canvas, shown, name, height, shown->run->coverage != RUN_COVERED_FULL);
    double drawn_to[COLOURS] = {0};
    buffer_each (const struct bar, bar, &shown->chart->bars[SPAN_CALL].items) {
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
    if (height >= 10 && shown->caption[0])
        canvas_text(canvas, canvas_x(canvas, shown->offset_ns) + 4, canvas->y + height / 2 + 4,
                    "small", text_of(shown->caption));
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
        buffer_each (const struct kept_line, line, &shown->chart->lines.items) {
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

static void draw_rows(struct canvas *canvas)
{
    const struct scene *scene = canvas->scene;
    canvas_heading(canvas, "Activity", &scene->calls_legend);
    scene_each (shown, scene) {
        if (scene->crowd) {
            draw_calls(canvas, shown, "", scene->calls_height - 1);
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
    int shown = 0;
    buffer_each (const struct finding, finding, &scene->runs->run->findings) {
        if (scene->count > 1 || shown++ == FINDINGS_SHOWN)
            break;
        struct buffer text = {0};
        buffer_puts(&text, "! ");
        utf8_show_short(&text, text_of(finding->text), FINDING_WIDTH);
        canvas_paragraph(canvas, "dim", buffer_text(&text));
        buffer_free(&text);
    }
    canvas->y += 4;
}

static void svg_finish(struct export_file *file, struct runs runs,
                       const struct comparison *comparison)
{
    struct scene scene;
    scene_init(&scene, file, runs, comparison);
    struct canvas canvas = {.scene = &scene};
    draw_header(&canvas);
    for (int panel = 0; panel < PANELS; panel++)
        draw_panel(&canvas, (enum panel)panel);
    draw_rows(&canvas);
    canvas_time_axis(&canvas);
    scene_admit_thinning(&scene, false);
    canvas_paragraph(&canvas, "small dim", buffer_text(&scene.caveats));
    canvas_finish(&canvas, &file->output.buffer);
    scene_free(&scene);
}

const struct export_format SVG_EXPORT = {sizeof(struct charts), charts_event, charts_span,
                                         svg_finish, charts_free};
