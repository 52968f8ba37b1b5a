/* --export-svg: the page's chart as a still picture, with no more detail than its pixels hold.
 * It has its own background, so that it is legible anywhere, and follows the viewer's dark mode. */
#include <stdio.h>

#include "base/units.h"
#include "base/utf8.h"
#include "views/chart/scene.h"

#define SVG_WIDTH 920
#define SVG_MARGIN 20
#define PLOT_LEFT 112
#define PLOT_RIGHT (SVG_WIDTH - SVG_MARGIN)
#define CHARACTER_WIDTH 6.4 /* of the small type: a generous average */
#define LINE_CHARACTERS 128
#define LINE_HEIGHT 18
#define HEADING_CHARACTER_WIDTH 8.2
#define LEGEND_KEY_WIDTH 34 /* the sample of the line, and the gaps */
#define TIME_TICKS 10
#define ROW_HEIGHT 16
#define HEADROOM 1.04
#define FINDING_WIDTH 360
#define FINDINGS_SHOWN 3
#define LINE_BYTES_MAX ((size_t)2400 * 1000)
#define ROW_NAME_CHARACTERS 15
#define CALLOUT_HEIGHT 15

/* Parts are drawn from the top down. Each advances `y`. */
struct canvas {
    struct buffer body;
    const struct scene *scene;
    double y;
};

struct scale {
    double bottom;
    double per_unit;
};

/* Besides these classes, fN and sN fill and stroke with colour N. */
static const char STYLE[] =
    "text{font:12px system-ui,-apple-system,'Segoe UI',Helvetica,Arial,sans-serif}"
    ".title{font-size:16px;font-weight:600}.bold{font-weight:600}.small{font-size:11px}"
    ".end{text-anchor:end}.middle{text-anchor:middle}"
    ".track{opacity:.12}.callout{paint-order:stroke;stroke-width:6;stroke-linejoin:round}"
    ".curve{fill:none;stroke-width:1.5;stroke-linejoin:round}.thin{stroke-width:1}"
    ".faint{opacity:.35}.dashed{stroke-dasharray:5 3}.area{opacity:.12}.band{opacity:.06}"
    ".phase{opacity:.25}.open{opacity:.55}.unseen{fill:url(#hatch)}";

static double canvas_x(const struct canvas *canvas, int64_t t_ns)
{
    int64_t end_ns = canvas->scene->end_ns;
    return PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * ratio(min64(t_ns, end_ns), end_ns);
}

static void canvas_text(struct canvas *canvas, double x, double y, const char *classes,
                        struct text text)
{
    buffer_printf(&canvas->body, "<text x=\"%.1f\" y=\"%.1f\" class=\"%s\">", x, y, classes);
    put_markup(&canvas->body, text);
    buffer_puts(&canvas->body, "</text>\n");
}

static void canvas_rect(struct canvas *canvas, double x, double y, double width, double height,
                        const char *classes)
{
    buffer_printf(&canvas->body,
                  "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" class=\"%s\"/>\n", x,
                  y, width, height, classes);
}

/* Wrapped to the picture's width. A newline starts a new line. */
static void canvas_paragraph(struct canvas *canvas, const char *classes, struct text text)
{
    while (text.size) {
        struct text line = utf8_cut(text, LINE_CHARACTERS);
        const char *gap = memchr(line.data, '\n', line.size);
        if (!gap && line.size < text.size)
            gap = memrchr(line.data, ' ', line.size);
        if (gap)
            line.size = (size_t)(gap - line.data);
        canvas->y += LINE_HEIGHT;
        canvas_text(canvas, SVG_MARGIN, canvas->y, classes, line);
        size_t used = line.size + (gap != NULL);
        text = (struct text){text.data + used, text.size - used};
    }
}

static void canvas_heading(struct canvas *canvas, const char *name, const struct map *legend)
{
    canvas->y += 24;
    canvas_text(canvas, SVG_MARGIN, canvas->y, "bold", text_of(name));
    double x = SVG_MARGIN + HEADING_CHARACTER_WIDTH * (double)(strlen(name) + 2);
    x = x < PLOT_LEFT ? PLOT_LEFT : x;
    map_each (const struct legend_entry, entry, legend) {
        double width = LEGEND_KEY_WIDTH + CHARACTER_WIDTH * (double)map_key(entry).size;
        if (x + width > SVG_WIDTH) {
            x = PLOT_LEFT;
            canvas->y += LINE_HEIGHT;
        }
        buffer_printf(&canvas->body,
                      "<path d=\"M%.1f %.1fh14\" stroke-width=\"3\" class=\"s%d%s\"/>\n", x,
                      canvas->y - 4, entry->colour, entry->dashed ? " dashed" : "");
        canvas_text(canvas, x + 19, canvas->y, "small dim", map_key(entry));
        x += width;
    }
    canvas->y += 10;
}

static void canvas_time_axis(struct canvas *canvas)
{
    int64_t end_ns = canvas->scene->end_ns;
    const struct tick_unit *unit;
    int64_t step =
        round64(tick_step(TIME_AXIS, ratio(end_ns, MICROSECOND) / TIME_TICKS, &unit) * MICROSECOND);
    canvas->y += 4;
    for (int64_t t_ns = 0; t_ns <= end_ns; t_ns += step) {
        char label[40];
        snprintf(label, sizeof label, "%g%s", ratio(t_ns, MICROSECOND) / unit->size, unit->suffix);
        double x = canvas_x(canvas, t_ns);
        canvas_rect(canvas, x - 0.5, canvas->y, 1, 4, "dim");
        canvas_text(canvas, x, canvas->y + 16,
                    x > PLOT_RIGHT - 8 ? "small dim end" : "small dim middle", text_of(label));
    }
    canvas->y += 20;
}

static void put_colours(struct buffer *out, bool dark)
{
    const char *values[COLOURS];
    for (int i = 0; i < COLOURS; i++) {
        values[i] = dark ? PALETTE[i].dark : PALETTE[i].light;
        buffer_printf(out, ".f%d,.%s{fill:%s}.s%d{stroke:%s}", i, PALETTE[i].name, values[i], i,
                      values[i]);
    }
    buffer_printf(out, "text{fill:%s}.track{fill:%s}.card{fill:%s;stroke:%s}", values[TEXT],
                  values[GREY], values[PAGE], values[GRID]);
    buffer_printf(out, ".callout{stroke:%s}", values[PAGE]);
}

/* Writes the whole document, and frees the body. */
static void canvas_finish(struct canvas *canvas, struct buffer *out)
{
    int height = (int)canvas->y + 16;
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                  "viewBox=\"0 0 %d %d\" role=\"img\">\n<title>",
                  SVG_WIDTH, height, SVG_WIDTH, height);
    put_markup(out, buffer_text(&canvas->scene->title));
    buffer_printf(out, "</title>\n<style>\n%s\n", STYLE);
    put_colours(out, false);
    buffer_puts(out, "\n@media (prefers-color-scheme:dark){");
    put_colours(out, true);
    buffer_printf(out,
                  "}\n</style>\n<pattern id=\"hatch\" width=\"6\" height=\"6\" "
                  "patternUnits=\"userSpaceOnUse\" patternTransform=\"rotate(45)\">"
                  "<rect width=\"2\" height=\"6\" class=\"f%d faint\"/></pattern>\n"
                  "<rect x=\".5\" y=\".5\" width=\"%d\" height=\"%d\" rx=\"6\" class=\"card\"/>\n",
                  GREY, SVG_WIDTH - 1, height - 1);
    buffer_put(out, buffer_text(&canvas->body));
    buffer_puts(out, "</svg>\n");
    buffer_free(&canvas->body);
}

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

/* Draws the curve from one point up to the next gap. Returns the index after the gap. */
static size_t draw_segment(struct canvas *canvas, const struct shown_run *shown,
                           const struct curve *curve, struct scale scale, size_t first)
{
    struct buffer steps = {0};
    size_t next = put_steps(&steps, canvas, shown, curve, scale, first);
    if (curve->stroke == STROKE_FILLED && !canvas->scene->compact) {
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
        next = draw_segment(canvas, shown, curve, scale, next);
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

static double callout_x(const struct canvas *canvas, const struct callout *callout)
{
    return canvas_x(canvas, callout->t_ns == ABSENT ? callout->shown->offset_ns : callout->t_ns);
}

static void draw_callout_labels(struct canvas *canvas, double top)
{
    buffer_each (const struct callout, callout, &canvas->scene->callouts) {
        double width = CHARACTER_WIDTH * (double)callout->label.size;
        double x = callout_x(canvas, callout);
        bool fits = x + width < PLOT_RIGHT || x - width < 0;
        struct label kind =
            classes('f', callout->colour, fits ? "small callout" : "small callout end");
        canvas_text(canvas, x + (fits ? 4 : -4), top + CALLOUT_HEIGHT - 5, kind.s,
                    buffer_text(&callout->label));
        top += CALLOUT_HEIGHT;
    }
}

/* A failure's line goes down through the panel. A peak's ends in a dot, which is hollow if no
 * sample saw it; if its time is not known, the line is level instead. */
static void draw_callout_lines(struct canvas *canvas, struct scale scale, double top)
{
    buffer_each (const struct callout, callout, &canvas->scene->callouts) {
        double x = callout_x(canvas, callout);
        double y = scale_y(scale, or_zero(callout->peak_kib));
        buffer_printf(&canvas->body, "<path class=\"curve thin s%d\" d=\"M%.1f %.1fV%.1f\"/>\n",
                      callout->colour, x, top, y);
        if (callout->t_ns == ABSENT)
            buffer_printf(&canvas->body,
                          "<path class=\"curve thin dashed s%d\" d=\"M%.1f %.1fH%.1f\"/>\n",
                          callout->colour, x, y, canvas_x(canvas, callout->shown->end_ns));
        else if (callout->peak_kib != ABSENT)
            buffer_printf(&canvas->body,
                          "<circle class=\"s%d f%d\" cx=\"%.1f\" cy=\"%.1f\" r=\"3\"/>\n",
                          callout->colour, callout->missed ? PAGE : callout->colour, x, y);
        top += CALLOUT_HEIGHT;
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
    double callouts_top = canvas->y;
    size_t callouts = panel == PANEL_MEMORY ? BUFFER_COUNT(&scene->callouts, struct callout) : 0;
    canvas->y += CALLOUT_HEIGHT * (double)callouts;
    if (scene->count == 1)
        draw_bands(canvas, look->height);
    struct scale scale = draw_grid(canvas, look, peak);
    for (int layer = 0; layer < SCENE_LAYERS; layer++)
        scene_each (shown, scene)
            buffer_each (const struct curve, curve, &shown->curves)
                if (curve->panel == panel && curve->layer == layer && !curve->hidden)
                    draw_curve(canvas, shown, curve, scale);
    if (callouts) {
        draw_callout_lines(canvas, scale, callouts_top);
        draw_callout_labels(canvas, callouts_top);
    }
    canvas->y += look->height;
}

static void draw_track(struct canvas *canvas, const struct shown_run *shown, const char *name,
                       double height, bool unseen)
{
    struct buffer label = {0};
    utf8_show_short(&label, text_of(name), ROW_NAME_CHARACTERS);
    if (height >= 10)
        canvas_text(canvas, PLOT_LEFT - 8, canvas->y + height / 2 + 4, "small dim end",
                    buffer_text(&label));
    buffer_free(&label);
    double x = canvas_x(canvas, shown->offset_ns);
    canvas_rect(canvas, x, canvas->y, canvas_x(canvas, shown->end_ns) - x, height,
                unseen ? "unseen" : "track");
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
    canvas->y += height + (canvas->scene->compact ? 1 : 3);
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

static void draw_ticks(struct canvas *canvas, const struct shown_run *shown, size_t kind, double y,
                       int height)
{
    double drawn_to = 0;
    buffer_printf(&canvas->body, "<path class=\"s%d\" d=\"M0 0", LINE_COLOURS[kind]);
    buffer_each (const struct kept_line, line, &shown->chart->lines.items) {
        double x = canvas_x(canvas, shown->offset_ns + line->t_ns);
        if (line->kind == kind && x >= drawn_to) {
            buffer_printf(&canvas->body, "M%.1f %.1fv%d", x, y, height);
            drawn_to = x + 1;
        }
    }
    buffer_puts(&canvas->body, "\"/>\n");
}

static void draw_lines(struct canvas *canvas, const struct shown_run *shown)
{
    if (!shown->chart->lines.items.size)
        return;
    draw_track(canvas, shown, "output", 10, false);
    for (size_t kind = 0; kind < LINE_KINDS; kind++)
        draw_ticks(canvas, shown, kind, canvas->y, 10);
    canvas->y += 16;
}

static void draw_rows(struct canvas *canvas)
{
    const struct scene *scene = canvas->scene;
    canvas_heading(canvas, "Activity", &scene->calls_legend);
    scene_each (shown, scene) {
        if (scene->compact) {
            draw_calls(canvas, shown, shown->label, scene->calls_height - 1);
            if (shown->chart->lines.errors_seen)
                draw_ticks(canvas, shown, LINE_ERROR, canvas->y - scene->calls_height,
                           scene->calls_height - 1);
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
    canvas_paragraph(canvas, "dim", buffer_text(&scene->explanation));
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
    scene_note_thinning(&scene, false);
    canvas_paragraph(&canvas, "small dim", buffer_text(&scene.caveats));
    canvas_finish(&canvas, &file->output.buffer);
    scene_free(&scene);
}

const struct export_format SVG_EXPORT = {sizeof(struct charts), svg_event, charts_span, svg_finish,
                                         charts_free};
