/* The picture brings its own background, so it reads the same whatever it is placed on. It follows
 * the viewer's dark mode where that is passed on. */
#include "views/chart/svg_canvas.h"

#include <stdio.h>

#include "base/utf8.h"

#define LINE_CHARACTERS 128
#define LINE_HEIGHT 18

static const char *const LIGHT[COLOURS] = {"#2f6fde", "#d9690a", "#23914b", "#9256d9",
                                           "#0e98a8", "#d5303e", "#7a8491"};
static const char *const DARK[COLOURS] = {"#6aa5ff", "#f5a04a", "#52c47b", "#bb8ff5",
                                          "#45c6d4", "#ff7580", "#98a2af"};

static const char STYLE[] =
    "text{font:12px system-ui,-apple-system,'Segoe UI',Helvetica,Arial,sans-serif;fill:#1c2128}"
    ".title{font-size:16px;font-weight:600}.bold{font-weight:600}.small{font-size:11px}"
    ".end{text-anchor:end}.middle{text-anchor:middle}.dim{fill:#59636e}"
    ".card{fill:#fff;stroke:#d1d9e0}.grid{fill:#e4e8ed}.track{fill:#8892a0;opacity:.12}"
    ".curve{fill:none;stroke-width:1.5;stroke-linejoin:round}.thin{stroke-width:1}"
    ".faint{opacity:.35}.dashed{stroke-dasharray:5 3}.area{opacity:.12}.band{opacity:.06}"
    ".phase{opacity:.25}.open{opacity:.55}.blind{fill:url(#hatch)}";
static const char DARK_STYLE[] =
    "text{fill:#e6edf3}.dim{fill:#9aa4b0}.card{fill:#0d1117;stroke:#3d444d}.grid{fill:#262c36}";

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

void canvas_legend(struct canvas *canvas, enum colour colour, bool dashed, const char *name)
{
    buffer_printf(&canvas->body, "<path d=\"M%.1f %.1fh14\" stroke-width=\"3\" class=\"s%d%s\"/>\n",
                  canvas->legend_x, canvas->y - 4, colour, dashed ? " dashed" : "");
    canvas_text(canvas, canvas->legend_x + 19, canvas->y, "small dim", text_of(name));
    canvas->legend_x += 34 + CHARACTER_WIDTH * (double)strlen(name);
}

int64_t round_step(int64_t least)
{
    int64_t power = 1;
    while (power * 5 < least)
        power *= 10;
    return power >= least ? power : power * 2 >= least ? power * 2 : power * 5;
}

void canvas_time_axis(struct canvas *canvas)
{
    static const struct {
        int64_t from_ns;
        int64_t ns;
        const char *name;
    } UNITS[] = {{5 * 3600 * SECOND, 3600 * SECOND, "h"},
                 {600 * SECOND, 60 * SECOND, "min"},
                 {2 * SECOND, SECOND, "s"},
                 {0, MILLISECOND, "ms"}};
    int64_t end_ns = canvas->scene->end_ns;
    size_t unit = 0;
    while (end_ns < UNITS[unit].from_ns)
        unit++;
    int64_t tenth = UNITS[unit].ns / 10;
    int64_t step = round_step(end_ns / 10 / tenth + 1) * tenth;
    canvas->y += 4;
    for (int64_t t_ns = 0; t_ns <= end_ns; t_ns += step) {
        char label[40];
        snprintf(label, sizeof label, "%g %s", ratio(t_ns, UNITS[unit].ns), UNITS[unit].name);
        double x = canvas_x(canvas, t_ns);
        canvas_rect(canvas, x - 0.5, canvas->y, 1, 4, "dim");
        canvas_text(canvas, x, canvas->y + 16,
                    x > PLOT_RIGHT - 8 ? "small dim end" : "small dim middle", text_of(label));
    }
    canvas->y += 20;
}

static void put_colours(struct buffer *out, const char *const colours[COLOURS])
{
    for (int i = 0; i < COLOURS; i++)
        buffer_printf(out, ".f%d{fill:%s}.s%d{stroke:%s}", i, colours[i], i, colours[i]);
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
    put_colours(out, LIGHT);
    buffer_printf(out, "\n@media (prefers-color-scheme:dark){%s", DARK_STYLE);
    put_colours(out, DARK);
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
