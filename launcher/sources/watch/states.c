/* Judges one window after another. */
#include "sources/watch/states.h"

#include "base/units.h"
#include "inspect/waits.h"

#define FIRST_AFTER (100 * MILLISECOND)
#define WINDOW (500 * MILLISECOND)
#define SHORTEST_WINDOW (100 * MILLISECOND)
#define COST_ONE_IN 400 /* many threads make the windows longer */
#define WAITS_SHOWN 4

void states_init(struct states *states, struct emitter *emitter, const struct tree *tree)
{
    *states = (struct states){.emitter = emitter,
                              .tree = tree,
                              .due = emitter->clock() + FIRST_AFTER,
                              .verdict = VERDICT_COMPUTING};
}

static void put_waits(struct buffer *out, const struct snapshot *snapshot)
{
    struct waits waits = {0};
    waits_collect(&waits, snapshot);
    /* Parents come first and mostly wait for their children, so the last are the telling ones. */
    size_t index = 0;
    map_each (const void, wait, &waits.kinds)
        if (++index + WAITS_SHOWN > waits.kinds.count)
            buffer_printf(out, " %s.", map_key(wait).data);
    waits_free(&waits);
}

static void write_state(struct states *states, const struct observation *seen, struct buffer *text)
{
    verdict_explain(text, (enum verdict)states->verdict, seen);
    if (states->verdict == VERDICT_BLOCKED)
        put_waits(text, &states->last);
    struct event event = event_blank(EVENT_STATE, emitter_now(states->emitter));
    event.state =
        (struct state_event){states->verdict, emitter_time(states->emitter, states->since),
                             buffer_text(text), states->gpu_wait};
    emit_event(states->emitter, &event);
    states->written_at = states->last.at;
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

    int verdict = (int)verdict_judge(&seen);
    bool gpu_wait = verdict_is_gpu_wait((enum verdict)verdict, &seen);
    bool changed = verdict != states->verdict || gpu_wait != states->gpu_wait;
    if (changed)
        states->since = began;
    states->verdict = verdict;
    states->gpu_wait = gpu_wait;
    /* What a blocked job waits for can change, so that is read again at ever longer intervals. */
    bool aged = verdict == VERDICT_BLOCKED &&
                states->last.at - states->since >= 3 * (states->written_at - states->since);
    if (changed || aged || always)
        write_state(states, &seen, text);
    return changed || aged || always;
}

void states_tick(struct states *states, int64_t now)
{
    if (now < states->due || !states->tree->has_proc)
        return;
    struct buffer text = {0};
    judge_window(states, false, &text);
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
    event.state =
        (struct state_event){VERDICT_STOPPED, event.t_ns, text_of("The job was suspended."), false};
    emit_event(states->emitter, &event);
}

void states_restart(struct states *states)
{
    if (states->tree->has_proc)
        snapshot_take(&states->last, states->tree);
    states->due = states->emitter->clock() + WINDOW;
}

void states_note_timeout(struct states *states, int64_t timeout_ns)
{
    struct buffer text = {0};
    struct label length = label_duration(timeout_ns);
    if (states->tree->has_proc && judge_window(states, true, &text))
        emit_note(states->emitter, "timeout", "At the timeout of %s, the job was %s. %s", length.s,
                  states->gpu_wait ? "waiting for the GPU" : VERDICT_NAMES[states->verdict],
                  buffer_string(&text));
    else
        emit_note(states->emitter, "timeout",
                  "At the timeout of %s, the job's state could not be read.", length.s);
    buffer_free(&text);
}

void states_free(struct states *states)
{
    snapshot_free(&states->last);
}
