/* A long run is thinned to its budget, and the analysis comes to the same figures as without. */
#include <stdio.h>

#include "analysis/analysis.h"
#include "tests/unit/check.h"
#include "timeline/encode.h"
#include "timeline/thinning.h"

#define TICK (10 * MILLISECOND)
#define MEASURED_NS (300 * SECOND)
#define HOUR (3600 * SECOND)
#define PROMISED_BYTES_AN_HOUR 20e6

struct job {
    int processes;
    int64_t growth_bytes; /* at each tick */
    int ticks_a_phase;    /* on average; 0 for no phases */
    bool by_marks;
    bool by_last_lines; /* --phase-end */
    int64_t interval_ns;
    bool live;
};

static struct {
    struct analysis *whole;
    struct analysis *thinned;
    struct sink sink;
    int64_t now;
    int64_t passed_t_ns;
    int64_t longest_wait_ns;
    int64_t longest_line_wait_ns;
    int64_t lines_sent;
    int64_t lines_passed;
    int64_t early_samples;
    int64_t late_bytes;
    int64_t flagged;
} test;

static void take(void *context, const struct event *event)
{
    (void)context;
    CHECK(event->t_ns >= test.passed_t_ns);
    test.passed_t_ns = event->t_ns;
    test.longest_wait_ns = max64(test.longest_wait_ns, test.now - event->t_ns);
    analysis_accept(test.thinned, event);
    if (event->type == EVENT_LINE) {
        test.longest_line_wait_ns = max64(test.longest_line_wait_ns, test.now - event->t_ns);
        CHECK_EQUAL(event->line.text.data[event->line.text.size - 1],
                    'a' + test.lines_passed++ % 26);
    }
    if (event->type != EVENT_SAMPLE)
        return;
    struct buffer record = {0};
    encode_event(&record, event);
    test.early_samples += event->t_ns < THINNING_FROM;
    test.late_bytes += event->t_ns < THINNING_FROM ? 0 : (int64_t)record.size;
    test.flagged += event->sample.after_thinning;
    buffer_free(&record);
}

static void send(const struct event *event)
{
    analysis_accept(test.whole, event);
    test.sink.accept(test.sink.context, event);
}

static void send_line(const char *words, int64_t number)
{
    char text[64];
    snprintf(text, sizeof text, "%s %d %c", words, (int)number,
             (char)('a' + test.lines_sent++ % 26));
    struct event event = event_blank(EVENT_LINE, test.now);
    event.line.stream = STREAM_STDOUT;
    event.line.text = text_of(text);
    send(&event);
}

static void send_mark(enum mark_kind kind, int64_t number)
{
    char name[32];
    snprintf(name, sizeof name, "%d", (int)number);
    struct event event = event_blank(EVENT_MARK, test.now);
    event.mark.kind = (int)kind;
    event.mark.name = text_of(name);
    send(&event);
}

static void send_sample(const struct job *job, struct sample_event *sample)
{
    static struct share shares[SHARES_MAX];
    int64_t floor = 100 * MIB + job->growth_bytes * (test.now / TICK);
    floor -= test.now > THINNING_FROM + SECOND ? 90 * MIB : 0; /* for a late minimum */
    bool highest = (sample->rss_bytes = floor + below(job->growth_bytes ? 2 : GIB)) >
                   test.whole->memory.peak_bytes;
    size_t count = min_size((size_t)job->processes, highest ? SHARES_MAX : 8);
    for (size_t i = 0; i < count; i++)
        shares[i] = (struct share){1000000 + (int64_t)i, sample->rss_bytes / job->processes};
    sample->rss_by_pid = (struct share_list){shares, count};
    sample->procs = job->processes;
    sample->cpu_ns = test.now;
    sample->anon_bytes = sample->data_bytes = sample->rss_bytes;
    sample->file_bytes = sample->shmem_bytes = 10 * MIB;
    sample->faults = sample->read_bytes = sample->write_bytes = test.now / 1000;
    sample->major_faults = sample->write_calls = test.now / SECOND;
    sample->swap_bytes = below(GIB);
    sample->hwm_bytes = max64(sample->hwm_bytes, sample->rss_bytes) + (below(500) ? 0 : MIB);
    struct event event = {EVENT_SAMPLE, test.now, .sample = *sample};
    send(&event);
}

static void play(const struct job *job, struct thinning *thinning)
{
    struct sample_event sample = event_blank(EVENT_SAMPLE, 0).sample;
    int64_t phase = 0;
    for (test.now = 0; test.now < THINNING_FROM + MEASURED_NS; test.now += TICK / 2) {
        send_sample(job, &sample);
        test.now += TICK / 2;
        send_line("progress", phase);
        if (job->ticks_a_phase && !below(job->ticks_a_phase)) {
            if (job->by_marks)
                send_mark(MARK_END, phase);
            phase++;
            if (job->by_marks)
                send_mark(MARK_BEGIN, phase);
            else
                send_line("step", phase);
        }
    }
    test.now += SECOND / 2;
    thinning_tend(thinning, test.now);
    CHECK_EQUAL(test.lines_passed, test.lines_sent);
}

static void check_same_figures(const struct analysis *whole, const struct analysis *thinned)
{
#define SAME(a, b, field) CHECK_EQUAL((a)->field, (b)->field)
    SAME(whole, thinned, peak_rss_bytes);
    SAME(whole, thinned, cpu_ns);
    SAME(whole, thinned, memory.peak_bytes);
    SAME(whole, thinned, memory.peak_t_ns);
    SAME(whole, thinned, memory.min_bytes);
    SAME(whole, thinned, memory.last_bytes);
    SAME(whole, thinned, memory.parts.file_bytes);
    SAME(whole, thinned, memory.highest.swap_bytes);
    SAME(whole, thinned, processes.at_peak_count);
    SAME(whole, thinned, phases.by_name.count);
    map_each (const struct phase, phase, &whole->phases.by_name) {
        const struct phase *other = map_find(&thinned->phases.by_name, map_key(phase));
        SAME(phase, other, peak_rss_bytes);
        SAME(phase, other, rss_start_bytes);
        SAME(phase, other, rss_end_bytes);
    }
}

/* Returns the bytes an hour that samples take once thinning has begun. */
static double record(struct job job)
{
    memset(&test, 0, sizeof test);
    test.whole = analysis_new((struct line_rules){0}, (struct span_sink){0});
    test.thinned = analysis_new((struct line_rules){0}, (struct span_sink){0});
    struct thinning thinning;
    test.sink = thinning_init(&thinning, (struct sink){take, NULL}, job.live);
    struct event run = event_blank(EVENT_RUN, 0);
    struct text pattern = text_of("^step ([0-9]+)");
    *(job.by_last_lines ? &run.run.phase_end : &run.run.phase) = (struct text_list){&pattern, 1};
    run.run.interval_ns = job.interval_ns ? job.interval_ns : ABSENT;
    send(&run);
    play(&job, &thinning);
    thinning_free(&thinning);

    analysis_finish(test.whole);
    analysis_finish(test.thinned);
    check_same_figures(test.whole, test.thinned);
    CHECK(!job.ticks_a_phase || test.whole->phases.by_name.count > 100);
    CHECK_EQUAL(test.early_samples, THINNING_FROM / TICK);
    CHECK(test.longest_wait_ns <= SECOND);
    analysis_free(test.whole);
    analysis_free(test.thinned);
    return (double)test.late_bytes * HOUR / MEASURED_NS;
}

int main(void)
{
    CHECK(record((struct job){.processes = 1}) < PROMISED_BYTES_AN_HOUR && test.flagged);
    CHECK(record((struct job){.processes = 64, .growth_bytes = MIB}) < PROMISED_BYTES_AN_HOUR);
    CHECK(record((struct job){.processes = 1, .ticks_a_phase = 20}) < PROMISED_BYTES_AN_HOUR);
    CHECK(record((struct job){.processes = 8, .ticks_a_phase = 50, .by_marks = true}) <
          PROMISED_BYTES_AN_HOUR);
    record((struct job){.processes = 1, .ticks_a_phase = 5, .by_last_lines = true});
    record((struct job){.processes = 1, .interval_ns = TICK});
    CHECK(!test.flagged && !test.longest_wait_ns);
    record((struct job){.processes = 1, .live = true});
    CHECK(!test.longest_line_wait_ns);
    return 0;
}
