/* A --phase line starts a phase that lasts until the next one, or until a --phase-end line with the
 * same name. Any other --phase-end line names the time since the latest line of either kind. */
#include "analysis/phases/line_phases.h"

#include <stdlib.h>

/* `ended` is the phase that the time up to here was attributed to, or NULL. */
static void begin_unnamed(struct line_phases *self, const struct phase *ended, int64_t t_ns)
{
    if (!patterns_any(self->ends))
        return;
    spans_name_phase(self->spans, ended, t_ns);
    phases_begin_unnamed(self->phases, t_ns);
}

void line_phases_start(struct line_phases *self)
{
    begin_unnamed(self, NULL, 0);
}

static const struct phase *start_phase(struct line_phases *self, struct text name, int64_t t_ns)
{
    const struct phase *phase = phases_line(self->phases, name, t_ns);
    spans_line_phase(self->spans, phase, t_ns);
    begin_unnamed(self, NULL, t_ns);
    return phase;
}

static const struct phase *end_phase(struct line_phases *self, struct text name, int64_t t_ns)
{
    const struct phase *phase = self->phases->from_line;
    if (phases_is_from_line(self->phases, name)) {
        phases_end_from_line(self->phases, t_ns);
        spans_line_phase(self->spans, NULL, t_ns);
        begin_unnamed(self, NULL, t_ns);
    } else {
        phase = phases_name_unnamed(self->phases, name, t_ns);
        begin_unnamed(self, phase, t_ns);
    }
    return phase;
}

const struct phase *line_phases_accept(struct line_phases *self, const struct line_event *line,
                                       int64_t t_ns, bool is_harness_result)
{
    if (!patterns_any(self->starts) && !patterns_any(self->ends))
        return NULL;
    enum line_origin stream = line->source.data               ? FROM_LOG
                              : line->stream == STREAM_STDERR ? FROM_STDERR
                                                              : FROM_STDOUT;
    /* A later piece of a line, as of a progress bar, does not repeat what an earlier one did. */
    bool is_later_piece = self->unfinished[stream];
    self->unfinished[stream] = line->partial;
    if (!is_later_piece)
        self->ended[stream] = NULL;

    const struct phase *phase = NULL;
    struct text name = patterns_match(self->ends, line->text);
    if (name.data && !(self->ended[stream] && text_equal(name, map_key(self->ended[stream]))))
        phase = self->ended[stream] = end_phase(self, name, t_ns);
    name = patterns_match(self->starts, line->text);
    if (name.data && !(is_later_piece && phases_is_from_line(self->phases, name))) {
        phase = start_phase(self, name, t_ns);
        self->started_by_result |= is_harness_result;
    }
    return phase;
}

void line_phases_carry(struct line_phases *self, const struct line_event *line, int64_t t_ns)
{
    if (line->rescued || line->written_ns != ABSENT || self->window == WINDOW_DONE)
        return;
    struct text ended = patterns_match(self->ends, line->text);
    struct text started = patterns_match(self->starts, line->text);
    if (self->window == WINDOW_OPENED) {
        /* The first matching line after the window may name its last part. */
        if (ended.data)
            end_phase(self, ended, t_ns);
        if (ended.data || started.data)
            self->window = WINDOW_DONE;
    } else if (started.data || (ended.data && text_is(ended, self->carried))) {
        free(self->carried);
        self->carried = started.data ? text_copy(started) : NULL;
    }
}

void line_phases_open_window(struct line_phases *self)
{
    self->window = WINDOW_OPENED;
    if (self->carried)
        start_phase(self, text_of(self->carried), 0);
}
