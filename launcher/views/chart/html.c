/* --export-html: the words as markup, the chart as JSON, and the script that draws it. */
#include "views/chart/html.h"
#include "base/utf8.h"
#include "views/text/comparison.h"
#include "views/text/repeats.h"

#define FINDING_WIDTH 600
#define PAGE_BYTES_MAX ((size_t)9500 * 1000)
#define SUMMARY_MAX ((size_t)128 * 1024)

#define INCLUDE(file) ".incbin \"launcher/views/chart/page/" file "\"\n"
#define EMBED(name, content)                                                                  \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n" content \
            ".byte 0\n.popsection");                                                          \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(PAGE_STYLE, INCLUDE("page.css"));
EMBED(PAGE_BODY, INCLUDE("body.html"));
EMBED(PAGE_SCRIPT, INCLUDE("model.js") INCLUDE("pen.js") INCLUDE("draw.js") INCLUDE("tip.js")
                       INCLUDE("output.js") INCLUDE("page.js"));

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

static void put_finding(struct buffer *out, const char *whose, size_t others, const char *words)
{
    struct buffer text = {0};
    buffer_puts(&text, whose);
    if (others)
        buffer_printf(&text, " (and likewise %zu more)", others);
    buffer_puts(&text, text.size ? ": " : "");
    utf8_show_short(&text, text_of(words), FINDING_WIDTH);
    put_element(out, "<li>", buffer_text(&text), "</li>\n");
    buffer_free(&text);
}

static bool says_too(const struct analysis *run, const struct finding *wanted)
{
    buffer_each (const struct finding, finding, &run->findings)
        if (!strcmp(finding->text, wanted->text))
            return true;
    return false;
}

/* Of two runs, each has its say. More tend to share their findings, which must not bury the one
 * that a single rank has. */
static void put_findings_list(struct buffer *out, const struct scene *scene)
{
    if (scene->count > 2) {
        struct map groups = runs_group_findings(scene->numbered, scene->count);
        map_each (const struct finding_group, group, &groups)
            put_finding(out, group->first->label, group->others, group->text);
        map_free(&groups);
        return;
    }
    scene_each (shown, scene) {
        const struct shown_run *other = &scene->runs[shown == scene->runs ? scene->count - 1 : 0];
        buffer_each (const struct finding, finding, &shown->run->findings) {
            bool shared = other != shown && says_too(other->run, finding);
            if (!shared || shown == scene->runs)
                put_finding(out, shared ? "both" : shown->label, 0, finding->text);
        }
    }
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
    buffer_printf(out, "<p id=\"headline\"%s>", scene->any_failed ? " class=\"failed\"" : "");
    put_element(out, "", buffer_text(&scene->headline), "</p>\n");
    buffer_puts(out, "<ul id=\"findings\">\n");
    put_findings_list(out, scene);
    buffer_puts(out, "</ul>\n</header>\n");
}

static void put_text_summary(struct buffer *out, struct runs runs)
{
    struct buffer text = {0};
    struct style plain = style_for(-1);
    runs_write(&text, runs, false, &plain);
    put_element(out, "<section>\n<h2>Summary</h2>\n<div id=\"summary\" tabindex=\"0\"><pre>",
                utf8_cut(buffer_text(&text), SUMMARY_MAX),
                text.size > SUMMARY_MAX ? "…\n(cut here)" : "");
    buffer_puts(out, "</pre></div>\n</section>\n");
    buffer_free(&text);
}

/* Of several runs, the summary says most and comes first. Of one, it repeats much of the tables. */
static void put_figures(struct buffer *out, const struct scene *scene, struct runs runs,
                        bool repeats, const struct comparison *comparison)
{
    struct style plain = style_for(-1);
    if (comparison)
        html_put_sheet(out, comparison_sheet(comparison, &plain));
    else if (runs.count > 1 && repeats && runs_are_alike(runs))
        html_put_sheet(out, repeats_sheet(runs, &plain));
    else if (runs.count > 1)
        put_text_summary(out, runs);
    html_put_tables(out, scene);
    if (runs.count == 1)
        put_text_summary(out, runs);
}

static void html_event(struct export_file *file, const struct analysis *run,
                       const struct event *event)
{
    charts_event(file, run, event, PAGE_BYTES_MAX);
}

static void html_finish(struct export_file *file, struct runs runs,
                        const struct comparison *comparison)
{
    struct scene scene;
    scene_init(&scene, file, runs, comparison);
    struct buffer *out = &file->output.buffer;
    buffer_puts(out, HEAD);
    put_element(out, "<title>benchline: ", buffer_text(&scene.title), "</title>\n");
    buffer_puts(out, "<style>\n");
    put_palette(out, ":root", false);
    put_palette(out, ":root.dark", true);
    buffer_printf(out, "%s</style>\n</head>\n<body>\n", PAGE_STYLE);
    put_header(out, &scene);
    buffer_puts(out, PAGE_BODY);
    put_figures(out, &scene, runs, file->plan.repeats, comparison);
    size_t used = out->size + strlen(PAGE_SCRIPT);
    html_put_data(&file->output, &scene, PAGE_BYTES_MAX - min_size(used, PAGE_BYTES_MAX));
    buffer_printf(out, "<script>\n%s</script>\n</body>\n</html>\n", PAGE_SCRIPT);
    scene_free(&scene);
}

const struct export_format HTML_EXPORT = {sizeof(struct charts), html_event, charts_span,
                                          html_finish, charts_free};
