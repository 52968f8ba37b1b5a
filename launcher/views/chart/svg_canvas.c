/* The picture brings its own background, so it reads the same whatever it is placed on. It follows
 * the viewer's dark mode where that is passed on. */
#include "views/chart/svg_canvas.h"

#include <stdio.h>

#include "base/utf8.h"

#define LINE_CHARACTERS 128
#define LINE_HEIGHT 18
#define HEADING_CHARACTER_WIDTH 8.2
#define LEGEND_KEY_WIDTH 34 /* the sample of the line, and the gaps */
#define TIME_TICKS 10

static const char STYLE[] =
    "text{font:12px system-ui,-apple-system,'Segoe UI',Helvetica,Arial,sans-serif}"
    ".title{font-size:16px;font-weight:600}.bold{font-weight:600}.small{font-size:11px}"
    ".end{text-anchor:end}.middle{text-anchor:middle}"
    ".track{opacity:.12}.flag{paint-order:stroke;stroke-width:6;stroke-linejoin:round}"
    ".curve{fill:none;stroke-width:1.5;stroke-linejoin:round}.thin{stroke-width:1}"
    ".faint{opacity:.35}.dashed{stroke-dasharray:5 3}.area{opacity:.12}.band{opacity:.06}"
    ".phase{opacity:.25}.open{opacity:.55}.blind{fill:url(#hatch)}";

double canvas_x(const struct canvas *canvas, int64_t t_ns)
{
    int64_t end_ns = canvas->scene->end_ns;
    return PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * ratio(min64(t_ns, end_ns), end_ns);
}

void canvas_text(struct canvas *canvas, double x, double y, const char *classes, struct text text)
{
    buffer_printf(&canvas->body, "<text x=\"%.1f\" y=\"%.1f\" class=\"%s\">", x, y, classes);
    put_markup(&canvas->body, text);
    buffer_puts(&canvas->body, "</text>\n");
}

void canvas_rect(struct canvas *canvas, double x, double y, double width, double height,
                 const char *classes)
{
    buffer_printf(&canvas->body,
                  "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" class=\"%s\"/>\n", x,
                  y, width, height, classes);
}

void canvas_paragraph(struct canvas *canvas, const char *classes, struct text text)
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

void canvas_heading(struct canvas *canvas, const char *name, const struct map *legend)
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

void canvas_time_axis(struct canvas *canvas)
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
    buffer_printf(out, ".flag{stroke:%s}", values[PAGE]);
}

void canvas_finish(struct canvas *canvas, struct buffer *out)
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
