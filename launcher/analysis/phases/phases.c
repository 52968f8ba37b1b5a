/* Phase accounting. The CPU time between two samples is shared out in proportion to time. */
#include "analysis/phases/phases.h"

#include <stdlib.h>

#include "analysis/metrics/scan.h"
#include "base/utf8.h"

/* Past this many names, new ones that differ only in their numbers share one. */
#define NUMBERED_NAMES_MAX 10000
#define ENDED_MAX 32768
#define STACKS_MAX 20000 /* for all phases together */
#define LEAST_STACKS 16  /* for one */

struct ended {
    struct phase *phase;
    int64_t start_ns;
    int64_t end_ns;
};

static int64_t present_rss(const struct phases *phases)
{
    return phases->sampled ? phases->rss_bytes : ABSENT;
}

/* PyTorch's emit_nvtx makes names such as "aten::add, seq = 12, op_id = 345". Returns where such a
 * counter ends; `at` if there is none. */
static size_t skip_counter(struct text name, size_t at)
{
    static const char *const COUNTERS[] = {", seq = ", ", stashed seq = ", ", op_id = "};
    if (name.data[at] != ',')
        return at;
    for (size_t i = 0; i < COUNT_OF(COUNTERS); i++)
        if (has_at(name, at, COUNTERS[i]))
            return skip_digits(name, at + strlen(COUNTERS[i]));
    return has_at(name, at, ", input_op_ids = ") ? name.size : at;
}

/* Returns whether it has taken out a number. */
static bool put_name(struct buffer *out, struct text name, bool without_numbers)
{
    bool numbered = false;
    out->size = 0;
    for (size_t at = 0, end; at < name.size; at = end) {
        if ((end = skip_counter(name, at)) > at)
            continue;
        bool is_number = without_numbers && is_digit(name.data[at]);
        buffer_putc(out, (char)(is_number ? '#' : name.data[at]));
        end = is_number ? skip_digits(name, at) : at + 1;
        numbered |= is_number;
    }
    return numbered;
}

/* The name that a phase is grouped under. Valid until the next call. */
static struct text key_of(struct phases *phases, struct text name)
{
    name = utf8_cut(name, PHASE_NAME_MAX);
    struct text key = name;
    if (name.size && memchr(name.data, '=', name.size)) {
        put_name(&phases->name, name, false);
        key = buffer_text(&phases->name);
    }
    if (phases->by_name.count < NUMBERED_NAMES_MAX || map_find(&phases->by_name, key))
        return key;
    if (put_name(&phases->name, name, true))
        buffer_puts(&phases->name, " (the rest)");
    return buffer_text(&phases->name);
}

static struct phase *find(struct phases *phases, struct text name)
{
    return map_find(&phases->by_name, key_of(phases, name));
}

static void list(struct phases *phases, struct phase *phase)
{
    if (!phase->listed)
        buffer_append(&phases->active, &phase, sizeof(struct phase *));
    phase->listed = true;
}

static void count_start(struct phase *phase, int64_t rss_bytes)
{
    if (!phase->count++) {
        phase->rss_start_bytes = rss_bytes;
        phase->cpu_ns = phase->peak_rss_bytes = phase->rss_end_bytes = ABSENT;
        phase->peak_gpu_bytes = phase->gpu_busy_ns = phase->rss_growth_bytes = ABSENT;
    }
    if (!phase->open)
        phase->rss_last_start_bytes = rss_bytes;
    phase->peak_rss_bytes = max64(phase->peak_rss_bytes, rss_bytes);
}

static struct phase *obtain(struct phases *phases, struct text name)
{
    struct phase *phase =
        map_obtain(&phases->by_name, key_of(phases, name), sizeof *phase, PHASES_MAX);
    phases->left_out += !phase;
    return phase;
}

static struct phase *begin(struct phases *phases, struct phase *phase, int64_t t_ns)
{
    if (!phase)
        return NULL;
    count_start(phase, present_rss(phases));
    if (phases->gpu.is_taken)
        phase->peak_gpu_bytes = max64(phase->peak_gpu_bytes, phases->gpu.bytes);
    if (!phase->open++)
        phase->began_ns = phase->since_ns = t_ns;
    list(phases, phase);
    return phase;
}

/* Adds the time that an open phase has run up to now. */
static void advance(struct phase *phase, int64_t t_ns)
{
    phase->wall_ns += t_ns - phase->since_ns;
    phase->unsampled_ns += t_ns - phase->since_ns;
    phase->since_ns = t_ns;
}

static void remember_ended(struct phases *phases, struct ended ended)
{
    if (BUFFER_COUNT(&phases->ended, struct ended) == ENDED_MAX)
        buffer_drop_front(&phases->ended, ENDED_MAX / 2 * sizeof ended);
    buffer_append(&phases->ended, &ended, sizeof ended);
}

static void count_end(struct phase *phase, int64_t rss_bytes)
{
    phase->rss_end_bytes = rss_bytes;
    phase->rss_growth_bytes =
        sum64(phase->rss_growth_bytes, difference64(rss_bytes, phase->rss_last_start_bytes));
}

static void end(struct phases *phases, struct phase *phase, int64_t t_ns)
{
    if (!phase || !phase->open || --phase->open)
        return;
    advance(phase, t_ns);
    count_end(phase, present_rss(phases));
    if (phase != &phases->unnamed)
        remember_ended(phases, (struct ended){phase, phase->began_ns, t_ns});
}

bool phases_is_from_line(struct phases *phases, struct text name)
{
    return phases->from_line && phases->from_line == find(phases, name);
}

const struct phase *phases_line(struct phases *phases, struct text name, int64_t t_ns)
{
    phases_end_from_line(phases, t_ns);
    return phases->from_line = begin(phases, obtain(phases, name), t_ns);
}

void phases_end_from_line(struct phases *phases, int64_t t_ns)
{
    end(phases, phases->from_line, t_ns);
    phases->from_line = NULL;
}

static void free_phase(struct phase *phase)
{
    map_free(&phase->calls);
    map_free(&phase->kernels);
    weights_free(&phase->stacks);
    free(phase->top_function);
}

static size_t stacks_limit(const struct phases *phases)
{
    return LEAST_STACKS + STACKS_MAX / (phases->by_name.count + 1);
}

void phases_begin_unnamed(struct phases *phases, int64_t t_ns)
{
    free_phase(&phases->unnamed);
    phases->unnamed = (struct phase){.listed = phases->unnamed.listed};
    begin(phases, &phases->unnamed, t_ns);
}

const struct phase *phases_name_unnamed(struct phases *phases, struct text name, int64_t t_ns)
{
    struct phase *unnamed = &phases->unnamed;
    struct phase *phase = obtain(phases, name);
    end(phases, unnamed, t_ns);
    if (!phase)
        return NULL;
    count_start(phase, unnamed->rss_start_bytes);
    if (phase->open) /* a range of that name has the time already */
        return phase;
    phase->wall_ns = sum64(phase->wall_ns, unnamed->wall_ns);
    phase->unsampled_ns = sum64(phase->unsampled_ns, unnamed->unsampled_ns);
    phase->cpu_ns = sum64(phase->cpu_ns, unnamed->cpu_ns);
    phase->peak_rss_bytes = max64(phase->peak_rss_bytes, unnamed->peak_rss_bytes);
    count_end(phase, unnamed->rss_end_bytes);
    phase->peak_gpu_bytes = max64(phase->peak_gpu_bytes, unnamed->peak_gpu_bytes);
    phase->gpu_busy_ns = sum64(phase->gpu_busy_ns, unnamed->gpu_busy_ns);
    remember_ended(phases, (struct ended){phase, unnamed->began_ns, t_ns});
    weights_join(&phase->stacks, &unnamed->stacks, stacks_limit(phases));
    map_each (const struct kernel, kernel, &unnamed->kernels)
        kernels_add(&phase->kernels, map_key(kernel), *kernel);
    map_each (const struct call_totals, totals, &unnamed->calls)
        call_totals_join(map_obtain(&phase->calls, map_key(totals), sizeof *totals, SIZE_MAX),
                         totals);
    list(phases, phase);
    return phase;
}

void phases_mark(struct phases *phases, const struct mark_event *mark, int64_t t_ns)
{
    if (mark->kind == MARK_BEGIN)
        begin(phases, obtain(phases, mark->name), t_ns);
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

/* A phase that began after `start_ns` gets none, since some would be its predecessor's. */
void phases_profile(struct phases *phases, const struct weights *stacks, int64_t start_ns)
{
    buffer_each (struct phase *, phase, &phases->active)
        if ((*phase)->open && (*phase)->began_ns <= start_ns)
            weights_join(&(*phase)->stacks, stacks, stacks_limit(phases));
}

/* A phase that holds only a part of their time gets a share. */
static void add_kernels(struct ended to, struct text name, struct kernel sum, int64_t start_ns,
                        int64_t end_ns)
{
    double share =
        ratio(min64(to.end_ns, end_ns) - max64(to.start_ns, start_ns), end_ns - start_ns);
    if (share > 0)
        kernels_add(&to.phase->kernels, name,
                    (struct kernel){round64(share * (double)sum.count),
                                    round64(share * (double)sum.total_ns), ABSENT});
}

void phases_kernels(struct phases *phases, struct text name, struct kernel sum, int64_t start_ns,
                    int64_t end_ns)
{
    buffer_each (struct phase *, phase, &phases->active)
        if ((*phase)->open)
            add_kernels((struct ended){*phase, (*phase)->began_ns, end_ns}, name, sum, start_ns,
                        end_ns);
    const struct ended *ended = BUFFER_ITEMS(&phases->ended, struct ended);
    for (size_t i = BUFFER_COUNT(&phases->ended, struct ended); i-- && ended[i].end_ns > start_ns;)
        add_kernels(ended[i], name, sum, start_ns, end_ns);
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
        if (phases->gpu.is_taken && phases->gpu.percent != ABSENT)
            phase->gpu_busy_ns = sum64(phase->gpu_busy_ns, round64(ratio(phases->gpu.percent, 100) *
                                                                   (double)phase->unsampled_ns));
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
        phase->peak_gpu_bytes = max64(phase->peak_gpu_bytes, sample->gpu_own_bytes);
        if (phase->rss_start_bytes == ABSENT && !t_ns) /* it was carried into a window */
            phase->rss_start_bytes = phase->rss_last_start_bytes = sample->rss_bytes;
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
    phases->gpu = (struct gpu_reading){true, sample->gpu_own_bytes, sample->gpu_util_percent};
}

struct text phases_latest(const struct phases *phases)
{
    struct phase *const *active = BUFFER_ITEMS(&phases->active, struct phase *);
    for (size_t i = BUFFER_COUNT(&phases->active, struct phase *); i-- > 0;)
        if (active[i] != &phases->unnamed)
            return map_key(active[i]);
    return (struct text){0};
}

void phases_finish(struct phases *phases, int64_t t_ns, int64_t cpu_ns)
{
    map_each (struct phase, phase, &phases->by_name) {
        phase->unended = phase->open - (phase == phases->from_line); /* that one has no end */
        phase->open = phase->open > 0;
        end(phases, phase, t_ns);
    }
    share_out_cpu(phases, t_ns, cpu_ns);
}

void phases_free(struct phases *phases)
{
    map_each (struct phase, phase, &phases->by_name)
        free_phase(phase);
    map_free(&phases->by_name);
    free_phase(&phases->unnamed);
    buffer_free(&phases->ended);
    buffer_free(&phases->active);
    buffer_free(&phases->name);
}
