/* Which readings are taken, and which become samples. */
#include "tests/unit/job.h"

#define SMALL (4 * KIB) /* well under a step at 100 MiB */

static int64_t rss_of(size_t n)
{
    return nth_event(EVENT_SAMPLE, n)->sample.rss_bytes;
}

static void read_rss(int64_t above_100_mib)
{
    process_of(ROOT)->rss_bytes = 100 * MIB + above_100_mib;
    tick();
}

static void an_unchanged_job_is_written_once_a_second(void)
{
    start_job(ABSENT);
    pass_time(10 * SECOND);
    CHECK(count_events(EVENT_SAMPLE) >= 10 && count_events(EVENT_SAMPLE) <= 12);
    CHECK(process_of(ROOT)->readings >= 1000);
}

static void a_change_in_cpu_use_is_written_and_a_steady_rate_is_not(void)
{
    struct fake_process *root = start_job(ABSENT);
    pass_time(100 * MS);
    for (int i = 0; i < 70; i++) {
        root->cpu_ns += 10 * MS;
        tick();
    }
    CHECK(count_events(EVENT_SAMPLE) >= 2 && count_events(EVENT_SAMPLE) <= 3);
    CHECK_EQUAL(nth_event(EVENT_SAMPLE, 1)->sample.cpu_ns, 10 * MS);
}

static void a_small_extreme_is_written_at_its_own_time(int64_t direction)
{
    start_job(ABSENT);
    read_rss(0);
    read_rss(direction * SMALL);
    read_rss(direction * 2 * SMALL);
    int64_t t_ns = emitter_now(&job.emitter);
    read_rss(0);
    CHECK_EQUAL(count_events(EVENT_SAMPLE), 1);
    read_rss(-direction * 10 * MIB);
    CHECK_EQUAL(count_events(EVENT_SAMPLE), 3);
    CHECK_EQUAL(rss_of(1), 100 * MIB + direction * 2 * SMALL);
    CHECK_EQUAL(nth_event(EVENT_SAMPLE, 1)->t_ns, t_ns);
    CHECK_EQUAL(nth_event(EVENT_SAMPLE, 1)->sample.anon_bytes, ABSENT);
}

static void an_unwritten_extreme_does_not_follow_a_trim(void)
{
    start_job(ABSENT);
    read_rss(0);
    read_rss(SMALL);
    samples_before_release(&job.watch.samples);
    CHECK_EQUAL(count_events(EVENT_SAMPLE), 2);
    read_rss(-90 * MIB);
    CHECK_EQUAL(rss_of(2), 10 * MIB);
}

static void an_unwritten_extreme_is_written_at_the_end_but_not_once_it_is_passed(void)
{
    start_job(ABSENT);
    read_rss(0);
    read_rss(SMALL);
    read_rss(10 * MIB);
    CHECK_EQUAL(count_events(EVENT_SAMPLE), 2);
    read_rss(10 * MIB + SMALL);
    read_rss(10 * MIB);
    CHECK_EQUAL(end_job().peak_rss_bytes, 110 * MIB + SMALL);
    CHECK_EQUAL(rss_of(2), 110 * MIB + SMALL);
}

static void a_reading_that_was_delayed_counts_only_for_the_peak(void)
{
    start_job(ABSENT);
    read_rss(0);
    job.hold_up_ns = 50 * MS;
    read_rss(900 * MIB);
    read_rss(0);
    CHECK_EQUAL(count_events(EVENT_SAMPLE), 1);
    CHECK_EQUAL(end_job().peak_rss_bytes, 1000 * MIB);
}

static void a_fixed_interval_writes_each_reading_on_its_grid(void)
{
    start_job(250 * MS);
    pass_time(SECOND);
    CHECK_EQUAL(count_events(EVENT_SAMPLE), 5);
    for (size_t i = 1; i < 5; i++)
        CHECK_EQUAL(nth_event(EVENT_SAMPLE, i)->t_ns, (int64_t)i * 250 * MS);
}

static void lines_get_extra_readings_within_a_budget(void)
{
    struct fake_process *root = start_job(ABSENT);
    tick();
    for (int i = 0; i < 1000; i++) {
        job.now += 2 * MS;
        samples_before_text(&job.watch.samples, emitter_now(&job.emitter));
    }
    CHECK_EQUAL(root->readings, 1 + 100);
}

static void start_tree(int size, int64_t reading_cost_ns)
{
    start_job(ABSENT);
    job.reading_cost_ns = reading_cost_ns;
    for (pid_t pid = ROOT + 1; pid < ROOT + size; pid++) {
        start_process(pid, ROOT);
        hear(WIRE_LOADED, pid, 0, "worker");
    }
}

static void the_interval_grows_with_the_cost(void)
{
    start_tree(10, 100 * MICROSECOND); /* a tick takes 1 ms, which is 2% of 50 ms */
    pass_time(20 * SECOND);
    int64_t before = job.now;
    tick();
    CHECK(job.now - before > 45 * MS && job.now - before <= 50 * MS);
    end_job();
    CHECK(has_note("interval_stretched"));

    start_tree(10, 10 * MICROSECOND);
    pass_time(20 * SECOND);
    CHECK_EQUAL(job.watch.due - job.now, DEFAULT_INTERVAL);
    end_job();
    CHECK(!has_note("interval_stretched"));
}

static void idle_processes_take_turns_only_in_a_large_tree(int size, bool skipped)
{
    start_tree(size, 0);
    struct fake_process *busy = process_of(ROOT + 1);
    struct fake_process *idle = process_of(ROOT + 2);
    for (int i = 0; i < 200; i++) {
        if (i == 120)
            busy->readings = idle->readings = 0;
        busy->cpu_ns += 10 * MS;
        tick();
    }
    CHECK(busy->readings >= 80);
    CHECK(skipped ? idle->readings >= 10 && idle->readings <= 12 : idle->readings == 80);

    idle->alive = false;
    busy->rss_bytes += GIB;
    tick();
    const struct event *last = nth_event(EVENT_SAMPLE, count_events(EVENT_SAMPLE) - 1);
    CHECK_EQUAL(last->sample.procs, size - 1);
    CHECK_EQUAL(last->sample.rss_bytes, (size - 1) * 100 * MIB + GIB);
}

static bool unsettled_after(int64_t ended_at, int64_t ns, int64_t cpu_ns)
{
    job.now += ns;
    process_of(ROOT + 1)->cpu_ns += cpu_ns;
    return watch_count_running(&job.watch) && watch_survivors_unsettled(&job.watch, ended_at);
}

static void a_survivor_gets_a_moment_to_leave_and_its_work_is_not_counted(void)
{
    enum { SLEEPS, WORKS, WAITS_FOR_A_CPU };
    for (int kind = SLEEPS; kind <= WAITS_FOR_A_CPU; kind++) {
        start_tree(2, 0);
        hear(WIRE_LOADED, ROOT, 0, "job");
        tick();
        process_of(ROOT)->alive = false;
        process_of(ROOT + 1)->stat.state = kind == SLEEPS ? 'S' : 'R';
        int64_t ended_at = job.now;
        CHECK_EQUAL(unsettled_after(ended_at, 0, 0), kind != SLEEPS);
        process_of(ROOT + 1)->rss_bytes = GIB;
        CHECK_EQUAL(unsettled_after(ended_at, 70 * MS, kind == WORKS ? 70 * MS : 0),
                    kind == WAITS_FOR_A_CPU);
        CHECK(!unsettled_after(ended_at, 200 * MS, 0));
        watch_note_survivors(&job.watch, true);
        struct exit_event exit = end_job();
        CHECK(has_note("survivors") && exit.cpu_ns == 0 && exit.peak_rss_bytes == 200 * MIB);
    }
}

int main(void)
{
    an_unchanged_job_is_written_once_a_second();
    a_change_in_cpu_use_is_written_and_a_steady_rate_is_not();
    a_small_extreme_is_written_at_its_own_time(1);
    a_small_extreme_is_written_at_its_own_time(-1);
    an_unwritten_extreme_does_not_follow_a_trim();
    an_unwritten_extreme_is_written_at_the_end_but_not_once_it_is_passed();
    a_reading_that_was_delayed_counts_only_for_the_peak();
    a_fixed_interval_writes_each_reading_on_its_grid();
    lines_get_extra_readings_within_a_budget();
    the_interval_grows_with_the_cost();
    idle_processes_take_turns_only_in_a_large_tree(30, true);
    idle_processes_take_turns_only_in_a_large_tree(10, false);
    a_survivor_gets_a_moment_to_leave_and_its_work_is_not_counted();
    return 0;
}
