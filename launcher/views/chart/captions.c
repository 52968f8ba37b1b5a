/* The text around the chart: failures, peaks, and what was left out. */
#include <inttypes.h>

#include "base/units.h"
#include "base/utf8.h"
#include "views/chart/scene.h"
#include "views/text/style.h"

#define FAILURES_DESCRIBED 3
#define PHASE_WIDTH 40

void scene_callout_failure(struct scene *scene, struct shown_run *shown)
{
    if (!shown->failure.size)
        return;
    struct callout callout = {shown, RED, shown->end_ns, .peak_kib = ABSENT};
    buffer_printf(&callout.label, "%s %s", shown->label[0] ? shown->label : "the command",
                  buffer_string(&shown->failure));
    buffer_append(&scene->callouts, &callout, sizeof callout);
}

/* The runs that ended in one way. */
struct failures {
    size_t count;
    size_t first; /* the index of the one that ended first */
    int64_t t_ns; /* when it ended */
};

static struct map group_failures(const struct numbered_run *runs, size_t count,
                                 int64_t origin_unix_us)
{
    struct map groups = {0};
    struct buffer outcome = {0};
    for (size_t i = 0; i < count; i++) {
        const struct analysis *run = runs[i].run;
        if (!ended_badly(run))
            continue;
        outcome.size = 0;
        put_outcome(&outcome, run);
        struct failures *group =
            map_obtain(&groups, buffer_text(&outcome), sizeof *group, SIZE_MAX);
        int64_t t_ns = run_offset_ns(run, origin_unix_us) + bounded_time(run->wall_ns);
        if (!group->count++ || t_ns < group->t_ns)
            *group = (struct failures){group->count, i, t_ns};
    }
    buffer_free(&outcome);
    return groups;
}

void scene_describe_failures(struct scene *scene, const struct numbered_run *runs, size_t count,
                             int64_t origin_unix_us)
{
    struct buffer *out = &scene->headline;
    struct map groups = group_failures(runs, count, origin_unix_us);
    for (int described = 0; groups.count && described < FAILURES_DESCRIBED; described++) {
        struct failures *earliest = map_first(&groups);
        map_each (struct failures, group, &groups)
            earliest = group->t_ns < earliest->t_ns ? group : earliest;
        const struct numbered_run *first = &runs[earliest->first];
        buffer_printf(out, "R%s ", first->label + 1); /* "rank" or "run" starts the sentence */
        put_outcome_and_time(out, first->run);
        if (earliest->count > 1)
            buffer_printf(out, ", and likewise %zu more", earliest->count - 1);
        buffer_puts(out, ". ");
        if (earliest->first < scene->count)
            scene_callout_failure(scene, &scene->runs[earliest->first]);
        map_remove(&groups, earliest);
    }
    size_t others = 0;
    map_each (const struct failures, group, &groups)
        others += group->count;
    if (others)
        buffer_printf(out, "%zu more failed in other ways. ", others);
    map_free(&groups);
}

/* The innermost phase that was open at the peak, if that phase is known to have reached it. */
static const char *phase_of_peak(const struct shown_run *shown)
{
    const struct analysis *run = shown->run;
    const struct bar *found = NULL;
    buffer_each (const struct bar, bar, &shown->chart->bars[SPAN_PHASE].items) {
        if (bar->start_ns > run->peak.t_ns || bar->end_ns < run->peak.t_ns)
            continue;
        const struct phase *phase = map_find(&run->phases.by_name, text_of(bar->name));
        if (phase ? phase->peak_rss_bytes >= run->peak.near_bytes : run->peak.sampled)
            found = bar;
    }
    return found ? found->name : NULL;
}

void put_peak(struct buffer *out, const struct shown_run *shown)
{
    put_peak_and_time(out, shown->run, shown->offset_ns);
    const char *phase = phase_of_peak(shown);
    if (phase) {
        buffer_puts(out, ", in phase ");
        utf8_show_short(out, text_of(phase), PHASE_WIDTH);
    }
}

void scene_callout_peak(struct scene *scene, struct shown_run *shown)
{
    const struct analysis *run = shown->run;
    if (run->peak_rss_bytes == ABSENT)
        return;
    struct callout callout = {
        shown, shown->colour,
        run->peak.t_ns == ABSENT ? ABSENT : shown->offset_ns + bounded_time(run->peak.t_ns),
        min64(run->peak_rss_bytes / KIB, CHART_VALUE_MAX), .missed = !run->peak.sampled};
    buffer_printf(&callout.label, "%s%speak ", shown->label, shown->label[0] ? ": " : "");
    put_peak(&callout.label, shown);
    buffer_append(&scene->callouts, &callout, sizeof callout);
    if (callout.missed)
        buffer_printf(&scene->caveats,
                      "The peak%s%s fell between samples, so the curve stays below it.\n",
                      shown->label[0] ? " of " : "", shown->label);
}

struct line_counts {
    int64_t seen;
    int64_t kept;
    int64_t errors_seen;
    int64_t errors_kept;
    int64_t shortened;
};

static struct line_counts count_lines(const struct scene *scene)
{
    struct line_counts counts = {0};
    scene_each (shown, scene) {
        const struct kept_lines *lines = &shown->chart->lines;
        counts.seen += lines->seen;
        counts.errors_seen += lines->errors_seen;
        counts.shortened += lines->shortened;
        buffer_each (const struct kept_line, line, &lines->items) {
            counts.kept++;
            counts.errors_kept += line->kind == LINE_ERROR;
        }
    }
    return counts;
}

static void put_thinned_lines(struct buffer *out, struct line_counts lines)
{
    if (lines.kept < lines.seen) {
        buffer_printf(out, "%" PRId64 " of %" PRId64 " lines are kept", lines.kept, lines.seen);
        if (lines.errors_seen && lines.errors_kept == lines.errors_seen)
            buffer_puts(out, ", with all that look like errors");
        else if (lines.errors_seen)
            buffer_printf(out, ", with %" PRId64 " of the %" PRId64 " that look like errors",
                          lines.errors_kept, lines.errors_seen);
        buffer_puts(out,
                    ". Only those are searched; benchline --report FILE --timeline prints them "
                    "all.\n");
    }
    if (lines.shortened)
        buffer_printf(out, "Long lines are cut at %d characters.\n", CHART_LINE_WIDTH);
}

void scene_put_missing_lines(struct buffer *out, const struct scene *scene)
{
    static const enum note_code NOTES[] = {NOTE_TEXT_LIMIT, NOTE_BINARY_OUTPUT};
    put_thinned_lines(out, count_lines(scene));
    const char *texts[COUNT_OF(NOTES)] = {0};
    bool uncaptured = false;
    scene_each (shown, scene) {
        uncaptured |= shown->run->run.no_capture || shown->run->run.attach_pid != ABSENT;
        for (size_t i = 0; i < COUNT_OF(NOTES); i++)
            texts[i] = texts[i] ? texts[i] : analysis_note(shown->run, NOTES[i]);
    }
    if (uncaptured)
        buffer_puts(out, "The command's stdout and stderr were not captured.\n");
    for (size_t i = 0; i < COUNT_OF(NOTES); i++) {
        utf8_show(out, text_of(texts[i]));
        buffer_puts(out, texts[i] ? "\n" : "");
    }
}

void scene_note_thinning(struct scene *scene, bool searchable)
{
    struct buffer *out = &scene->caveats;
    static const char *const BARS[] = {"calls are drawn: the longest",
                                       "phases are drawn: the longest", "marks are drawn"};
    CHECK_ROWS(BARS, SPAN_KINDS);
    int shift = 0;
    int64_t seen[SPAN_KINDS] = {0};
    size_t kept[SPAN_KINDS] = {0};
    scene_each (shown, scene) {
        seen[SPAN_PHASE] += shown->run->spans.phases_left_out;
        buffer_each (const struct curve, curve, &shown->curves)
            shift = curve->series->shift > shift ? curve->series->shift : shift;
        for (size_t kind = 0; kind < SPAN_KINDS; kind++) {
            seen[kind] += shown->chart->bars[kind].seen;
            kept[kind] += BUFFER_COUNT(&shown->chart->bars[kind].items, struct bar);
        }
    }
    if (shift)
        buffer_printf(out, "Samples are merged in steps of up to %s; every peak and dip is kept.\n",
                      label_duration((int64_t)((uint64_t)1 << shift)).s);
    for (size_t kind = 0; kind < SPAN_KINDS; kind++)
        if ((int64_t)kept[kind] < seen[kind])
            buffer_printf(out, "%zu of %" PRId64 " %s.\n", kept[kind], seen[kind], BARS[kind]);
    struct line_counts lines = count_lines(scene);
    if (searchable)
        put_thinned_lines(out, lines);
    else if (lines.kept < lines.seen)
        buffer_printf(out, "%" PRId64 " of %" PRId64 " lines are drawn.\n", lines.kept, lines.seen);
}

void put_markup(struct buffer *out, struct text text)
{
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == '<' || c == '>' || c == '&' || c == '"')
            buffer_printf(out, "&#%d;", c);
        else
            buffer_putc(out, c);
    }
}
