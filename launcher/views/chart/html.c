/* --export-html: the text and tables as markup, the chart as JSON, and the script that draws it. */
#include "analysis/findings/findings.h"
#include "base/utf8.h"
#include "views/chart/scene.h"
#include "views/runs/repeats.h"
#include "views/text/summary.h"

#define FINDING_WIDTH 600
#define COMMAND_TAG "<code class=\"command\">"
#define CELL_WIDTH 160
#define PAGE_BYTES_MAX ((size_t)9500 * 1000)
#define REMARKS_MAX ((size_t)128 * 1024)

#define INCLUDE(file) ".incbin \"launcher/views/chart/page/" file "\"\n"
#define EMBED(name, content)                                                                  \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n" content \
            ".byte 0\n.popsection");                                                          \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(PAGE_STYLE, INCLUDE("page.css"));
EMBED(PAGE_BODY, INCLUDE("body.html"));
EMBED(PAGE_SCRIPT, INCLUDE("model.js") INCLUDE("canvas.js") INCLUDE("draw.js") INCLUDE("tip.js")
                       INCLUDE("output.js") INCLUDE("flame.js") INCLUDE("page.js"));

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
    struct text command = finding_command(words);
    utf8_show_short(&text, (struct text){words, strlen(words) - command.size}, FINDING_WIDTH);
    put_element(out, "<li>", buffer_text(&text), "");
    text.size = 0;
    utf8_show_short(&text, command, FINDING_WIDTH);
    if (text.size)
        put_element(out, COMMAND_TAG, buffer_text(&text), "</code>");
    buffer_puts(out, "</li>\n");
    buffer_free(&text);
}

static bool has_same_finding(const struct analysis *run, const struct finding *wanted)
{
    buffer_each (const struct finding, finding, &run->findings)
        if (!strcmp(finding->text, wanted->text))
            return true;
    return false;
}

/* With one or two runs, every finding is listed. With more, they are grouped, so that a finding
 * which all ranks share does not bury one that a single rank has. */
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
            bool shared = other != shown && has_same_finding(other->run, finding);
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
    if (scene->explanation.size)
        put_element(out, "<pre id=\"explanation\">", buffer_text(&scene->explanation), "</pre>\n");
    buffer_puts(out, "<ul id=\"findings\">\n");
    put_findings_list(out, scene);
    buffer_puts(out, "</ul>\n</header>\n");
}

static const char *column_class(const struct table *table, size_t column)
{
    return column_is_suffix(table, column)        ? "suffix"
           : table_column(table, column)->is_text ? "name"
                                                  : "";
}

static void put_cell(struct buffer *out, const struct table *table, const struct table_row *row,
                     size_t column)
{
    struct cell cell = row_cell(row, column);
    if (row->is_note)
        buffer_printf(out, "<td colspan=\"%zu\" class=\"note ", table_columns(table));
    else if (cell.share >= 0)
        buffer_printf(out, "<td style=\"--share: %.1f%%\" class=\"share ", 100 * cell.share);
    else
        buffer_printf(out, "<td class=\"%s ", column_class(table, column));
    buffer_puts(out, !column && row->is_nested ? "nested\">" : "\">");

    struct buffer text = {0};
    size_t skipped = column_is_suffix(table, column) ? strspn(cell.text, ", ") : 0;
    utf8_show_short(&text, text_of(cell.text + skipped), row->is_note ? FINDING_WIDTH : CELL_WIDTH);
    if (!column && row->stack.size) {
        put_element(out, "<details><summary>", buffer_text(&text), "</summary>");
        put_element(out, "<pre>", buffer_text(&row->stack), "</pre></details>");
    } else {
        put_markup(out, buffer_text(&text));
    }
    buffer_free(&text);
}

static void put_table(struct buffer *out, const struct table *table)
{
    buffer_printf(out, "<section id=\"%s\">\n<h2>%s</h2>\n<div class=\"table\" tabindex=\"0\">",
                  map_key(table).data, table->title);
    buffer_printf(out, "<table>\n<tr>%s", table->run ? "<th class=\"name\">run" : "");
    for (size_t column = 0; column < table_columns(table); column++) {
        if (!column_is_shown(table, column))
            continue;
        buffer_printf(out, "<th class=\"%s\">", column_class(table, column));
        put_markup(out, text_of(table_column(table, column)->heading));
    }
    buffer_each (const struct table_row, row, &table->rows) {
        buffer_puts(out, "<tr>");
        if (row->run)
            put_element(out, "<td class=\"run\">", text_of(row->run), "");
        for (size_t column = 0; column < (row->is_note ? 1 : table_columns(table)); column++)
            if (column_is_shown(table, column))
                put_cell(out, table, row, column);
    }
    put_element(out, "</table></div>\n<p class=\"dim\">", buffer_text(&table->caption), " ");
    table_put_left_out(out, table);
    buffer_puts(out, "</p>\n</section>\n");
}

/* The figures that are in no table, such as those of the heap. */
static void put_block(struct buffer *out, const struct document *document, const char *whose)
{
    if (!document->sentences_from)
        return;
    buffer_printf(out, "<section>\n<h2>Summary%s", whose[0] ? " of " : "");
    put_element(out, "", text_of(whose), "</h2>\n");
    put_element(out, "<pre class=\"summary\">",
                (struct text){document->text.data, document->sentences_from},
                "</pre>\n</section>\n");
}

static void put_remarks(struct buffer *out, struct text lines)
{
    for (size_t at = 0; at < lines.size;) {
        struct text line = {lines.data + at,
                            min_size(strcspn(lines.data + at, "\n"), lines.size - at)};
        struct text command = command_in_line(line);
        if (command.size)
            put_element(out, COMMAND_TAG, command, "</code>");
        else
            put_element(out, "", line, "\n");
        at += line.size + 1;
    }
}

/* Its tables and sentences. Frees the document. */
static void put_document(struct buffer *out, struct document *document)
{
    const char *text = buffer_string(&document->text);
    buffer_puts(out, "<div class=\"tables\">\n");
    map_each (const struct table, table, &document->tables)
        if (table->rows.size)
            put_table(out, table);
    struct text sentences = text_of(text + document->sentences_from);
    buffer_puts(out, "</div>\n<p class=\"remarks\">");
    put_remarks(out, utf8_cut(sentences, REMARKS_MAX));
    buffer_puts(out, sentences.size > REMARKS_MAX ? "…\n(cut here)</p>\n" : "</p>\n");
    document_free(document);
}

/* Under the summary of several runs come the figures and tables of each, with the run named in
 * every row. */
static void put_figures(struct buffer *out, const struct scene *scene, struct runs runs,
                        bool repeats, const struct comparison *comparison)
{
    struct document summary = {.style = style_for(-1)};
    summary.style.is_full = true;
    struct document details = summary;
    runs_build(&summary, runs, repeats, comparison);
    if (!comparison) /* whose block is in the header */
        put_block(out, &summary, "");
    put_document(out, &summary);
    if (scene->count == 1)
        return;
    bool left_out = false;
    scene_each (shown, scene) {
        left_out |= shown->faint;
        if (shown->faint)
            continue;
        struct document own = {.style = style_for(-1)};
        summary_build(&own, shown->run);
        put_block(out, &own, shown->name);
        document_free(&own);
        summary_add_tables(&details, shown->run, shown->label,
                           min_size(scene->count, SCENE_DETAILED_MAX));
    }
    if (left_out)
        buffer_puts(&details.text,
                    "These tables list only the runs that the chart's legend names.");
    put_document(out, &details);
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
    struct buffer flames = {0};
    html_put_flames(&flames, &scene, runs, comparison);
    html_put_data(&file->output, &scene, buffer_text(&flames),
                  PAGE_BYTES_MAX - min_size(used, PAGE_BYTES_MAX));
    buffer_printf(out, "<script>\n%s</script>\n</body>\n</html>\n", PAGE_SCRIPT);
    buffer_free(&flames);
    scene_free(&scene);
}

const struct export_format HTML_EXPORT = {sizeof(struct charts), html_event, charts_span,
                                          html_finish, charts_free};
