/* Only later samples show whether one is an extreme, and by then a line may have followed it. So
 * while the budget is overdrawn, a sample and all events after it wait in a queue. When the budget
 * has recovered, some of the samples are dropped and the rest is passed on, with its true times and
 * order. Other events are never dropped.
 *
 * Each start or end of a phase divides the queue into segments. These samples stay:
 *
 * - Of each segment, the highest and the last. They give each phase its peak, start and end.
 * - Of the queue, the lowest, and those with the run's highest swap, PSS and so on.
 *
 * Those are kept even if they exceed the budget, which happens only with very many phases. */
#include "timeline/thinning.h"

#include "timeline/encode.h"

#define BYTES_A_SECOND 4000 /* 14.4 MB an hour */
#define BUDGET_MAX_BYTES (10 * BYTES_A_SECOND)
#define DEBT_MAX_BYTES (60 * BYTES_A_SECOND)
#define WAIT_AT_MOST (500 * MILLISECOND)
#define QUEUE_MAX 4096
#define COPIED_MAX_BYTES ((size_t)MIB)
#define ABRIDGED_SHARES 8
/* Over a longer gap between samples, CPU use may have changed with the phase. */
#define CLOSE_WITHIN (50 * MILLISECOND)

enum fate { FATE_DROPPED, FATE_ABRIDGED, FATE_WHOLE };

struct queued {
    struct event event;
    enum fate fate;
    bool ends_segment;
};

static const size_t HIGHEST_KEPT[] = {
#define AT(field) offsetof(struct event, sample.field)
    AT(rss_bytes),          AT(procs),
    AT(swap_bytes),         AT(pss_bytes),
    AT(shmem_bytes),        AT(hugetlb_bytes),
    AT(cgroup_tmpfs_bytes), AT(machine_tmpfs_bytes),
    AT(memory_pressure_ns), AT(gpu_memory_bytes),
    AT(gpu_own_bytes),      AT(gpu_util_percent),
    AT(unique_bytes),       AT(lazy_bytes),
    AT(thp_bytes),
};

static int64_t *value_at(const struct event *sample, size_t offset)
{
    return (int64_t *)(void *)((char *)sample + offset);
}

static void refill(struct thinning *thinning, int64_t t_ns)
{
    int64_t earned_bytes = t_ns / (SECOND / BYTES_A_SECOND);
    if (earned_bytes <= thinning->earned_bytes)
        return;
    thinning->budget_bytes =
        min64(thinning->budget_bytes + earned_bytes - thinning->earned_bytes, BUDGET_MAX_BYTES);
    thinning->earned_bytes = earned_bytes;
}

static void pay_for(struct thinning *thinning, const struct event *event)
{
    thinning->scratch.size = 0;
    encode_event(&thinning->scratch, event);
    thinning->budget_bytes =
        max64(thinning->budget_bytes - (int64_t)thinning->scratch.size, -DEBT_MAX_BYTES);
}

static void pass_on(struct thinning *thinning, const struct event *event)
{
    bool is_sample = event->type == EVENT_SAMPLE;
    if (event->t_ns >= THINNING_FROM && thinning->wanted &&
        (is_sample || (event->type == EVENT_USAGE && event->usage.rss_bytes != ABSENT)))
        pay_for(thinning, event);
    for (size_t i = 0; is_sample && i < COUNT_OF(HIGHEST_KEPT); i++) {
        int64_t *highest = value_at(&thinning->highest, HIGHEST_KEPT[i]);
        *highest = max64(*highest, *value_at(event, HIGHEST_KEPT[i]));
    }
    thinning->sink.accept(thinning->sink.context, event);
}

static void keep(struct queued *sample, enum fate fate)
{
    if (sample && sample->fate < fate)
        sample->fate = fate;
}

static void keep_highest_of_run(const struct thinning *thinning, size_t offset)
{
    int64_t highest = *value_at(&thinning->highest, offset);
    struct queued *best = NULL;
    buffer_each (struct queued, item, &thinning->queue) {
        if (item->event.type == EVENT_SAMPLE && *value_at(&item->event, offset) > highest) {
            highest = *value_at(&item->event, offset);
            best = item;
        }
    }
    keep(best, FATE_WHOLE);
}

/* The samples of one segment that may yet be kept. */
struct segment {
    struct queued *highest;
    struct queued *last;
    struct queued *spike; /* the last with a new high-water mark that its RSS does not show */
    struct queued *before_spike;
};

static void close_segment(struct segment *segment)
{
    keep(segment->highest, FATE_ABRIDGED);
    keep(segment->last, FATE_ABRIDGED);
    /* A spike counts for a phase only if it lies between two samples of that phase. */
    if (segment->spike &&
        segment->spike->event.sample.hwm_bytes > segment->highest->event.sample.rss_bytes) {
        keep(segment->spike, FATE_ABRIDGED);
        keep(segment->before_spike, FATE_ABRIDGED);
    }
    *segment = (struct segment){0};
}

static void add_to_segment(struct thinning *thinning, struct segment *segment, struct queued *item)
{
    const struct sample_event *sample = &item->event.sample;
    if (!segment->last && item->event.t_ns - thinning->sample_t_ns > CLOSE_WITHIN)
        keep(item, FATE_ABRIDGED);
    if (sample->hwm_bytes > max64(thinning->hwm_bytes, sample->rss_bytes)) {
        /* If the phase has only just begun, keep this sample, or its spike would seem to be a later
         * sample's. */
        keep(segment->last ? NULL : item, FATE_ABRIDGED);
        segment->spike = item;
        segment->before_spike = segment->last;
    }
    if (!segment->highest || sample->rss_bytes > segment->highest->event.sample.rss_bytes)
        segment->highest = item;
    segment->last = item;
}

static void note_sample(struct thinning *thinning, const struct event *sample)
{
    thinning->hwm_bytes = max64(thinning->hwm_bytes, sample->sample.hwm_bytes);
    thinning->sample_t_ns = sample->t_ns;
}

static void choose_samples(struct thinning *thinning)
{
    struct segment segment = {0};
    struct queued *lowest = NULL;
    struct queued *last = NULL;
    buffer_each (struct queued, item, &thinning->queue) {
        if (item->ends_segment)
            close_segment(&segment);
        if (item->event.type != EVENT_SAMPLE)
            continue;
        add_to_segment(thinning, &segment, item);
        note_sample(thinning, &item->event);
        if (!lowest || item->event.sample.rss_bytes < lowest->event.sample.rss_bytes)
            lowest = item;
        last = item;
    }
    close_segment(&segment);
    keep(lowest, FATE_ABRIDGED);
    keep(last, FATE_WHOLE);
    for (size_t i = 0; i < COUNT_OF(HIGHEST_KEPT); i++)
        keep_highest_of_run(thinning, HIGHEST_KEPT[i]);
}

static void abridge(struct sample_event *sample)
{
    sample->anon_bytes = sample->file_bytes = sample->shmem_bytes = sample->swap_bytes = ABSENT;
    sample->faults = sample->major_faults = ABSENT;
    sample->read_bytes = sample->write_bytes = sample->write_calls = ABSENT;
    sample->rss_by_pid.count = min_size(sample->rss_by_pid.count, ABRIDGED_SHARES);
}

static void drain(struct thinning *thinning)
{
    if (!thinning->queue.size)
        return;
    choose_samples(thinning);
    bool dropped = false;
    buffer_each (struct queued, item, &thinning->queue) {
        if (item->event.type == EVENT_SAMPLE) {
            item->event.sample.after_thinning = dropped;
            dropped = item->fate == FATE_DROPPED;
        }
        if (item->fate == FATE_ABRIDGED)
            abridge(&item->event.sample);
        if (item->fate != FATE_DROPPED)
            pass_on(thinning, &item->event);
    }
    pool_free(&thinning->copies);
    thinning->queue.size = 0;
}

static bool changes_phase(struct thinning *thinning, const struct event *event)
{
    if (event->type == EVENT_LINE)
        return patterns_match(&thinning->phase_lines, event->line.text).data;
    return event->type == EVENT_MARK && event->mark.kind != MARK_POINT;
}

static void enqueue(struct thinning *thinning, const struct event *event)
{
    bool is_sample = event->type == EVENT_SAMPLE;
    struct queued item = {event_copy(event, &thinning->copies, SIZE_MAX),
                          is_sample ? FATE_DROPPED : FATE_WHOLE,
                          thinning->segment_has_sample && changes_phase(thinning, event)};
    thinning->segment_has_sample =
        is_sample || (thinning->segment_has_sample && !item.ends_segment);
    buffer_append(&thinning->queue, &item, sizeof item);
}

/* The launcher may stop or end after one of these, so it must not wait in the queue. */
static bool is_urgent(const struct thinning *thinning, const struct event *event)
{
    return event->type == EVENT_NOTE || event->type == EVENT_STATE || event->type == EVENT_EXIT ||
           (event->type == EVENT_LINE && thinning->is_live);
}

static void accept_run(struct thinning *thinning, const struct run_event *run)
{
    thinning->wanted = run->interval_ns == ABSENT;
    char problem[128]; /* unused, since the options have been checked */
    const struct text_list lists[] = {run->phase, run->phase_end};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < lists[list].count; i++)
            patterns_add(&thinning->phase_lines, lists[list].items[i], problem, sizeof problem);
}

static void accept(void *context, const struct event *event)
{
    struct thinning *thinning = context;
    if (event->type == EVENT_RUN)
        accept_run(thinning, &event->run);
    if (thinning->queue.size || event->type == EVENT_SAMPLE)
        thinning_tend(thinning, event->t_ns);
    if (thinning->queue.size && is_urgent(thinning, event))
        drain(thinning);
    if (thinning->queue.size || (event->type == EVENT_SAMPLE && thinning->budget_bytes < 0)) {
        enqueue(thinning, event);
        return;
    }
    if (event->type == EVENT_SAMPLE)
        note_sample(thinning, event);
    pass_on(thinning, event);
}

struct sink thinning_init(struct thinning *thinning, struct sink sink, bool is_live)
{
    *thinning = (struct thinning){
        .sink = sink, .is_live = is_live, .highest = event_blank(EVENT_SAMPLE, 0)};
    return (struct sink){accept, thinning};
}

void thinning_tend(struct thinning *thinning, int64_t t_ns)
{
    refill(thinning, t_ns);
    const struct queued *first = BUFFER_ITEMS(&thinning->queue, struct queued);
    if (thinning->queue.size &&
        (thinning->budget_bytes >= 0 || t_ns - first->event.t_ns >= WAIT_AT_MOST ||
         BUFFER_COUNT(&thinning->queue, struct queued) >= QUEUE_MAX ||
         thinning->copies.bytes >= COPIED_MAX_BYTES))
        drain(thinning);
}

void thinning_free(struct thinning *thinning)
{
    patterns_free(&thinning->phase_lines);
    buffer_free(&thinning->queue);
    pool_free(&thinning->copies);
    buffer_free(&thinning->scratch);
}
