/* Turns state records into stretches of time. */
#include "analysis/intervals.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/utf8.h"

#define EVIDENCE_MAX 4096
#define SILENT_NS (750 * MILLISECOND) /* longer than the gap between two output records */

static void close_at(struct stretches *stretches, int64_t t_ns)
{
    if (!stretches->evidence || t_ns <= stretches->since_ns)
        return;
    struct stretch *stretch = &stretches->by_verdict[stretches->verdict];
    int64_t length = t_ns - stretches->since_ns;
    stretch->total_ns += length;
    if (length > stretch->longest_ns) {
        stretch->longest_ns = length;
        stretch->longest_since_ns = stretches->since_ns;
        free(stretch->evidence);
        stretch->evidence = text_copy(text_of(stretches->evidence));
        stretch->has_waits = stretches->has_waits;
    }
    stretches->since_ns = t_ns;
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

void stretches_state(struct stretches *stretches, const struct state_event *state, int64_t t_ns)
{
    bool on_gpu = state->gpu_wait && state->verdict != UNKNOWN_CHOICE;
    bool idle = state->idle && state->verdict == VERDICT_BLOCKED;
    int verdict = on_gpu ? STRETCH_GPU_WAIT : idle ? STRETCH_IDLE : state->verdict;
    bool same = stretches->evidence && verdict == stretches->verdict;
    if (!same) {
        int64_t since = state->since_ns == ABSENT ? t_ns : min64(state->since_ns, t_ns);
        close_at(stretches, since);
        stretches->since_ns = max64(since, stretches->since_ns);
        if (verdict == VERDICT_BLOCKED)
            stretches->since_ns = max64(stretches->since_ns, stretches->active_ns);
    }
    free(stretches->evidence);
    stretches->verdict = verdict;
    stretches->has_waits = verdict == VERDICT_BLOCKED && state->waiting_on.count;
    stretches->evidence =
        state->verdict == UNKNOWN_CHOICE ? NULL : evidence_of(state, stretches->has_waits);
}

void stretches_activity(struct stretches *stretches, int64_t t_ns)
{
    stretches->active_ns = t_ns;
    if (stretches->verdict == VERDICT_BLOCKED)
        close_at(stretches, t_ns);
}

void stretches_timeout(struct stretches *stretches, int64_t t_ns)
{
    if (stretches->timed_out)
        return;
    stretches->timed_out = true;
    bool waits = stretches->verdict == VERDICT_BLOCKED || stretches->verdict == STRETCH_GPU_WAIT;
    bool progressing = waits && stretches->active_ns && t_ns - stretches->active_ns < SILENT_NS;
    stretches->timeout_verdict =
        stretches->evidence && !progressing ? stretches->verdict : UNKNOWN_CHOICE;
    int64_t length = t_ns - stretches->since_ns;
    if (stretches->evidence)
        stretches->until_timeout =
            (struct stretch){length, length, stretches->since_ns,
                             text_copy(text_of(stretches->evidence)), stretches->has_waits};
}

void stretches_finish(struct stretches *stretches, int64_t t_ns)
{
    close_at(stretches, t_ns);
}

void stretches_free(struct stretches *stretches)
{
    free(stretches->evidence);
    free(stretches->until_timeout.evidence);
    for (size_t i = 0; i < COUNT_OF(stretches->by_verdict); i++)
        free(stretches->by_verdict[i].evidence);
}
