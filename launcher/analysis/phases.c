/* Phase accounting. The CPU time between two samples is shared out in proportion to time. */
#include "analysis/phases.h"

#include "base/utf8.h"

static int64_t present_rss(const struct phases *phases)
{
    return phases->sampled ? phases->rss_bytes : ABSENT;
}

static struct phase *find(const struct phases *phases, struct text name)
{
    return map_find(&phases->by_name, utf8_cut(name, PHASE_NAME_MAX));
}

static struct phase *begin(struct phases *phases, struct text name, int64_t t_ns)
{
    struct phase *phase =
        map_obtain(&phases->by_name, utf8_cut(name, PHASE_NAME_MAX), sizeof *phase, PHASES_MAX);
    if (!phase) {
        phases->left_out++;
        return NULL;
    }
    if (!phase->count++) {
        phase->rss_start_bytes = present_rss(phases);
        phase->cpu_ns = phase->peak_rss_bytes = phase->rss_end_bytes = ABSENT;
    }
    phase->peak_rss_bytes = max64(phase->peak_rss_bytes, present_rss(phases));
    if (!phase->open++)
        phase->since_ns = t_ns;
    if (!phase->listed)
        buffer_append(&phases->active, &phase, sizeof(struct phase *));
    phase->listed = true;
    return phase;
}

/* Books the time that an open phase has run up to now. */
static void advance(struct phase *phase, int64_t t_ns)
{
    phase->wall_ns += t_ns - phase->since_ns;
    phase->unsampled_ns += t_ns - phase->since_ns;
    phase->since_ns = t_ns;
}

static void end(struct phases *phases, struct phase *phase, int64_t t_ns)
{
    if (!phase || !phase->open || --phase->open)
        return;
    advance(phase, t_ns);
    phase->rss_end_bytes = present_rss(phases);
}

bool phases_is_from_line(const struct phases *phases, struct text name)
{
    return phases->from_line && phases->from_line == find(phases, name);
}

const struct phase *phases_line(struct phases *phases, struct text name, int64_t t_ns)
{
    end(phases, phases->from_line, t_ns);
    return phases->from_line = begin(phases, name, t_ns);
}

void phases_mark(struct phases *phases, const struct mark_event *mark, int64_t t_ns)
{
    if (mark->kind == MARK_BEGIN)
        begin(phases, mark->name, t_ns);
    else if (mark->kind == MARK_END)
        end(phases, find(phases, mark->name), t_ns);
}

void phases_call(struct phases *phases, const struct call *call)
{
    buffer_each (struct phase *, phase, &phases->active)
        if ((*phase)->open)
            call_totals_add(map_obtain(&(*phase)->calls, text_of(call->op->name),
                                       sizeof(struct call_totals), SIZE_MAX),
                            call);
}

/* Shares out the CPU time since the last sample, and drops closed phases from the list. */
static void share_out_cpu(struct phases *phases, int64_t t_ns, int64_t cpu_ns)
{
    double rate =
        ratio(max64(difference64(cpu_ns, phases->sample_cpu_ns), 0), t_ns - phases->sample_t_ns);
    size_t kept = 0;
    buffer_each (struct phase *, listed, &phases->active) {
        struct phase *phase = *listed;
        if (phase->open)
            advance(phase, t_ns);
        if (cpu_ns != ABSENT)
            phase->cpu_ns = sum64(phase->cpu_ns, round64(rate * (double)phase->unsampled_ns));
        phase->unsampled_ns = 0;
        if (phase->open)
            BUFFER_ITEMS(&phases->active, struct phase *)[kept++] = phase;
        phase->listed = phase->open;
    }
    phases->active.size = kept * sizeof(struct phase *);
    phases->sample_t_ns = t_ns;
    phases->sample_cpu_ns = max64(phases->sample_cpu_ns, cpu_ns);
}

void phases_sample(struct phases *phases, const struct sample_event *sample, int64_t t_ns)
{
    int64_t spike = sample->hwm_bytes > phases->hwm_bytes ? sample->hwm_bytes : ABSENT;
    buffer_each (struct phase *, listed, &phases->active) {
        struct phase *phase = *listed;
        if (!phase->open)
            continue;
        phase->peak_rss_bytes = max64(phase->peak_rss_bytes, sample->rss_bytes);
        /* A new high-water mark is a phase's own only if it was open since the sample before. */
        if (phase->since_ns <= phases->sample_t_ns)
            phase->peak_rss_bytes = max64(phase->peak_rss_bytes, spike);
    }
    phases->hwm_bytes = max64(phases->hwm_bytes, sample->hwm_bytes);
    if (sample->rss_bytes != ABSENT) {
        phases->sampled = true;
        phases->rss_bytes = sample->rss_bytes;
    }
    share_out_cpu(phases, t_ns, sample->cpu_ns);
}

struct text phases_latest(const struct phases *phases)
{
    size_t count = BUFFER_COUNT(&phases->active, struct phase *);
    return count ? map_key(BUFFER_ITEMS(&phases->active, struct phase *)[count - 1])
                 : (struct text){0};
}

void phases_finish(struct phases *phases, int64_t t_ns, int64_t cpu_ns)
{
    map_each (struct phase, phase, &phases->by_name) {
        phase->open = phase->open > 0;
        end(phases, phase, t_ns);
    }
    share_out_cpu(phases, t_ns, cpu_ns);
}

void phases_free(struct phases *phases)
{
    map_each (struct phase, phase, &phases->by_name)
        map_free(&phase->calls);
    map_free(&phases->by_name);
    buffer_free(&phases->active);
}
