/* Verdicts on figures that a test cannot safely bring about, such as paging and throttling. */
#include "inspect/diagnose/verdict.h"

#include <fcntl.h>
#include <unistd.h>

#include "tests/unit/check.h"
#include "timeline/reader.h"

#define MS MILLISECOND
#define SEEN(...)                                                                         \
    (struct observation)                                                                  \
    {                                                                                     \
        .window_ns = SECOND, .processes = 1, .threads = 4, .allowed_cpus = 2, __VA_ARGS__ \
    }

static void expect(enum verdict verdict, const char *words, struct observation seen)
{
    struct buffer text = {0};
    verdict_explain(&text, verdict_judge(&seen), &seen);
    puts(buffer_string(&text));
    fflush(stdout);
    CHECK_EQUAL(verdict_judge(&seen), verdict);
    CHECK(says(&text, words));
    buffer_free(&text);
}

static void paging(void)
{
    expect(VERDICT_PAGING, "2400 major faults a second, with 3.0 GiB swapped out",
           SEEN(.cpu_ns = 150 * MS, .major_faults = 2400, .swap_bytes = 3 * GIB,
                .memory_pressure_ns = ABSENT));
    expect(VERDICT_PAGING, "stalled on memory 60% of the time",
           SEEN(.cpu_ns = 900 * MS, .major_faults = 50, .memory_pressure_ns = 600 * MS));
    /* A file read through mmap; old swap under a busy job; a neighbour short of memory. */
    expect(VERDICT_COMPUTING, "0.40 cores", SEEN(.cpu_ns = 400 * MS, .major_faults = 2400));
    expect(VERDICT_COMPUTING, "", SEEN(.cpu_ns = SECOND, .major_faults = 80, .swap_bytes = GIB));
    expect(VERDICT_COMPUTING, "",
           SEEN(.cpu_ns = 300 * MS, .major_faults = 49, .memory_pressure_ns = 600 * MS));
}

/* Saved by tests/vm: a job fills 100 MiB under a limit of 64 MiB, and from its second second on
 * reads it back from swap. */
static void paging_as_recorded(void)
{
    int fd = open("paging.jsonl", O_RDONLY);
    struct reader reader;
    reader_init(&reader, fd);
    struct event before = {0};
    int count = 0;
    for (struct event now; reader_next(&reader, &now) == READ_EVENT;) {
        if (now.type != EVENT_SAMPLE)
            continue;
        struct observation seen = {
            .window_ns = now.t_ns - before.t_ns,
            .threads = 1,
            .cpu_ns = now.sample.cpu_ns - before.sample.cpu_ns,
            .major_faults = now.sample.major_faults - before.sample.major_faults,
            .swap_bytes = now.sample.swap_bytes,
            .memory_pressure_ns = now.sample.memory_pressure_ns - before.sample.memory_pressure_ns};
        CHECK_EQUAL(verdict_judge(&seen), count++ < 2 ? VERDICT_COMPUTING : VERDICT_PAGING);
        before = now;
    }
    CHECK_EQUAL(count, 13);
    reader_free(&reader);
    close(fd);
}

static void starving(void)
{
    expect(VERDICT_STARVED, "quota held it back (for 350 ms",
           SEEN(.cpu_ns = 650 * MS, .queued_ns = 350 * MS, .throttled_ns = 350 * MS));
    expect(VERDICT_COMPUTING, "", SEEN(.cpu_ns = 650 * MS, .queued_ns = 350 * MS));
    /* The quota is shared, and this job does not want to run. */
    expect(VERDICT_BLOCKED, "", SEEN(.throttled_ns = 800 * MS));
    expect(VERDICT_STARVED, "50% of the time that they could run. Other work",
           SEEN(.cpu_ns = 500 * MS, .queued_ns = 500 * MS));
    expect(VERDICT_COMPUTING, "", SEEN(.cpu_ns = 2 * SECOND, .queued_ns = 2 * SECOND));
    expect(VERDICT_STARVED, "each other for 2 CPUs",
           SEEN(.cpu_ns = 2 * SECOND, .queued_ns = 6 * SECOND));
    expect(VERDICT_STARVED, "no run-queue figures",
           SEEN(.cpu_ns = 250 * MS, .queued_ns = ABSENT, .runnable = 1));
    expect(VERDICT_STARVED, "for 100% of the time", SEEN(.runnable = 1));
}

int main(void)
{
    paging();
    paging_as_recorded();
    starving();
    expect(VERDICT_BLOCKED, "4 threads in 1 process used 0.01 cores", SEEN(.cpu_ns = 10 * MS));
    expect(VERDICT_BLOCKED, "uninterruptible", SEEN(.in_disk_wait = 1));
    expect(VERDICT_STOPPED, "4 threads are stopped", SEEN(.cpu_ns = 500 * MS, .stopped = 4));
    expect(VERDICT_COMPUTING, "", SEEN(.cpu_ns = SECOND, .stopped = 1));
    return 0;
}
