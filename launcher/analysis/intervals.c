/* Turns state records into intervals of time. */
#include "analysis/intervals.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/utf8.h"

#define EVIDENCE_MAX 4096
#define SILENT_NS (750 * MILLISECOND) /* longer than the gap between two output records */

static void close_at(struct state_intervals *intervals, int64_t t_ns)
{
    if (!intervals->evidence || t_ns <= intervals->since_ns)
        return;
    struct state_interval *interval = &intervals->by_verdict[intervals->verdict];
    int64_t length = t_ns - intervals->since_ns;
    interval->total_ns += length;
    if (length > interval->longest_ns) {
        interval->longest_ns = length;
        interval->longest_since_ns = intervals->since_ns;
        free(interval->evidence);
        interval->evidence = text_copy(text_of(intervals->evidence));
        interval->has_waits = intervals->has_waits;
    }
    intervals->since_ns = t_ns;
}

static char *evidence_of(const struct state_event *state, bool from_waits)
{
    struct buffer lines = {0};
    for (size_t i = 0; from_waits && i < state->waiting_on.count; i++)
        buffer_printf(&lines, "%s%.*s", i ? "\n" : "", TEXT_ARGS(state->waiting_on.items[i]));
    char *evidence =
        text_copy(utf8_cut(from_waits ? buffer_text(&lines) : state->text, EVIDENCE_MAX));
    buffer_free(&lines);
    return evidence;
}

void intervals_state(struct state_intervals *intervals, const struct state_event *state,
                     int64_t t_ns)
{
    bool on_gpu = state->gpu_wait && state->verdict != UNKNOWN_CHOICE;
    bool idle = state->idle && state->verdict == VERDICT_BLOCKED;
    int verdict = on_gpu ? INTERVAL_GPU_WAIT : idle ? INTERVAL_IDLE : state->verdict;
    bool same = intervals->evidence && verdict == intervals->verdict;
    if (!same) {
        int64_t since = state->since_ns == ABSENT ? t_ns : min64(state->since_ns, t_ns);
        close_at(intervals, since);
        intervals->since_ns = max64(since, intervals->since_ns);
        if (verdict == VERDICT_BLOCKED)
            intervals->since_ns = max64(intervals->since_ns, intervals->active_ns);
    }
    free(intervals->evidence);
    intervals->verdict = verdict;
    intervals->has_waits = verdict == VERDICT_BLOCKED && state->waiting_on.count;
    intervals->evidence =
        state->verdict == UNKNOWN_CHOICE ? NULL : evidence_of(state, intervals->has_waits);
}

void intervals_activity(struct state_intervals *intervals, int64_t t_ns)
{
    intervals->active_ns = t_ns;
    if (intervals->verdict == VERDICT_BLOCKED)
        close_at(intervals, t_ns);
}

void intervals_timeout(struct state_intervals *intervals, int64_t t_ns)
{
    if (intervals->timed_out)
        return;
    intervals->timed_out = true;
    if (t_ns - intervals->active_ns >= SILENT_NS)
        intervals->silent_since_ns = intervals->active_ns;
    bool waits = intervals->verdict == VERDICT_BLOCKED || intervals->verdict == INTERVAL_GPU_WAIT;
    bool progressing = waits && intervals->active_ns && t_ns - intervals->active_ns < SILENT_NS;
    intervals->timeout_verdict =
        intervals->evidence && !progressing ? intervals->verdict : UNKNOWN_CHOICE;
    int64_t length = t_ns - intervals->since_ns;
    if (intervals->evidence)
        intervals->until_timeout =
            (struct state_interval){length, length, intervals->since_ns,
                                    text_copy(text_of(intervals->evidence)), intervals->has_waits};
}

void intervals_finish(struct state_intervals *intervals, int64_t t_ns)
{
    close_at(intervals, t_ns);
}

void intervals_free(struct state_intervals *intervals)
{
    free(intervals->evidence);
    free(intervals->until_timeout.evidence);
    for (size_t i = 0; i < COUNT_OF(intervals->by_verdict); i++)
        free(intervals->by_verdict[i].evidence);
}
