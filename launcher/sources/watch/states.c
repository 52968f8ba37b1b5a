/* Judges one window after another. */
#include "sources/watch/states.h"

#include "base/units.h"
#include "inspect/diagnose/idle.h"
#include "sources/watch/threads.h"

#define FIRST_AFTER (100 * MILLISECOND)
#define WINDOW (500 * MILLISECOND)
#define SHORTEST_WINDOW (100 * MILLISECOND)
#define COST_ONE_IN 400 /* many threads make the windows longer */
#define RETRIES 4       /* readings of the waits, a window apart, after one that missed a thread */
#define WAITS_KEPT 16
/* A stall that can become a finding lasts this long, and this part of the run or the longer time.
 */
#define STALL (3 * SECOND)
#define STALL_ONE_IN 5
#define LONG_STALL (60 * SECOND)
#define RECORDS_BEFORE_DOUBLING 10000 /* of that length, so that a timeline stays bounded */
/* addr2line takes its memory and CPU time beside the job. What it has not found by then is looked
 * up when the run ends. */
#define LINES_WITHIN SECOND

void states_init(struct states *states, struct emitter *emitter, const struct tree *tree)
{
    *states = (struct states){.emitter = emitter,
                              .tree = tree,
                              .due = emitter->clock() + FIRST_AFTER,
                              .verdict = VERDICT_COMPUTING};
}

/* The most telling first. Then the last ones, since parents mostly wait for their children. */
static struct text_list list_waits(const struct waits *waits, struct text items[WAITS_KEPT])
{
    size_t count = 0;
    size_t index = 0;
    if (waits->telling.data)
        items[count++] = waits->telling;
    map_each (const void, wait, &waits->kinds)
        if (++index + WAITS_KEPT - 1 > waits->kinds.count &&
            map_key(wait).data != waits->telling.data)
            items[count++] = map_key(wait);
    return (struct text_list){count ? items : NULL, count};
}

static void write_state(struct states *states, const struct observation *seen, struct buffer *text)
{
    struct waits waits = {0};
    if (states->verdict == VERDICT_BLOCKED)
        waits_collect(&waits, &states->last);
    bool is_server = idle_is_server(&waits) || (states->is_server && waits.missed);
    bool serving = is_server && verdict_wakes_often(seen);
    states->misses = waits.missed && !is_server ? states->misses + 1 : 0;
    if (is_server != states->is_server || serving != states->serving)
        states->since = states->last.at - seen->window_ns;
    states->is_server = is_server;
    states->serving = serving;
    verdict_explain(text, (enum verdict)states->verdict, seen);
    if (is_server)
        verdict_explain_server(text, seen);
    else if (waits.telling.data)
        buffer_printf(text, " %s.", waits.telling.data);
    struct text items[WAITS_KEPT];
    struct event event = event_blank(EVENT_STATE, emitter_now(states->emitter));
    event.state = (struct state_event){serving ? VERDICT_COMPUTING : states->verdict,
                                       emitter_time(states->emitter, states->since),
                                       buffer_text(text),
                                       states->gpu_wait,
                                       is_server && !serving,
                                       list_waits(&waits, items)};
    emit_event(states->emitter, &event);
    states->written_at = states->last.at;
    waits_free(&waits);
}

/* Returns whether it wrote a record, whose text is then in `text`. */
static bool judge_window(struct states *states, bool always, struct buffer *text)
{
    struct snapshot before = states->last;
    states->last = (struct snapshot){0};
    int64_t cpu_before = clock_cpu_used();
    snapshot_take(&states->last, states->tree);
    states->due = states->last.at + max64(WINDOW, (clock_cpu_used() - cpu_before) * COST_ONE_IN);
    struct observation seen = snapshot_compare(&before, &states->last);
    int64_t began = before.at;
    snapshot_free(&before);
    if (!began || !seen.threads)
        return false;
    if (seen.window_ns < SHORTEST_WINDOW && states->seen.window_ns) /* too short to judge */
        seen = states->seen;
    states->seen = seen;

    int verdict = (int)verdict_judge(&seen);
    bool gpu_wait = verdict_is_gpu_wait((enum verdict)verdict, &seen);
    bool changed = verdict != states->verdict || gpu_wait != states->gpu_wait;
    if (changed)
        states->since = began;
    changed |= states->is_server && states->serving != verdict_wakes_often(&seen);
    states->verdict = verdict;
    states->gpu_wait = gpu_wait;
    /* What a blocked job waits for can change, so that is read again at ever longer intervals. */
    bool aged = verdict == VERDICT_BLOCKED &&
                ((states->misses && states->misses <= RETRIES) ||
                 states->last.at - states->since >= 3 * (states->written_at - states->since));
    if (changed || aged || always)
        write_state(states, &seen, text);
    return changed || aged || always;
}

static void write_threads(struct states *states, bool may_pause)
{
    if (!states->frames)
        return;
    threads_read(&states->last, states->frames, may_pause);
    states->frames->children = states->children;
    frames_find_lines(states->frames, LINES_WITHIN);
    states->threads_read_at = states->last.at;
    states->thread_records += states->last.threads.count;
}

/* The threads are read once a stall is long enough, and again each time it has tripled. */
static bool are_threads_due(const struct states *states)
{
    if (states->verdict != VERDICT_BLOCKED || states->is_server || states->gpu_wait)
        return false;
    int64_t since = max64(states->since, states->emitter->origin_ns + states->emitter->active_t_ns);
    int64_t length = states->last.at - since;
    int64_t needed = min64(max64(STALL, emitter_now(states->emitter) / STALL_ONE_IN), LONG_STALL);
    size_t doublings = min_size(states->thread_records / RECORDS_BEFORE_DOUBLING, 20);
    return length >= needed << doublings && length / 3 >= states->threads_read_at - since;
}

void states_tick(struct states *states, int64_t now)
{
    if (states->frames)
        frames_tend(states->frames);
    if (now < states->due || !states->tree->has_proc)
        return;
    struct buffer text = {0};
    judge_window(states, false, &text);
    if (are_threads_due(states))
        write_threads(states, false);
    buffer_free(&text);
}

void states_advance(struct states *states, int64_t now)
{
    if (now - states->last.at >= SHORTEST_WINDOW)
        states_tick(states, states->due);
    states->due = now + WINDOW;
}

void states_pause(struct states *states)
{
    states->verdict = VERDICT_STOPPED;
    struct event event = event_blank(EVENT_STATE, emitter_now(states->emitter));
    event.state = (struct state_event){VERDICT_STOPPED, event.t_ns,
                                       .text = text_of("The job was suspended.")};
    emit_event(states->emitter, &event);
}

void states_restart(struct states *states)
{
    states->seen = (struct observation){0};
    if (states->tree->has_proc)
        snapshot_take(&states->last, states->tree);
    states->due = states->emitter->clock() + WINDOW;
}

void states_note_timeout(struct states *states, int64_t timeout_ns)
{
    struct buffer text = {0};
    struct label length = label_duration(timeout_ns);
    bool judged = states->tree->has_proc && judge_window(states, true, &text);
    if (judged)
        emit_note(states->emitter, NOTE_TIMEOUT, "At the timeout of %s, the job was %s. %s",
                  length.s,
                  states->gpu_wait    ? "waiting for the GPU"
                  : states->serving   ? "serving"
                  : states->is_server ? "idle"
                                      : VERDICT_NAMES[states->verdict],
                  buffer_string(&text));
    else
        emit_note(states->emitter, NOTE_TIMEOUT,
                  "At the timeout of %s, the job's state could not be read.", length.s);
    if (judged && (!states->is_server || states->serving))
        write_threads(states, true);
    states->threads_read_at = INT64_MAX;
    buffer_free(&text);
}

void states_free(struct states *states)
{
    snapshot_free(&states->last);
}
