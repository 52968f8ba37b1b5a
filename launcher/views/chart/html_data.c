/* The chart as JSON. page/model.js describes the layout. */
#include "base/json_write.h"
#include "base/utf8.h"
#include "views/chart/scene.h"
#include "views/text/style.h"

#define STACKS_MAX ((size_t)400) /* of all runs */
#define SITE_WIDTH 80
#define CALL_NAME_WIDTH 40
#define PHASE_NAME_WIDTH 60
#define LINES_ROOM_MIN ((size_t)256 * 1024)
#define CAVEATS_ROOM ((size_t)16 * 1024) /* the caveats are written after the data is measured */

static void put_time(struct buffer *out, const struct shown_run *shown, int64_t t_ns)
{
    json_int(out, NULL, (shown->offset_ns + t_ns) / MICROSECOND);
}

static void put_curve(struct buffer *out, const struct shown_run *shown, const struct curve *curve)
{
    static const char *const STROKE_NAMES[] = {"thin", "filled", "plain", "dashed"};
    CHECK_ROWS(STROKE_NAMES, STROKES);
    json_open(out, NULL, '{');
    json_string(out, "name", curve->name);
    json_int(out, "panel", curve->panel);
    json_string(out, "colour", PALETTE[curve->colour].name);
    json_string(out, "stroke", STROKE_NAMES[curve->stroke]);
    json_int(out, "layer", curve->layer);
    json_int(out, "end", curve->end_ns / MICROSECOND);
    json_bool(out, "hidden", curve->hidden);
    json_bool(out, "largest", curve->series == &shown->chart->series[SERIES_LARGEST]);
    json_open(out, "points", '[');
    buffer_each (const struct point, point, &curve->series->points) {
        json_open(out, NULL, '[');
        put_time(out, shown, point->t_ns);
        json_int(out, NULL, point->last);
        if (point->low != point->last || point->high != point->last) {
            json_int(out, NULL, point->low);
            json_int(out, NULL, point->high);
        }
        buffer_putc(out, ']');
    }
    buffer_puts(out, "]}");
}

static void open_bar(struct buffer *out, const struct shown_run *shown, const struct bar *bar,
                     size_t name_width)
{
    struct buffer name = {0};
    utf8_show_short(&name, text_of(bar->name), name_width);
    json_open(out, NULL, '[');
    put_time(out, shown, bar->start_ns);
    json_int(out, NULL, bar->end_ns - bar->start_ns);
    json_text(out, NULL, buffer_text(&name));
    buffer_free(&name);
}

/* Each ends with its lane, or for the largest process with its pid. */
static void put_bars(struct buffer *out, const char *key, const struct shown_run *shown,
                     const struct bars *bars)
{
    json_open(out, key, '[');
    buffer_each (const struct bar, bar, &bars->items) {
        open_bar(out, shown, bar, PHASE_NAME_WIDTH);
        json_int(out, NULL, bars == &shown->chart->processes.leaders ? bar->tid : bar->lane);
        buffer_putc(out, ']');
    }
    buffer_putc(out, ']');
}

static void put_calls(struct buffer *out, const struct scene *scene, const struct shown_run *shown,
                      const char *function)
{
    json_open(out, "calls", '[');
    buffer_each (const struct bar, bar, &shown->chart->bars[SPAN_CALL].items) {
        if (!bar_is_in_row(bar, function))
            continue;
        bool fell = function && bar->bytes < 0 && bar->bytes != ABSENT;
        open_bar(out, shown, bar, CALL_NAME_WIDTH);
        json_string(out, NULL, function ? "" : bar->op->name);
        json_string(out, NULL, PALETTE[scene_call_colour(scene, bar)].name);
        json_int(out, NULL, fell ? -bar->bytes : function && !bar->bytes ? ABSENT : bar->bytes);
        json_string(out, NULL, fell ? " less RSS" : function ? " more RSS" : bytes_word(bar->op));
        json_int(out, NULL, bar->tid);
        json_string(out, NULL, bar->unfinished ? "never returned" : bar->failed ? "failed" : "");
        json_int(out, NULL, bar->stack);
        buffer_putc(out, ']');
    }
    buffer_putc(out, ']');
}

static void put_functions(struct buffer *out, const struct scene *scene,
                          const struct shown_run *shown)
{
    json_open(out, "functions", '[');
    map_each (const enum colour, colour, &scene->timed) {
        const char *function = map_key(colour).data;
        if (!shown_has_row(shown, function))
            continue;
        json_open(out, NULL, '{');
        json_string(out, "name", function);
        put_calls(out, scene, shown, function);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

static void put_sites(struct buffer *out, const struct sites *sites, size_t most)
{
    struct buffer shown = {0};
    json_open(out, "sites", '[');
    map_each (const struct site, site, &sites->by_stack) {
        const struct stack_frame *frame = sites_choose(sites, site->stack);
        if (!frame)
            continue;
        if (!most--)
            break;
        shown.size = 0;
        frame_show(&shown, frame, false, SITE_WIDTH);
        json_open(out, NULL, '[');
        json_int(out, NULL, site->stack);
        json_text(out, NULL, buffer_text(&shown));
        buffer_putc(out, ']');
    }
    buffer_putc(out, ']');
    buffer_free(&shown);
}

/* Moves the JSON to the output, except its last byte, which tells the JSON writer whether a comma
 * is due. "<" is escaped, so that recorded text cannot end the element or open a comment. */
static void flush_json(struct output *output, struct buffer *json)
{
    for (size_t i = 0; i + 1 < json->size; i++) {
        if (json->data[i] == '<')
            buffer_puts(&output->buffer, "\\u003c");
        else
            buffer_putc(&output->buffer, json->data[i]);
    }
    buffer_drop_front(json, json->size - 1);
    output_spill(output);
}

size_t html_json_size(const struct buffer *json)
{
    size_t size = json->size;
    for (size_t i = 0; i < json->size; i++)
        size += json->data[i] == '<' ? strlen("u003c") : 0;
    return size;
}

static void put_lines(struct buffer *out, const struct kept_lines *lines, struct output *output)
{
    const char *text = buffer_text(&lines->texts).data;
    buffer_each (const struct kept_line, line, &lines->items) {
        json_open(out, NULL, '[');
        json_int(out, NULL, line->t_ns / MICROSECOND);
        json_int(out, NULL, line->number);
        json_text(out, NULL, (struct text){text, line->size});
        json_int(out, NULL, line->kind);
        buffer_putc(out, ']');
        text += line->size;
        flush_json(output, out);
    }
}

static void put_run(struct buffer *out, const struct scene *scene, const struct shown_run *shown,
                    struct output *output)
{
    json_open(out, NULL, '{');
    json_string(out, "label", shown->label);
    json_string(out, "colour", PALETTE[shown->colour].name);
    json_bool(out, "faint", shown->faint);
    json_int(out, "lanes", shown->lanes);
    json_int(out, "start", shown->offset_ns / MICROSECOND);
    json_int(out, "end", shown->end_ns / MICROSECOND);
    json_bool(out, "unseen", shown->run->coverage != RUN_COVERED_FULL);
    json_string(out, "caption", shown->caption);
    json_text(out, "failure", buffer_text(&shown->failure));
    json_open(out, "series", '[');
    buffer_each (const struct curve, curve, &shown->curves)
        put_curve(out, shown, curve);
    buffer_putc(out, ']');
    put_sites(out, &shown->run->sites, STACKS_MAX / scene->count);
    put_calls(out, scene, shown, NULL);
    put_functions(out, scene, shown);
    put_bars(out, "leaders", shown, &shown->chart->processes.leaders);
    put_bars(out, "phases", shown, &shown->chart->bars[SPAN_PHASE]);
    put_bars(out, "marks", shown, &shown->chart->bars[SPAN_MARK]);
    json_open(out, "lines", '[');
    if (output)
        put_lines(out, &shown->chart->lines, output);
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

static void put_callouts(struct buffer *out, const struct scene *scene)
{
    json_open(out, "callouts", '[');
    buffer_each (const struct callout, callout, &scene->callouts) {
        json_open(out, NULL, '{');
        json_int(out, "run", callout->shown - scene->runs);
        json_string(out, "colour", PALETTE[callout->colour].name);
        json_int(out, "t", callout->t_ns == ABSENT ? ABSENT : callout->t_ns / MICROSECOND);
        json_int(out, "peak", callout->peak_kib);
        json_bool(out, "missed", callout->missed);
        json_text(out, "label", buffer_text(&callout->label));
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

static void put_panels(struct buffer *out, const struct scene *scene)
{
    json_open(out, "panels", '[');
    for (int panel = 0; panel < PANELS; panel++) {
        const struct panel_look *look = &PANEL_LOOKS[panel];
        json_open(out, NULL, '{');
        json_string(out, "name", look->name);
        json_string(out, "unit", look->unit);
        json_int(out, "leastPeak", look->least_peak);
        json_int(out, "ticks", look->ticks);
        json_int(out, "height", look->height);
        json_bool(out, "sloped", look->has_totals);
        put_axis(out, look->axis);
        put_legend(out, &scene->legends[panel]);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

/* Without an output, the lines are left out. */
static void put_data(struct buffer *out, const struct scene *scene, struct text flames,
                     struct output *output)
{
    struct buffer missing = {0};
    scene_put_missing_lines(&missing, scene);
    json_open(out, NULL, '{');
    json_int(out, "end", scene->end_ns / MICROSECOND);
    json_int(out, "compactRow", scene->compact ? scene->calls_height : 0);
    json_text(out, "caveats", buffer_text(&scene->caveats));
    json_text(out, "missingLines", buffer_text(&missing));
    buffer_free(&missing);
    put_axis(out, TIME_AXIS);
    put_legend(out, &scene->calls_legend);
    put_callouts(out, scene);
    put_panels(out, scene);
    json_key(out, "flames");
    buffer_put(out, flames);
    json_open(out, "lineColours", '[');
    for (size_t kind = 0; kind < LINE_KINDS; kind++)
        json_string(out, NULL, PALETTE[LINE_COLOURS[kind]].name);
    buffer_putc(out, ']');
    json_open(out, "runs", '[');
    scene_each (shown, scene)
        put_run(out, scene, shown, output);
    buffer_puts(out, "]}");
}

void html_put_data(struct output *output, struct scene *scene, struct text flames, size_t room)
{
    struct buffer json = {0};
    put_data(&json, scene, flames, NULL);
    size_t used = html_json_size(&json) + CAVEATS_ROOM;
    scene_fit_lines(scene, used + LINES_ROOM_MIN < room ? room - used : LINES_ROOM_MIN);
    scene_note_thinning(scene, true);

    json.size = 0;
    buffer_puts(&output->buffer, "<script type=\"application/json\" id=\"data\">");
    put_data(&json, scene, flames, output);
    flush_json(output, &json);
    buffer_puts(&output->buffer, "}</script>\n");
    buffer_free(&json);
}
