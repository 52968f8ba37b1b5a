/* A file through the reader, a window, the analysis and the text and JSON views. */
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/compare/gate.h"
#include "analysis/findings/findings.h"
#include "base/fd.h"
#include "base/utf8.h"
#include "tests/fuzz/fuzz.h"
#include "timeline/reader.h"
#include "timeline/window.h"
#include "views/export/export.h"
#include "views/runs/comparison.h"
#include "views/runs/repeats.h"
#include "views/text/listing.h"
#include "views/text/summary.h"

#define RUNS_MAX 4
#define WINDOW_SCALES 35 /* powers of two, from 1 ns to 17 s */

static void check_harmless(struct buffer *text)
{
    CHECK(utf8_valid(buffer_text(text)));
    for (size_t i = 0; i < text->size; i++)
        CHECK((unsigned char)text->data[i] >= ' ' || text->data[i] == '\n' ||
              text->data[i] == '\t');
    buffer_free(text);
}

static void show(struct runs runs)
{
    struct style style = style_for(-1);
    struct buffer text = {0};
    size_t half = (runs.count + 1) / 2;
    struct runs sides[] = {{runs.items, half}, {runs.items + runs.count / 2, half}, runs};
    struct comparison *comparison = compare_sides(sides, 2 + runs.count % 2);
    struct limit both[] = {{.percent = 5}, {.name = text_of("*")}};
    gate_judge(comparison, &(struct buffer){(char *)both, sizeof both, sizeof both}, false);
    summary_write(&text, runs.items[0], &style);
    runs_write(&text, runs, false, NULL, &style);
    runs_write(&text, runs, false, comparison, &style);
    check_harmless(&text);

    struct buffer members = {0};
    size_t used;
    struct export_file json = {0};
    JSON_EXPORT.finish(&json, runs, comparison);
    text = json.output.buffer;
    CHECK_EQUAL(json_read(buffer_text(&text), &members, &used), JSON_OK);
    check_harmless(&text);
    buffer_free(&members);
    compare_free_sides(comparison);
}

struct reading {
    struct analysis *run;
    struct listing listing;
    struct buffer text;
};

static void accept_event(void *context, const struct event *event)
{
    struct reading *reading = context;
    analysis_accept(reading->run, event);
    listing_event(&reading->listing, &reading->text, reading->run, event);
}

static void carry_event(void *context, const struct event *event)
{
    analysis_carry(((struct reading *)context)->run, event);
}

static void open_window(void *context)
{
    analysis_open_window(((struct reading *)context)->run, 1);
}

/* With `from_ns` other than 0, through a window from there to twice that. */
static void read_runs(struct reader *reader, struct runs *runs, int64_t from_ns)
{
    /* In place of the file's own expressions, which would only exercise libc's regcomp. */
    struct text phase = text_of("^== (.*)");
    struct text phase_end = text_of("^done (.*)");
    struct line_rules rules = {.phase = {&phase, 1}, .phase_end = {&phase_end, 1}};
    struct reading reading = {.listing.style = style_for(-1)};
    struct window window = {0};
    struct event event;
    while (reader_next(reader, &event) == READ_EVENT) {
        if (event.type == EVENT_RUN && runs->count == RUNS_MAX)
            break;
        if (event.type == EVENT_RUN) {
            window_finish(&window);
            window_init(&window, from_ns, 2 * from_ns,
                        (struct window_sink){accept_event, carry_event, open_window, &reading});
            reading.run = runs->items[runs->count++] = analysis_new(rules, (struct span_sink){0});
        }
        CHECK(runs->count > 0);
        if (from_ns)
            window_accept(&window, &event);
        else
            accept_event(&reading, &event);
    }
    window_finish(&window);
    listing_flush(&reading.listing, &reading.text);
    check_harmless(&reading.text);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    int fd = memfd_create("timeline", 0);
    CHECK(fd_write_all(fd, data, size) && lseek(fd, 0, SEEK_SET) == 0);
    struct reader reader;
    reader_init(&reader, fd);
    struct analysis *items[RUNS_MAX];
    struct runs runs = {items, 0};
    read_runs(&reader, &runs, size % 2 ? (int64_t)1 << size % WINDOW_SCALES : 0);
    reader_free(&reader);
    close(fd);

    for (size_t i = 0; i < runs.count; i++) {
        analysis_finish(items[i]);
        findings_derive(items[i]);
    }
    if (runs.count)
        show(runs);
    for (size_t i = 0; i < runs.count; i++)
        analysis_free(items[i]);
    return 0;
}
