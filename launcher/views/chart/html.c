/* --export-html: the words as markup, the chart as JSON, and the script that draws it. */
#include "base/json_write.h"
#include "base/utf8.h"
#include "views/chart/scene.h"
#include "views/text/calls.h"
#include "views/text/comparison.h"
#include "views/text/repeats.h"

#define FINDING_WIDTH 600
#define SITES_MAX 50
#define STACKS_MAX ((size_t)400) /* of all runs */
#define SITE_WIDTH 80
#define SUMMARY_MAX ((size_t)128 * 1024)

#define INCLUDE(file) ".incbin \"launcher/views/chart/page/" file "\"\n"
#define EMBED(name, content)                                                                  \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n" content \
            ".byte 0\n.popsection");                                                          \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(PAGE_STYLE, INCLUDE("page.css"));
EMBED(PAGE_BODY, INCLUDE("body.html"));
EMBED(PAGE_SCRIPT, INCLUDE("model.js") INCLUDE("draw.js") INCLUDE("output.js") INCLUDE("page.js"));

static const char HEAD[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n";

static void put_element(struct buffer *out, const char *open, struct text text, const char *close)
{
    buffer_puts(out, open);
    put_markup(out, text);
    buffer_puts(out, close);
}

/* Ranks tend to share their findings, which must not bury the one that a single rank has. */
static void put_findings_list(struct buffer *out, const struct scene *scene, size_t first,
                              size_t count)
{
    struct map groups = runs_group_findings(scene->numbered + first, count);
    map_each (const struct finding_group, group, &groups) {
        struct buffer text = {0};
        buffer_puts(&text, scene->count > 1 ? group->first->label : "");
        if (group->others)
            buffer_printf(&text, " (and likewise %zu more)", group->others);
        buffer_puts(&text, text.size ? ": " : "");
        utf8_show_short(&text, text_of(group->text), FINDING_WIDTH);
        put_element(out, "<li>", buffer_text(&text), "</li>\n");
        buffer_free(&text);
    }
    map_free(&groups);
}

static void put_palette(struct buffer *out, const char *selector, bool dark)
{
    buffer_printf(out, "%s { color-scheme: %s;", selector, dark ? "dark" : "light");
    for (int i = 0; i < COLOURS; i++)
        buffer_printf(out, " --%s: %s;", PALETTE[i].name,
                      dark ? PALETTE[i].dark : PALETTE[i].light);
    buffer_puts(out, " }\n");
}

static void put_header(struct buffer *out, const struct scene *scene)
{
    put_element(out, "<header>\n<h1>", buffer_text(&scene->title), "</h1>\n");
    put_element(out, "<p id=\"headline\">", buffer_text(&scene->headline), "</p>\n");
    buffer_puts(out, "<ul id=\"findings\">\n");
    size_t together = scene->count > 2 ? scene->count : 1; /* of two, each has its say */
    for (size_t first = 0; first < scene->count; first += together)
        put_findings_list(out, scene, first, together);
    buffer_puts(out, "</ul>\n</header>\n");
}

static void put_summary(struct buffer *out, struct runs runs, bool repeats,
                        const struct comparison *comparison)
{
    struct buffer text = {0};
    struct style plain = style_for(-1);
    if (comparison)
        comparison_write(&text, comparison, &plain);
    else
        runs_write(&text, runs, repeats, &plain);
    put_element(out, "<section>\n<h2>Summary</h2>\n<pre id=\"summary\" tabindex=\"0\">",
                utf8_cut(buffer_text(&text), SUMMARY_MAX),
                text.size > SUMMARY_MAX ? "…\n(cut here)</pre>\n</section>\n"
                                        : "</pre>\n</section>\n");
    buffer_free(&text);
}

static void put_stacks(struct buffer *out, const struct scene *scene)
{
    struct buffer text = {0};
    scene_each (shown, scene) {
        if (shown->faint || !shown->run->sites.sorted.size)
            continue;
        if (scene->count > 1)
            buffer_printf(&text, "%s\n", shown->label);
        calls_write_stacks(&text, shown->run, SITES_MAX);
    }
    if (text.size)
        put_element(out, "<section>\n<h2>Call stacks</h2>\n<pre id=\"stacks\" tabindex=\"0\">",
                    utf8_cut(buffer_text(&text), SUMMARY_MAX), "</pre>\n</section>\n");
    buffer_free(&text);
}

static void put_time(struct buffer *out, const struct shown_run *shown, int64_t t_ns)
{
    json_int(out, NULL, (shown->offset_ns + t_ns) / MICROSECOND);
}

/* page/model.js describes the layout of all these. */
static void put_series(struct buffer *out, const struct scene *scene, const struct shown_run *shown)
{
    static const char *const STROKE_NAMES[] = {"thin", "filled", "dashed"};
    CHECK_ROWS(STROKE_NAMES, STROKES);
    json_open(out, "series", '[');
    for (size_t kind = 0; kind < SERIES_KINDS; kind++) {
        struct curve curve = scene_curve(scene, shown, kind);
        if (!curve.series)
            continue;
        json_open(out, NULL, '{');
        json_string(out, "name", SERIES_LOOKS[kind].name);
        json_int(out, "panel", SERIES_LOOKS[kind].panel);
        json_string(out, "colour", PALETTE[curve.colour].name);
        json_string(out, "stroke", STROKE_NAMES[curve.stroke]);
        json_int(out, "layer", curve.layer);
        json_open(out, "points", '[');
        buffer_each (const struct point, point, &curve.series->points) {
            json_open(out, NULL, '[');
            put_time(out, shown, point->t_ns);
            json_int(out, NULL, point->last);
            if (point->low != point->high) {
                json_int(out, NULL, point->low);
                json_int(out, NULL, point->high);
            }
            buffer_putc(out, ']');
        }
        buffer_puts(out, "]}");
    }
    buffer_putc(out, ']');
}

static void put_bars(struct buffer *out, const struct shown_run *shown, enum span_kind kind)
{
    static const char *const KEYS[] = {"calls", "phases", "marks"};
    CHECK_ROWS(KEYS, SPAN_KINDS);
    struct buffer name = {0};
    json_open(out, KEYS[kind], '[');
    buffer_each (const struct bar, bar, &shown->chart->bars[kind].items) {
        name.size = 0;
        utf8_show_short(&name, text_of(bar->name), kind == SPAN_CALL ? 30 : 60);
        json_open(out, NULL, '[');
        put_time(out, shown, bar->start_ns);
        json_int(out, NULL, bar->end_ns - bar->start_ns);
        json_text(out, NULL, buffer_text(&name));
        if (kind == SPAN_CALL) {
            json_string(out, NULL, bar->op->name);
            json_string(out, NULL, PALETTE[call_colour(bar)].name);
            json_int(out, NULL, bar->bytes);
            json_string(out, NULL, bytes_word(bar->op));
            json_int(out, NULL, bar->tid);
            json_string(out, NULL,
                        bar->unfinished ? "never returned"
                        : bar->failed   ? "failed"
                                        : "");
            json_int(out, NULL, bar->stack);
        } else {
            json_int(out, NULL, bar->lane);
        }
        buffer_putc(out, ']');
    }
    buffer_putc(out, ']');
    buffer_free(&name);
}

static void put_sites(struct buffer *out, const struct sites *sites, size_t most)
{
    struct buffer name = {0};
    struct buffer shown = {0};
    json_open(out, "sites", '[');
    map_each (const struct site, site, &sites->by_stack) {
        const struct stack_frame *frame = sites_choose(sites, site->stack);
        if (!frame)
            continue;
        if (!most--)
            break;
        name.size = shown.size = 0;
        frame_put(&name, frame, false);
        utf8_show_short(&shown, buffer_text(&name), SITE_WIDTH);
        json_open(out, NULL, '[');
        json_int(out, NULL, site->stack);
        json_text(out, NULL, buffer_text(&shown));
        buffer_putc(out, ']');
    }
    buffer_putc(out, ']');
    buffer_free(&name);
    buffer_free(&shown);
}

static void put_run(struct buffer *out, const struct scene *scene, const struct shown_run *shown)
{
    json_open(out, NULL, '{');
    json_string(out, "label", shown->label);
    json_string(out, "colour", PALETTE[shown->colour].name);
    json_bool(out, "faint", shown->faint);
    json_int(out, "lanes", shown->lanes);
    json_int(out, "start", shown->offset_ns / MICROSECOND);
    json_int(out, "end", shown->end_ns / MICROSECOND);
    json_bool(out, "blind", shown->run->coverage != RUN_COVERED_FULL);
    json_string(out, "caption", shown->caption);
    put_series(out, scene, shown);
    put_sites(out, &shown->run->sites, STACKS_MAX / scene->count);
    for (int kind = 0; kind < SPAN_KINDS; kind++)
        put_bars(out, shown, (enum span_kind)kind);
    json_open(out, "lines", '[');
    buffer_each (const struct kept_line, line, &shown->chart->lines.items) {
        json_open(out, NULL, '[');
        put_time(out, shown, line->t_ns);
        json_int(out, NULL, line->number);
        json_string(out, NULL, line->text);
        json_int(out, NULL, line->is_error);
        buffer_putc(out, ']');
    }
    buffer_puts(out, "]}");
}

static void put_axis(struct buffer *out, const struct tick_unit *unit)
{
    json_open(out, "axis", '[');
    for (; unit->suffix; unit++)
        for (const double *multiple = unit->steps; *multiple > 0; multiple++)
            buffer_printf(out, "%s[%.1f,%.0f,\"%s\"]", out->data[out->size - 1] == '[' ? "" : ",",
                          *multiple * unit->size, unit->size, unit->suffix);
    buffer_putc(out, ']');
}

static void put_legend(struct buffer *out, const struct map *legend)
{
    json_open(out, "legend", '[');
    map_each (const struct legend_entry, entry, legend) {
        json_open(out, NULL, '[');
        json_string(out, NULL, PALETTE[entry->colour].name);
        json_text(out, NULL, map_key(entry));
        json_bool(out, NULL, entry->dashed);
        buffer_putc(out, ']');
    }
    buffer_putc(out, ']');
}

static void put_data(struct buffer *out, const struct scene *scene)
{
    json_open(out, NULL, '{');
    json_int(out, "end", scene->end_ns / MICROSECOND);
    json_int(out, "crowdRow", scene->crowd ? scene->calls_height : 0);
    json_text(out, "caveats", buffer_text(&scene->caveats));
    json_bool(out, "linesThinned", scene->lines_thinned);
    put_axis(out, TIME_AXIS);
    put_legend(out, &scene->calls_legend);
    json_open(out, "panels", '[');
    for (int panel = 0; panel < PANELS; panel++) {
        const struct panel_look *look = &PANEL_LOOKS[panel];
        json_open(out, NULL, '{');
        json_string(out, "name", look->name);
        json_string(out, "valueSuffix", look->value_suffix);
        json_int(out, "leastPeak", look->least_peak);
        json_int(out, "ticks", look->ticks);
        json_int(out, "height", look->height);
        put_axis(out, look->axis);
        put_legend(out, panel == PANEL_MEMORY ? &scene->memory_legend : &(struct map){0});
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
    json_open(out, "runs", '[');
    scene_each (shown, scene)
        put_run(out, scene, shown);
    buffer_puts(out, "]}");
}

/* With no "<" in it, nothing recorded can end the element or open a comment. */
static void put_script_data(struct output *output, struct text json)
{
    buffer_puts(&output->buffer, "<script type=\"application/json\" id=\"data\">");
    for (size_t i = 0; i < json.size; i++) {
        if (json.data[i] == '<')
            buffer_puts(&output->buffer, "\\u003c");
        else
            buffer_putc(&output->buffer, json.data[i]);
        output_spill(output);
    }
    buffer_puts(&output->buffer, "</script>\n");
}

static void html_finish(struct export_file *file, struct runs runs,
                        const struct comparison *comparison)
{
    struct scene scene;
    scene_init(&scene, file, runs, comparison);
    scene_admit_thinning(&scene, true);
    struct buffer *out = &file->output.buffer;
    buffer_puts(out, HEAD);
    put_element(out, "<title>benchline: ", buffer_text(&scene.title), "</title>\n");
    buffer_puts(out, "<style>\n");
    put_palette(out, ":root", false);
    put_palette(out, ":root.dark", true);
    buffer_printf(out, "%s</style>\n</head>\n<body>\n", PAGE_STYLE);
    put_header(out, &scene);
    buffer_puts(out, PAGE_BODY);
    put_summary(out, runs, file->plan.repeats, comparison);
    put_stacks(out, &scene);

    struct buffer json = {0};
    put_data(&json, &scene);
    put_script_data(&file->output, buffer_text(&json));
    buffer_free(&json);
    buffer_printf(out, "<script>\n%s</script>\n</body>\n</html>\n", PAGE_SCRIPT);
    scene_free(&scene);
}

const struct export_format HTML_EXPORT = {sizeof(struct charts), charts_event, charts_span,
                                          html_finish, charts_free};
