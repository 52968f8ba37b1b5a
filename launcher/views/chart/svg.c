/* --export-svg: the page's chart as a still picture, with no more detail than its pixels hold. */
#include <stdio.h>

#include "base/units.h"
#include "base/utf8.h"
#include "views/chart/svg_canvas.h"

#define ROW_HEIGHT 16
#define HEADROOM 1.04
#define FINDING_WIDTH 360
#define FINDINGS_SHOWN 3
#define LINE_BYTES_MAX ((size_t)2400 * 1000)
#define ROW_NAME_CHARACTERS 15
#define FLAG_HEIGHT 15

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

/* Steps or slopes from one point up to the next gap, with the points of each pixel merged into one
 * stroke from lowest to highest. Returns the index after the gap. */
static size_t put_steps(struct buffer *out, const struct canvas *canvas,
                        const struct shown_run *shown, const struct curve *curve,
                        struct scale scale, size_t first)
{
    const struct point *points = BUFFER_ITEMS(&curve->series->points, struct point);
    size_t count = BUFFER_COUNT(&curve->series->points, struct point);
    for (size_t i = first; i < count;) {
        struct point column = points[i];
        double x = canvas_x(canvas, shown->offset_ns + column.t_ns);
        if (i > first && !PANEL_LOOKS[curve->panel].has_totals)
            buffer_printf(out, "H%.1f", x);
        else
            buffer_printf(out, "%c%.1f %.1f", i > first ? 'L' : 'M', x, scale_y(scale, column.low));
        for (i++; i < count && canvas_x(canvas, shown->offset_ns + points[i].t_ns) < x + 1; i++)
            point_merge(&column, &points[i]);
        if (column.low != column.high || (column.last == GAP && column.low != GAP))
            buffer_printf(out, "V%.1fV%.1f", scale_y(scale, column.low),
                          scale_y(scale, column.high));
        if (column.last == GAP)
            return i;
        buffer_printf(out, "V%.1f", scale_y(scale, column.last));
    }
    buffer_printf(out, "H%.1f", canvas_x(canvas, curve->end_ns));
    return count;
}

/* Likewise. */
static size_t draw_stretch(struct canvas *canvas, const struct shown_run *shown,
                           const struct curve *curve, struct scale scale, size_t first)
{
    struct buffer steps = {0};
    size_t next = put_steps(&steps, canvas, shown, curve, scale, first);
    if (curve->stroke == STROKE_FILLED && !canvas->scene->crowd) {
        int64_t first_ns = BUFFER_ITEMS(&curve->series->points, struct point)[first].t_ns;
        buffer_printf(&canvas->body, "<path class=\"area f%d\"%s d=\"%sV%.1fH%.1fz\"/>\n",
                      curve->colour, canvas->scene->count > 1 ? " fill-opacity=\".5\"" : "",
                      buffer_string(&steps), scale.bottom,
                      canvas_x(canvas, shown->offset_ns + first_ns));
    }
    buffer_printf(&canvas->body, "<path class=\"curve s%d%s%s\" d=\"%s\"/>\n", curve->colour,
                  shown->faint                   ? " thin faint"
                  : curve->stroke == STROKE_THIN ? " thin"
                                                 : "",
                  curve->stroke == STROKE_DASHED ? " dashed" : "", buffer_string(&steps));
    buffer_free(&steps);
    return next;
}

static void draw_curve(struct canvas *canvas, const struct shown_run *shown,
                       const struct curve *curve, struct scale scale)
{
    for (size_t next = 0; next < BUFFER_COUNT(&curve->series->points, struct point);)
        next = draw_stretch(canvas, shown, curve, scale, next);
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

static double flag_x(const struct canvas *canvas, const struct flag *flag)
{
    return canvas_x(canvas, flag->t_ns == ABSENT ? flag->shown->offset_ns : flag->t_ns);
}

static void draw_flag_words(struct canvas *canvas, double top)
{
    buffer_each (const struct flag, flag, &canvas->scene->flags) {
        double width = CHARACTER_WIDTH * (double)flag->words.size;
        double x = flag_x(canvas, flag);
        bool fits = x + width < PLOT_RIGHT || x - width < 0;
        struct label kind = classes('f', flag->colour, fits ? "small flag" : "small flag end");
        canvas_text(canvas, x + (fits ? 4 : -4), top + FLAG_HEIGHT - 5, kind.s,
                    buffer_text(&flag->words));
        top += FLAG_HEIGHT;
    }
}

/* A failure's line goes down through the panel. A peak's ends in a dot, which is hollow if no
 * sample saw it; if its time is not known, the line is level instead. */
static void draw_flag_lines(struct canvas *canvas, struct scale scale, double top)
{
    buffer_each (const struct flag, flag, &canvas->scene->flags) {
        double x = flag_x(canvas, flag);
        double y = scale_y(scale, or_zero(flag->peak_kib));
        buffer_printf(&canvas->body, "<path class=\"curve thin s%d\" d=\"M%.1f %.1fV%.1f\"/>\n",
                      flag->colour, x, top, y);
        if (flag->t_ns == ABSENT)
            buffer_printf(&canvas->body,
                          "<path class=\"curve thin dashed s%d\" d=\"M%.1f %.1fH%.1f\"/>\n",
                          flag->colour, x, y, canvas_x(canvas, flag->shown->end_ns));
        else if (flag->peak_kib != ABSENT)
            buffer_printf(&canvas->body,
                          "<circle class=\"s%d f%d\" cx=\"%.1f\" cy=\"%.1f\" r=\"3\"/>\n",
                          flag->colour, flag->missed ? PAGE : flag->colour, x, y);
        top += FLAG_HEIGHT;
    }
}

static void draw_panel(struct canvas *canvas, enum panel panel)
{
    const struct scene *scene = canvas->scene;
    const struct panel_look *look = &PANEL_LOOKS[panel];
    int64_t peak = scene_panel_peak(scene, panel);
    if (peak == ABSENT)
        return;
    canvas_heading(canvas, look->name, &scene->legends[panel]);
    double flags_top = canvas->y;
    size_t flags = panel == PANEL_MEMORY ? BUFFER_COUNT(&scene->flags, struct flag) : 0;
    canvas->y += FLAG_HEIGHT * (double)flags;
    if (scene->count == 1)
        draw_bands(canvas, look->height);
    struct scale scale = draw_grid(canvas, look, peak);
    for (int layer = 0; layer < SCENE_LAYERS; layer++)
        scene_each (shown, scene)
            buffer_each (const struct curve, curve, &shown->curves)
                if (curve->panel == panel && curve->layer == layer && !curve->hidden)
                    draw_curve(canvas, shown, curve, scale);
    if (flags) {
        draw_flag_lines(canvas, scale, flags_top);
        draw_flag_words(canvas, flags_top);
    }
    canvas->y += look->height;
}

static void draw_track(struct canvas *canvas, const struct shown_run *shown, const char *name,
                       double height, bool blind)
{
    struct buffer label = {0};
    utf8_show_short(&label, text_of(name), ROW_NAME_CHARACTERS);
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

/* `function` is as for bar_is_in_row. */
static void draw_bars(struct canvas *canvas, const struct shown_run *shown, const char *function,
                      double height)
{
    double drawn_to[COLOURS] = {0};
    buffer_each (const struct bar, bar, &shown->chart->bars[SPAN_CALL].items) {
        double x = canvas_x(canvas, shown->offset_ns + bar->start_ns);
        double width = canvas_x(canvas, shown->offset_ns + bar->end_ns) - x;
        enum colour colour = scene_call_colour(canvas->scene, bar);
        if (x + width < drawn_to[colour] || !bar_is_in_row(bar, function))
            continue;
        width = width < 1 ? 1 : width;
        drawn_to[colour] = x + width;
        canvas_rect(canvas, x, canvas->y, width, height,
                    classes('f', colour, bar->unfinished ? "open" : "").s);
        if (bar->unfinished && height >= ROW_HEIGHT)
            draw_bar_name(canvas, x, canvas->y, width, text_of("never returned"));
    }
}

static void draw_calls(struct canvas *canvas, const struct shown_run *shown, const char *name,
                       double height)
{
    draw_track(canvas, shown, name, height, shown->run->coverage != RUN_COVERED_FULL);
    draw_bars(canvas, shown, NULL, height);
    if (height >= 10 && shown->caption[0])
        canvas_text(canvas, canvas_x(canvas, shown->offset_ns) + 4, canvas->y + height / 2 + 4,
                    "small", text_of(shown->caption));
    if (shown->failure.size)
        canvas_rect(canvas, canvas_x(canvas, shown->end_ns), canvas->y, 5, height,
                    classes('f', RED, "").s);
    canvas->y += height + (canvas->scene->crowd ? 1 : 3);
}

static void draw_functions(struct canvas *canvas, const struct shown_run *shown)
{
    map_each (const enum colour, colour, &canvas->scene->timed) {
        const char *function = map_key(colour).data;
        if (!shown_has_row(shown, function))
            continue;
        draw_track(canvas, shown, function, ROW_HEIGHT, false);
        draw_bars(canvas, shown, function, ROW_HEIGHT);
        canvas->y += ROW_HEIGHT + 3;
    }
}

static void draw_lines(struct canvas *canvas, const struct shown_run *shown)
{
    if (!shown->chart->lines.items.size)
        return;
    draw_track(canvas, shown, "output", 10, false);
    for (size_t kind = 0; kind < LINE_KINDS; kind++) {
        double drawn_to = 0;
        buffer_printf(&canvas->body, "<path class=\"s%d\" d=\"M0 0", LINE_COLOURS[kind]);
        buffer_each (const struct kept_line, line, &shown->chart->lines.items) {
            double x = canvas_x(canvas, shown->offset_ns + line->t_ns);
            if (line->kind == kind && x >= drawn_to) {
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
            draw_calls(canvas, shown, shown->label, scene->calls_height - 1);
            continue;
        }
        if (shown->label[0]) {
            canvas_text(canvas, PLOT_LEFT, canvas->y + 11, classes('f', shown->colour, "bold").s,
                        text_of(shown->label));
            canvas->y += ROW_HEIGHT + 1;
        }
        draw_phases(canvas, shown);
        draw_calls(canvas, shown, "calls", ROW_HEIGHT);
        draw_functions(canvas, shown);
        draw_lines(canvas, shown);
    }
}

static void draw_header(struct canvas *canvas)
{
    const struct scene *scene = canvas->scene;
    canvas_text(canvas, SVG_MARGIN, 30, "title", buffer_text(&scene->title));
    canvas->y = 33;
    canvas_paragraph(canvas, scene->any_failed ? "red" : "", buffer_text(&scene->headline));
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

static void svg_event(struct export_file *file, const struct analysis *run,
                      const struct event *event)
{
    charts_event(file, run, event, LINE_BYTES_MAX);
}

static void svg_finish(struct export_file *file, struct runs runs,
                       const struct comparison *comparison)
{
    struct scene scene;
    scene_init(&scene, file, runs, comparison);
    scene_fit_lines(&scene, LINE_BYTES_MAX);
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

const struct export_format SVG_EXPORT = {sizeof(struct charts), svg_event, charts_span, svg_finish,
                                         charts_free};
