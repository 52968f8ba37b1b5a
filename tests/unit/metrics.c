/* What a gate asks of the metrics: their kind, which way is worse, and what was lost. */
#include "analysis/metrics/metrics.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/check.h"

static struct metrics metrics;

static void read_text(const char *text)
{
    metrics_free(&metrics);
    metrics = (struct metrics){0};
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        metrics_line(&metrics, (struct text){text, (size_t)(end - text)}, false);
}

static bool is(const char *name, enum metric_kind kind, enum worse worse)
{
    const struct metric *metric = map_find(&metrics.by_name, text_of(name));
    return metric && metric_kind(metric) == kind && metric_worse(metric) == worse;
}

static struct losses lost(const char *name)
{
    return metrics_losses(&metrics, text_of(name));
}

static void kinds_and_directions(void)
{
    read_text("Requests/sec: 10\nTransfer/sec: 170KB\nerrors/s: 3\nspeed: 1 MB/s\nspeed: 2 MB/s\n"
              "Performance: 17.3 ns/day\ncost: 1.4 hours/ns\nload took 3s\nwait_ms=3 n_min=2\n"
              "loss=0.5 start_time=1767323045\nsize: 3 MB\n"
              "BenchmarkA-2\t5\t10 ns/op\t3 allocs/op\t7 blocks/s\t9 MB/s\n");
    CHECK(is("Requests/sec", METRIC_RESULT, WORSE_LOWER));
    CHECK(is("Transfer/sec", METRIC_RESULT, WORSE_LOWER));
    CHECK(is("errors/s", METRIC_RESULT, WORSE_HIGHER));
    CHECK(is("speed", METRIC_OTHER, WORSE_LOWER));
    CHECK(is("Performance", METRIC_RESULT, WORSE_LOWER));
    CHECK(is("cost", METRIC_DURATION, WORSE_HIGHER));
    CHECK(is("load", METRIC_DURATION, WORSE_HIGHER));
    CHECK(is("wait_ms", METRIC_DURATION, WORSE_HIGHER));
    CHECK(is("n_min", METRIC_OTHER, WORSE_UNKNOWN));
    CHECK(is("loss", METRIC_OTHER, WORSE_UNKNOWN));
    CHECK(is("start_time", METRIC_OTHER, WORSE_UNKNOWN));
    CHECK(is("size", METRIC_OTHER, WORSE_HIGHER));
    CHECK(is("BenchmarkA-2", METRIC_RESULT, WORSE_HIGHER));
    CHECK(is("BenchmarkA-2 blocks/s", METRIC_RESULT, WORSE_LOWER));
    CHECK(is("BenchmarkA-2 allocs/op", METRIC_OTHER, WORSE_HIGHER));
    CHECK(is("BenchmarkA-2 MB/s", METRIC_OTHER, WORSE_LOWER));
}

static void losses_by_name(void)
{
    read_text("req took 900 ms\nreq took 4,950 ms\ntrain: loss=1\nval: loss=2\nval: loss=nan\n"
              "read: 5 MB\nread: 2 s\nread: 1,5 s\ntps = 1,234\nok=1\n");
    CHECK(lost("req").refused == 1 && !lost("req").not_finite && !lost("req").of_result);
    CHECK_EQUAL(lost("val loss").not_finite, 1);
    CHECK_EQUAL(lost("read (time)").refused, 1);
    CHECK(lost("tps").refused == 1 && lost("tps").of_result);
    CHECK(!lost("ok").refused && !metrics.errors.count);
}

static void errors_of_real_harnesses(void)
{
    static const char *const FAILED[][2] = {{"google", "BM_Broken"},
                                            {"google_json", "BM_Broken"},
                                            {"go_units", "BenchmarkBroken"},
                                            {"catch2", "broken"},
                                            {"jmh", "shop.CartBench.broken"}};
    for (size_t i = 0; i < COUNT_OF(FAILED); i++) {
        char path[256];
        char text[8192] = "";
        snprintf(path, sizeof path, "harness/%s.txt", FAILED[i][0]);
        FILE *file = fopen(path, "re");
        CHECK(file && fread(text, 1, sizeof text - 1, file));
        fclose(file);
        read_text(text);
        CHECK(metrics.errors.count == 1 && lost(FAILED[i][1]).errors == 1);
    }
}

static void read_numbered(const char *before, const char *after, int count)
{
    for (int i = 0; i < count; i++) {
        char line[64];
        snprintf(line, sizeof line, "%s%d%s", before, i, after);
        metrics_line(&metrics, text_of(line), false);
    }
}

static void limits_on_names(void)
{
    read_text("");
    read_numbered("key", "=1", METRICS_MAX + 1);
    CHECK(metrics.left_out == 1 && !metrics.results_left_out);
    read_numbered("BenchmarkX", " 100 5 ns/op", BENCHMARKS_MAX + 2);
    CHECK_EQUAL(metrics.results_left_out, 2);
}

int main(void)
{
    kinds_and_directions();
    losses_by_name();
    errors_of_real_harnesses();
    limits_on_names();
    metrics_free(&metrics);
    return 0;
}
