/* Makes spans of calls, and pairs each phase's begin with its end. */
#include "analysis/spans.h"

#include "base/utf8.h"

static void pass(const struct spans *spans, struct span span)
{
    span.start_ns = bounded_time(span.start_ns);
    span.end_ns = bounded_time(span.end_ns);
    if (spans->sink.accept)
        spans->sink.accept(spans->sink.context, &span);
}

static void pass_call(struct spans *spans, const struct call *call, int64_t end_ns, bool unfinished)
{
    const struct call_event *record = call->record;
    struct text name = record->name.size ? record->name : text_of(call->op->name);
    pass(spans, (struct span){SPAN_CALL, name, call->start_ns, end_ns, record->pid, record->tid,
                              .unfinished = unfinished, .call = call});
}

void spans_call(struct spans *spans, const struct call *call)
{
    pass_call(spans, call, call->end_ns, false);
}

void spans_abandon(struct spans *spans, struct accounts *accounts, int64_t pid, int64_t t_ns)
{
    if (!spans->sink.accept)
        return;
    map_each (struct open_call, open, &accounts->open) {
        if (!open->abandoned && (pid == ABSENT || open->record.pid == pid)) {
            open->abandoned = true;
            pass_call(spans, &open->call, t_ns, true);
        }
    }
}

static void end_phase(struct spans *spans, struct open_phase *phase, int64_t t_ns)
{
    phase->open = false;
    pass(spans, (struct span){SPAN_PHASE,
                              {phase->name, phase->name_size},
                              phase->start_ns,
                              t_ns,
                              phase->pid,
                              phase->tid,
                              .lane = (int)(phase - spans->phases)});
}

static void begin_phase(struct spans *spans, const struct mark_event *mark,
                        enum phase_source source, int64_t t_ns)
{
    struct open_phase *phase = spans->phases;
    while (phase < spans->phases + PHASE_LANES && phase->open)
        phase++;
    if (phase == spans->phases + PHASE_LANES) {
        spans->phases_left_out++;
        return;
    }
    struct text name = utf8_cut(mark->name, PHASE_NAME_MAX);
    *phase = (struct open_phase){"",   name.size, true,      source,  spans->phases_begun++,
                                 t_ns, mark->pid, mark->tid, mark->id};
    utf8_copy(phase->name, sizeof phase->name, name);
}

enum fit { FITS_NOT, FITS_BY_NAME, FITS_PROCESS, FITS_EXACTLY };

/* benchline itself records an end only in the process of its begin. A timeline from elsewhere may
 * have neither ids nor pids, so the name alone is enough, as it is for the phases' totals. */
static enum fit fit(const struct open_phase *phase, const struct mark_event *end)
{
    if (!phase->open || phase->source != SOURCE_MARK ||
        !text_equal((struct text){phase->name, phase->name_size},
                    utf8_cut(end->name, PHASE_NAME_MAX)))
        return FITS_NOT;
    if (phase->pid != end->pid || phase->id != end->id)
        return FITS_BY_NAME;
    return end->id != ABSENT || phase->tid == end->tid ? FITS_EXACTLY : FITS_PROCESS;
}

/* Of those that fit equally well, the one that began last. */
static void end_best_fit(struct spans *spans, const struct mark_event *mark, int64_t t_ns)
{
    struct open_phase *best = spans->phases;
    enum fit best_fit = FITS_NOT;
    for (struct open_phase *phase = spans->phases; phase < spans->phases + PHASE_LANES; phase++) {
        enum fit this_fit = fit(phase, mark);
        if (this_fit > best_fit || (this_fit == best_fit && phase->order > best->order)) {
            best = phase;
            best_fit = this_fit;
        }
    }
    if (best_fit != FITS_NOT)
        end_phase(spans, best, t_ns);
}

void spans_mark(struct spans *spans, const struct mark_event *mark, int64_t t_ns)
{
    if (!spans->sink.accept)
        return;
    if (mark->kind == MARK_BEGIN)
        begin_phase(spans, mark, SOURCE_MARK, t_ns);
    else if (mark->kind == MARK_END)
        end_best_fit(spans, mark, t_ns);
    else if (mark->kind == MARK_POINT)
        pass(spans, (struct span){SPAN_MARK, mark->name, t_ns, t_ns, mark->pid, .tid = mark->tid});
}

static struct open_phase *find_open(struct spans *spans, enum phase_source source)
{
    for (struct open_phase *phase = spans->phases; phase < spans->phases + PHASE_LANES; phase++)
        if (phase->open && phase->source == source)
            return phase;
    return NULL;
}

static void begin_from_line(struct spans *spans, struct text name, enum phase_source source,
                            int64_t t_ns)
{
    begin_phase(spans, &(struct mark_event){name, MARK_BEGIN, ABSENT, ABSENT, ABSENT}, source,
                t_ns);
}

void spans_line_phase(struct spans *spans, const struct phase *next, int64_t t_ns)
{
    struct open_phase *phase = find_open(spans, SOURCE_LINE);
    if (phase)
        end_phase(spans, phase, t_ns);
    if (next)
        begin_from_line(spans, map_key(next), SOURCE_LINE, t_ns);
}

void spans_name_phase(struct spans *spans, const struct phase *ended, int64_t t_ns)
{
    struct open_phase *phase = find_open(spans, SOURCE_UNNAMED);
    if (phase && ended) {
        utf8_copy(phase->name, sizeof phase->name, map_key(ended));
        phase->name_size = strlen(phase->name);
        end_phase(spans, phase, t_ns);
    } else if (phase) {
        phase->open = false;
    }
    begin_from_line(spans, text_of(""), SOURCE_UNNAMED, t_ns);
}

void spans_finish(struct spans *spans, struct accounts *accounts, int64_t t_ns)
{
    spans_abandon(spans, accounts, ABSENT, t_ns);
    for (struct open_phase *phase = spans->phases; phase < spans->phases + PHASE_LANES; phase++)
        if (phase->open && phase->source != SOURCE_UNNAMED)
            end_phase(spans, phase, t_ns);
}
