/* A --phase line starts a phase that lasts until the next one, or until a --phase-end line with the
 * same name. Any other --phase-end line names the time since the latest line of either kind. */
#include "analysis/phases/line_phases.h"

#include "analysis/analysis.h"

/* `ended` is the phase that the time up to here was booked to, or NULL. */
static void begin_unnamed(struct analysis *analysis, const struct phase *ended, int64_t t_ns)
{
    if (!patterns_any(&analysis->end_patterns))
        return;
    spans_name_phase(&analysis->spans, ended, t_ns);
    phases_begin_unnamed(&analysis->phases, t_ns);
}

void line_phases_start(struct analysis *analysis)
{
    begin_unnamed(analysis, NULL, 0);
}

static void start_phase(struct analysis *analysis, struct text name, int64_t t_ns)
{
    analysis->line_started = phases_line(&analysis->phases, name, t_ns);
    spans_line_phase(&analysis->spans, analysis->line_started, t_ns);
    begin_unnamed(analysis, NULL, t_ns);
}

static void end_phase(struct analysis *analysis, struct text name, int64_t t_ns)
{
    struct phases *phases = &analysis->phases;
    if (phases_is_from_line(phases, name)) {
        analysis->line_started = phases->from_line;
        phases_end_from_line(phases, t_ns);
        spans_line_phase(&analysis->spans, NULL, t_ns);
        begin_unnamed(analysis, NULL, t_ns);
    } else {
        analysis->line_started = phases_name_unnamed(phases, name, t_ns);
        begin_unnamed(analysis, analysis->line_started, t_ns);
    }
}

void line_phases_accept(struct analysis *analysis, const struct line_event *line, int64_t t_ns)
{
    if (!patterns_any(&analysis->patterns) && !patterns_any(&analysis->end_patterns))
        return;
    struct line_phases *state = &analysis->line_phases;
    enum line_origin stream = line->source.data               ? FROM_LOG
                              : line->stream == STREAM_STDERR ? FROM_STDERR
                                                              : FROM_STDOUT;
    /* A later piece of a line, as of a progress bar, does not repeat what an earlier one did. */
    bool is_later_piece = state->unfinished[stream];
    state->unfinished[stream] = line->partial;
    if (!is_later_piece)
        state->ended[stream] = NULL;

    struct text name = patterns_match(&analysis->end_patterns, line->text);
    if (name.data && !(state->ended[stream] && text_equal(name, map_key(state->ended[stream])))) {
        end_phase(analysis, name, t_ns);
        state->ended[stream] = analysis->line_started;
    }
    name = patterns_match(&analysis->patterns, line->text);
    if (name.data && !(is_later_piece && phases_is_from_line(&analysis->phases, name))) {
        start_phase(analysis, name, t_ns);
        state->started_by_result |= analysis->metrics.line_was_result;
    }
}

static void carry_from_before(struct analysis *analysis, const struct line_event *line)
{
    struct line_phases *state = &analysis->line_phases;
    struct text name = patterns_match(&analysis->end_patterns, line->text);
    if (name.data && text_equal(name, buffer_text(&state->carried)))
        state->is_carried = false;
    name = patterns_match(&analysis->patterns, line->text);
    if (name.data) {
        state->is_carried = true;
        state->carried.size = 0;
        buffer_put(&state->carried, name);
    }
}

/* The first matching line after the window may name its last part. */
static void carry_from_after(struct analysis *analysis, const struct line_event *line, int64_t t_ns)
{
    struct text name = patterns_match(&analysis->end_patterns, line->text);
    if (name.data)
        end_phase(analysis, name, t_ns);
    if (name.data || patterns_match(&analysis->patterns, line->text).data)
        analysis->line_phases.window = WINDOW_DONE;
}

void line_phases_carry(struct analysis *analysis, const struct line_event *line, int64_t t_ns)
{
    if (line->rescued || line->written_ns != ABSENT)
        return;
    if (analysis->line_phases.window == WINDOW_AHEAD)
        carry_from_before(analysis, line);
    else if (analysis->line_phases.window == WINDOW_OPENED)
        carry_from_after(analysis, line, t_ns);
}

void line_phases_open_window(struct analysis *analysis)
{
    analysis->line_phases.window = WINDOW_OPENED;
    if (analysis->line_phases.is_carried)
        start_phase(analysis, buffer_text(&analysis->line_phases.carried), 0);
}
