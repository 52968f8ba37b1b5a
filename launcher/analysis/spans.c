/* Pairs each entry with its return, and each begin with its end. */
#include "analysis/spans.h"

#include "base/utf8.h"

#define OPEN_CALLS_MAX 4096
#define PHASE_NAME_MAX 256

/* The kernel books the time of running threads in ticks, so a shorter window is mostly noise. */
#define CPU_WINDOW (40 * MILLISECOND)

struct entered {
    struct call_event call;
    char name[FUNCTION_NAME_MAX];
};

static void pass_call(struct spans *spans, const struct call_event *call, bool unfinished)
{
    int64_t length = bounded_time(call->dur_ns);
    int64_t start =
        bounded_time(call->start_ns == ABSENT ? spans->now_ns - length : call->start_ns);
    struct span span = {
        .kind = SPAN_CALL,
        .name = call->name.size ? call->name : text_of(OP_NAMES[call->op]),
        .start_ns = start,
        .end_ns = unfinished ? max64(start, spans->now_ns) : bounded_time(start + length),
        .pid = call->pid,
        .tid = call->tid,
        .unfinished = unfinished,
        .call = call,
    };
    spans->accept(spans->context, &span);
}

static void abandon(struct spans *spans, struct entered *entered)
{
    pass_call(spans, &entered->call, true);
    map_remove(&spans->calls, entered);
}

/* Of one process, or of all for ABSENT. */
static void abandon_calls(struct spans *spans, int64_t pid)
{
    for (struct entered *entered = map_first(&spans->calls), *next; entered; entered = next) {
        next = map_next(entered);
        if (pid == ABSENT || entered->call.pid == pid)
            abandon(spans, entered);
    }
}

static void accept_call(struct spans *spans, const struct event *event)
{
    const struct call_event *call = &event->call;
    int64_t key[] = {call->pid, call->tid, call->op};
    if (event->type == EVENT_CALL) {
        struct entered *entered = map_find(&spans->calls, KEY_OF(key));
        if (entered)
            map_remove(&spans->calls, entered);
        pass_call(spans, call, false);
        return;
    }
    /* A second entry replaces the first, whose return was among the records lost. */
    struct entered *entered =
        map_obtain(&spans->calls, KEY_OF(key), sizeof *entered, OPEN_CALLS_MAX);
    if (!entered)
        return;
    struct text name = utf8_cut(call->name, sizeof entered->name);
    if (name.size)
        memcpy(entered->name, name.data, name.size);
    entered->call = *call;
    entered->call.name = (struct text){entered->name, name.size};
    entered->call.start_ns = spans->now_ns;
}

static void end_phase(struct spans *spans, int lane)
{
    struct open_phase *phase = &spans->phases[lane];
    struct span span = {
        .kind = SPAN_PHASE,
        .name = buffer_text(&phase->name),
        .start_ns = phase->start_ns,
        .end_ns = spans->now_ns,
        .pid = phase->pid,
        .tid = phase->tid,
        .lane = lane,
    };
    phase->open = false;
    spans->accept(spans->context, &span);
}

/* `mark` is NULL for a phase that a line starts. */
static void begin_phase(struct spans *spans, struct text name, const struct mark_event *mark)
{
    struct open_phase *phase = spans->phases;
    while (phase < spans->phases + PHASE_LANES && phase->open)
        phase++;
    if (phase == spans->phases + PHASE_LANES) {
        spans->phases_left_out++;
        return;
    }
    *phase = (struct open_phase){
        .name = phase->name,
        .open = true,
        .from_line = !mark,
        .order = spans->phases_begun++,
        .start_ns = spans->now_ns,
        .pid = mark ? mark->pid : ABSENT,
        .tid = mark ? mark->tid : ABSENT,
        .id = mark ? mark->id : ABSENT,
    };
    phase->name.size = 0;
    buffer_put(&phase->name, utf8_cut(name, PHASE_NAME_MAX));
}

/* How well an end fits an open phase: 0 for not at all. The name alone is enough, as it is for the
 * summary, since a shell may begin a phase in one process and end it in another. */
static int fit(const struct open_phase *phase, const struct mark_event *end)
{
    if (!phase->open || phase->from_line ||
        !text_equal(buffer_text(&phase->name), utf8_cut(end->name, PHASE_NAME_MAX)))
        return 0;
    if (phase->pid != end->pid || phase->id != end->id)
        return 1;
    return end->id != ABSENT || phase->tid == end->tid ? 3 : 2;
}

static void accept_end(struct spans *spans, const struct mark_event *mark)
{
    int best = 0;
    int best_fit = 0;
    for (int lane = 0; lane < PHASE_LANES; lane++) {
        int this_fit = fit(&spans->phases[lane], mark);
        if (this_fit > best_fit ||
            (this_fit == best_fit && spans->phases[lane].order > spans->phases[best].order)) {
            best = lane;
            best_fit = this_fit;
        }
    }
    if (best_fit)
        end_phase(spans, best);
}

static void accept_mark(struct spans *spans, const struct mark_event *mark)
{
    if (mark->kind == MARK_BEGIN) {
        begin_phase(spans, mark->name, mark);
    } else if (mark->kind == MARK_END) {
        accept_end(spans, mark);
    } else if (mark->kind == MARK_POINT) {
        struct span span = {
            .kind = SPAN_MARK,
            .name = mark->name,
            .start_ns = spans->now_ns,
            .end_ns = spans->now_ns,
            .pid = mark->pid,
            .tid = mark->tid,
        };
        spans->accept(spans->context, &span);
    }
}

static void end_line_phase(struct spans *spans)
{
    for (int lane = 0; lane < PHASE_LANES; lane++)
        if (spans->phases[lane].open && spans->phases[lane].from_line)
            end_phase(spans, lane);
}

void spans_event(struct spans *spans, const struct analysis *run, const struct event *event)
{
    spans->now_ns = max64(spans->now_ns, bounded_time(event->t_ns));
    if (event->type == EVENT_ENTER || event->type == EVENT_CALL) {
        if (event->call.op != UNKNOWN_CHOICE)
            accept_call(spans, event);
    } else if (event->type == EVENT_MARK) {
        accept_mark(spans, &event->mark);
    } else if (event->type == EVENT_PROCESS) {
        if (event->process.change == PROCESS_EXIT && event->process.pid != ABSENT)
            abandon_calls(spans, event->process.pid);
    } else if (run->line_started) {
        end_line_phase(spans);
        begin_phase(spans, map_key(run->line_started), NULL);
    } else if (run->phases.left_out && !run->phases.from_line) {
        end_line_phase(spans); /* by a line whose own phase is past the limit on names */
    }
}

void spans_finish(struct spans *spans)
{
    abandon_calls(spans, ABSENT);
    for (int lane = 0; lane < PHASE_LANES; lane++)
        if (spans->phases[lane].open)
            end_phase(spans, lane);
    spans_free(spans);
}

void spans_free(struct spans *spans)
{
    map_free(&spans->calls);
    for (int lane = 0; lane < PHASE_LANES; lane++)
        buffer_free(&spans->phases[lane].name);
    *spans = (struct spans){.accept = spans->accept, .context = spans->context};
}

int64_t cpu_rate_next(struct cpu_rate *rate, int64_t t_ns, int64_t cpu_ns, int64_t *since_ns)
{
    if (cpu_ns == ABSENT || (rate->started && t_ns - rate->t_ns < CPU_WINDOW))
        return ABSENT;
    struct cpu_rate last = *rate;
    *rate = (struct cpu_rate){true, t_ns, cpu_ns};
    if (!last.started)
        return ABSENT;
    *since_ns = last.t_ns;
    return round64(1000 * ratio(max64(difference64(cpu_ns, last.cpu_ns), 0), t_ns - last.t_ns));
}
