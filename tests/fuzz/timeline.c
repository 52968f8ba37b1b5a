/* A file through the reader, the analysis and the text and JSON views. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/utf8.h"
#include "tests/fuzz/fuzz.h"
#include "timeline/reader.h"
#include "views/export/export.h"
#include "views/text/comparison.h"
#include "views/text/listing.h"
#include "views/text/summary.h"

#define RUNS_MAX 4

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
    struct comparison comparison;
    compare_runs(&comparison, (struct runs){runs.items, (runs.count + 1) / 2},
                 (struct runs){runs.items + runs.count / 2, (runs.count + 1) / 2});
    summary_write(&text, runs.items[0], &style);
    ranks_write(&text, runs, &style);
    comparison_write(&text, &comparison, &style);
    check_harmless(&text);

    struct buffer members = {0};
    size_t used;
    struct export_file json = {0};
    JSON_EXPORT.finish(&json, runs, &comparison);
    text = json.output.buffer;
    CHECK_EQUAL(json_read(buffer_text(&text), &members, &used), JSON_OK);
    check_harmless(&text);
    buffer_free(&members);
    compare_free(&comparison);
}

static void read_runs(struct reader *reader, struct runs *runs)
{
    /* In place of the file's own expressions, which would only exercise libc's regcomp. */
    struct text phase = text_of("^== (.*)");
    struct listing listing = {.style = style_for(-1)};
    struct buffer text = {0};
    struct event event;
    while (reader_next(reader, &event) == READ_EVENT) {
        if (event.type == EVENT_RUN && runs->count == RUNS_MAX)
            break;
        if (event.type == EVENT_RUN)
            runs->items[runs->count++] =
                analysis_new((struct line_rules){.phase = {&phase, 1}}, (struct span_sink){0});
        CHECK(runs->count > 0);
        analysis_accept(runs->items[runs->count - 1], &event);
        listing_event(&listing, &text, runs->items[runs->count - 1], &event);
    }
    listing_flush(&listing, &text);
    check_harmless(&text);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    int fd = memfd_create("timeline", 0);
    CHECK(fd_write_all(fd, data, size) && lseek(fd, 0, SEEK_SET) == 0);
    struct reader reader;
    reader_init(&reader, fd);
    struct analysis *items[RUNS_MAX];
    struct runs runs = {items, 0};
    read_runs(&reader, &runs);
    reader_free(&reader);
    close(fd);

    for (size_t i = 0; i < runs.count; i++)
        analysis_finish(items[i]);
    if (runs.count)
        show(runs);
    for (size_t i = 0; i < runs.count; i++)
        analysis_free(items[i]);
    return 0;
}
