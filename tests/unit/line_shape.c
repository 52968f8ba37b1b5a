/* A line that repeats the one before gives the same values as if it had been searched. */
#include "analysis/metrics/metrics.h"
#include "tests/unit/check.h"

/* Each # becomes some digits. */
static const char *const FORMS[] = {
    "step # done in #.# ms",
    "loss=#.# lr=#e-3 epoch=#",
    "took #.#ms, read # MiB",
    "offset=-#.# ",
    "a=#.#e2 b=.# c=#.",
    "layer#: # us",
    "\x1b[1mtime\x1b[0m: # s",
    "only words",
    "ops=# #",
    "rows=#,#.# size=#,#,# B",
    "scan took # # ms",
    "lap: # min, # s",
    "t=# +- # ms",
    "queries: # (#.# per sec.)",
    "Requests/sec: #.#",
    "pkg: example/v2",
    "pkg: other",
    "BenchmarkSum-8\tsays n=#",
    "BenchmarkCopy\tsays hello",
    "\t # \t #.# ns/op",
    "BM_copy/8          # ns             # ns            #",
    "pkg: #",
    "BM_sum/64          401 ns         57 ns 11#",
    "{\"id\": #, \"loss\": #}",
};

static void make_line(struct buffer *line, const char *form)
{
    line->size = 0;
    for (; *form; form++)
        for (int64_t left = *form == '#' ? below(below(4) ? 3 : 10) : 0; left >= 0; left--)
            buffer_putc(line, (char)(*form == '#' ? '0' + below(10) : *form));
}

static void check_same(const struct metrics *quick, const struct metrics *searched)
{
    CHECK_EQUAL(quick->by_name.count, searched->by_name.count);
    CHECK_EQUAL(quick->ambiguous.count, searched->ambiguous.count);
    map_each (const struct metric, metric, &quick->by_name) {
        const struct metric *other = map_find(&searched->by_name, map_key(metric));
        CHECK(other && metric->count == other->count && metric->sum == other->sum);
    }
}

static void agrees_with_searching(void)
{
    struct metrics quick = {0};
    struct metrics searched = {0};
    struct buffer line = {0};
    const char *form = ONE_OF(FORMS);
    for (int i = 0; i < 100; i++) {
        form = below(2) ? form : ONE_OF(FORMS);
        make_line(&line, form);
        metrics_line(&quick, buffer_text(&line), false);
        shape_forget(&searched.shape);
        metrics_line(&searched, buffer_text(&line), false);
    }
    CHECK(quick.by_name.count || quick.ambiguous.count);
    check_same(&quick, &searched);
    metrics_free(&quick);
    metrics_free(&searched);
    buffer_free(&line);
}

int main(void)
{
    for_seeds(5000, agrees_with_searching);
    return 0;
}
