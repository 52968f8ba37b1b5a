/* --export-html: the words as markup, the chart as JSON, and the script that draws it. */
#include "base/json_write.h"
#include "base/utf8.h"
#include "views/chart/scene.h"
#include "views/text/comparison.h"
#include "views/text/summary.h"

#define FINDING_WIDTH 600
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

/* Findings with one code, told by the first of them. */
struct finding_group {
    const struct shown_run *shown;
    const char *text;
    size_t others;
};

/* Ranks tend to share their findings, which must not bury the one that a single rank has. */
static void put_findings_list(struct buffer *out, const struct scene *scene)
{
    struct map groups = {0};
    struct buffer text = {0};
    for (const struct shown_run *shown = scene->runs; shown < scene->runs + scene->count; shown++) {
        for (size_t i = 0; i < analysis_finding_count(shown->run); i++) {
            const struct finding *finding = analysis_finding(shown->run, i);
            text.size = 0;
            buffer_printf(&text, "%s %s", finding->code, scene->count > 2 ? "" : shown->label);
            for (size_t j = 0; j < i; j++) /* a run may have several with one code */
                buffer_puts(&text, strcmp(analysis_finding(shown->run, j)->code, finding->code) == 0
                                       ? "+"
                                       : "");
            struct finding_group *group =
                map_obtain(&groups, buffer_text(&text), sizeof *group, SIZE_MAX);
            if (group->shown)
                group->others++;
            else
                *group = (struct finding_group){shown, finding->text, 0};
        }
    }
    map_each (const struct finding_group, group, &groups) {
        text.size = 0;
        buffer_puts(&text, group->shown->label);
        if (group->others)
            buffer_printf(&text, " (and likewise %zu more)", group->others);
        buffer_puts(&text, text.size ? ": " : "");
        utf8_show_short(&text, text_of(group->text), FINDING_WIDTH);
        put_element(out, "<li>", buffer_text(&text), "</li>\n");
    }
    buffer_free(&text);
    map_free(&groups);
}

static void put_header(struct buffer *out, const struct scene *scene)
{
    put_element(out, "<header>\n<h1>", buffer_text(&scene->title), "</h1>\n");
    put_element(out, "<p id=\"headline\">", buffer_text(&scene->headline), "</p>\n");
    buffer_puts(out, "<ul id=\"findings\">\n");
    put_findings_list(out, scene);
    buffer_puts(out, "</ul>\n</header>\n");
}

static void put_summary(struct buffer *out, struct runs runs, const struct comparison *comparison)
{
    struct buffer text = {0};
    struct style plain = style_for(-1);
    if (comparison)
        comparison_write(&text, comparison, &plain);
    else if (runs.count > 1)
        ranks_write(&text, runs, &plain);
    else if (runs.count)
        summary_write(&text, runs.items[0], &plain);
    put_element(out, "<section>\n<h2>Summary</h2>\n<pre id=\"summary\" tabindex=\"0\">",
                utf8_cut(buffer_text(&text), SUMMARY_MAX),
                text.size > SUMMARY_MAX ? "…\n(cut here)</pre>\n</section>\n"
                                        : "</pre>\n</section>\n");
    buffer_free(&text);
}

static void put_time(struct buffer *out, const struct shown_run *shown, int64_t t_ns)
{
    json_int(out, NULL, (shown->offset_ns + t_ns) / MICROSECOND);
}

/* page/model.js describes the layout of all these. */
static void put_series(struct buffer *out, const struct scene *scene, size_t run)
{
    json_open(out, "series", '[');
    for (size_t kind = 0; kind < SERIES_KINDS; kind++) {
        const struct series *series = scene_series(scene, run, kind);
        if (!series)
            continue;
        json_open(out, NULL, '{');
        json_string(out, "name", SERIES_LOOKS[kind].name);
        json_int(out, "panel", SERIES_LOOKS[kind].panel);
        json_int(out, "colour",
                 scene->count > 1 ? scene->runs[run].colour : SERIES_LOOKS[kind].colour);
        json_open(out, "points", '[');
        for (EACH(const struct point, point, &series->points)) {
            json_open(out, NULL, '[');
            put_time(out, &scene->runs[run], point->t_ns);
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
    static const char *const KEYS[SPAN_KINDS] = {"calls", "phases", "marks"};
    struct buffer name = {0};
    json_open(out, KEYS[kind], '[');
    for (EACH(const struct bar, bar, &shown->chart->bars[kind].items)) {
        name.size = 0;
        utf8_show_short(&name, bar_name(bar), kind == SPAN_CALL ? 30 : 60);
        json_open(out, NULL, '[');
        put_time(out, shown, bar->start_ns);
        json_int(out, NULL, bar->end_ns - bar->start_ns);
        json_text(out, NULL, buffer_text(&name));
        json_int(out, NULL, bar->row);
        if (kind == SPAN_CALL) {
            json_int(out, NULL, bar->bytes);
            json_int(out, NULL, bar->tid);
            json_int(out, NULL, bar->unfinished ? 2 : bar->failed);
        }
        buffer_putc(out, ']');
    }
    buffer_putc(out, ']');
    buffer_free(&name);
}

static void put_run(struct buffer *out, const struct scene *scene, size_t run)
{
    const struct shown_run *shown = &scene->runs[run];
    json_open(out, NULL, '{');
    json_string(out, "label", shown->label);
    json_int(out, "colour", shown->colour);
    json_int(out, "start", shown->offset_ns / MICROSECOND);
    json_int(out, "end", shown->end_ns / MICROSECOND);
    json_bool(out, "blind", shown->run->coverage != RUN_COVERED_FULL);
    json_string(out, "caption", calls_caption(shown));
    put_series(out, scene, run);
    for (int kind = 0; kind < SPAN_KINDS; kind++)
        put_bars(out, shown, (enum span_kind)kind);
    json_open(out, "lines", '[');
    for (EACH(const struct kept_line, line, &shown->chart->lines.items)) {
        json_open(out, NULL, '[');
        put_time(out, shown, line->t_ns);
        json_int(out, NULL, line->number);
        json_string(out, NULL, line->text);
        json_int(out, NULL, line->is_error);
        buffer_putc(out, ']');
    }
    buffer_puts(out, "]}");
}

static void put_data(struct buffer *out, struct scene *scene)
{
    json_open(out, NULL, '{');
    json_int(out, "end", scene->end_ns / MICROSECOND);
    json_bool(out, "detailed", scene->count <= SCENE_DETAILED_MAX);
    scene_put_thinning(&scene->caveats, scene, true);
    json_text(out, "caveats", buffer_text(&scene->caveats));
    json_open(out, "panels", '[');
    for (size_t panel = 0; panel < PANELS; panel++)
        json_string(out, NULL, PANEL_NAMES[panel]);
    buffer_putc(out, ']');
    json_open(out, "ops", '[');
    for (size_t op = 0; op < OP_COUNT; op++) {
        json_open(out, NULL, '{');
        json_string(out, "name", OP_NAMES[op]);
        json_int(out, "colour", OP_COLOURS[op]);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
    json_open(out, "runs", '[');
    for (size_t run = 0; run < scene->count; run++)
        put_run(out, scene, run);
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

void html_write(struct output *output, struct charts *charts, struct runs runs,
                const struct comparison *comparison)
{
    struct scene scene;
    scene_init(&scene, charts, runs, comparison);
    struct buffer *out = &output->buffer;
    buffer_puts(out, HEAD);
    put_element(out, "<title>benchline: ", buffer_text(&scene.title), "</title>\n");
    buffer_printf(out, "<style>\n%s</style>\n</head>\n<body>\n", PAGE_STYLE);
    put_header(out, &scene);
    buffer_puts(out, PAGE_BODY);
    put_summary(out, runs, comparison);

    struct buffer json = {0};
    put_data(&json, &scene);
    put_script_data(output, buffer_text(&json));
    buffer_free(&json);
    buffer_printf(out, "<script>\n%s</script>\n</body>\n</html>\n", PAGE_SCRIPT);
    scene_free(&scene);
}
