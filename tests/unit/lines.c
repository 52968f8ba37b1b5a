/* The line splitter gives the same lines however the output is cut into reads, within its limits.
 */
#include "sources/output/lines.h"

#include "base/utf8.h"
#include "tests/unit/check.h"

struct rig {
    struct emitter emitter;
    struct patterns patterns;
    struct lines lines;
    struct buffer got[2]; /* by stream, as `describe` writes them */
    struct buffer note;   /* the latest */
    int64_t late_lines;
};

static void describe(struct buffer *out, struct text text, int64_t bytes, bool partial)
{
    utf8_mend(out, text);
    if (bytes != ABSENT)
        buffer_printf(out, "[%" PRId64 "]", bytes);
    buffer_puts(out, partial ? "[partial]\n" : "\n");
}

static void receive(void *context, const struct event *event)
{
    struct rig *rig = context;
    if (event->type == EVENT_NOTE) {
        rig->note.size = 0;
        buffer_put(&rig->note, event->note.text);
        return;
    }
    const struct line_event *line = &event->line;
    CHECK(utf8_valid(line->text));
    describe(&rig->got[line->stream == STREAM_STDERR], line->text, line->bytes, line->partial);
    rig->late_lines += line->written_ns != ABSENT;
}

static void rig_init(struct rig *rig)
{
    *rig = (struct rig){0};
    emitter_init(&rig->emitter, (struct sink){receive, rig}, clock_now, 0);
    lines_init(&rig->lines, &rig->emitter, &rig->patterns, false);
}

static void rig_free(struct rig *rig)
{
    patterns_free(&rig->patterns);
    buffer_free(&rig->got[0]);
    buffer_free(&rig->got[1]);
    buffer_free(&rig->note);
}

static void add_line(struct buffer *output, struct buffer *expected, bool partial)
{
    static const char *const PIECES[] = {"a", " ", "\r", "\x1b", "é", "€", "😀", "\xff"};
    static const size_t SIZES[] = {0, 0, 40, 40, 40, 40, 4090, LINE_TEXT_MAX - 4, 20000};
    size_t start = output->size;
    size_t wanted = ONE_OF(SIZES) + (size_t)below(8) + partial;
    size_t kept = 0;
    while (output->size - start < wanted) {
        buffer_puts(output, ONE_OF(PIECES));
        kept = output->size - start <= LINE_TEXT_MAX ? output->size - start : kept;
    }
    size_t size = output->size - start;
    describe(expected, (struct text){buffer_text(output).data + start, kept},
             size > kept ? (int64_t)size : ABSENT, partial);
    if (!partial)
        buffer_putc(output, '\n');
}

static void reads_do_not_matter(void)
{
    static const int64_t READS[] = {1, 3, 100, 5000, 70000};
    struct buffer output[2] = {0};
    struct buffer expected[2] = {0};
    for (int input = 0; input < 2; input++)
        for (int64_t left = below(8); left >= 0; left--)
            add_line(&output[input], &expected[input], !left && below(2));

    struct rig rig;
    rig_init(&rig);
    int64_t largest = ONE_OF(READS);
    for (size_t at[2] = {0}; at[0] < output[0].size || at[1] < output[1].size;) {
        int input = (int)below(2);
        size_t size = min_size((size_t)below(largest + 1), output[input].size - at[input]);
        lines_feed(&rig.lines, input, (struct text){output[input].data + at[input], size}, 0);
        at[input] += size;
    }
    lines_finish(&rig.lines, 0);
    CHECK_EQUAL(rig.note.size, 0);
    for (int input = 0; input < 2; input++) {
        CHECK(text_equal(buffer_text(&rig.got[input]), buffer_text(&expected[input])));
        buffer_free(&output[input]);
        buffer_free(&expected[input]);
    }
    rig_free(&rig);
}

/* Lines of 1 KiB with their newlines, against a budget of 10 of them. */
static void past_the_budget_phases_and_the_tail_are_kept(void)
{
    struct rig rig;
    rig_init(&rig);
    CHECK_EQUAL(rig.lines.budget, 256 * MIB);
    rig.lines.budget = 10 * KIB;
    CHECK(patterns_add(&rig.patterns, text_of("^500 "), NULL, 0));
    int count = 2000 + (int)below(3000);
    struct buffer expected = {0};
    for (int i = 0; i < count; i++) {
        char line[KIB + 1];
        snprintf(line, sizeof line, "%-1023d\n", i);
        lines_feed(&rig.lines, 0, text_of(line), i);
        if (i < 10 || i == 500 || i >= count - 1024)
            buffer_puts(&expected, line);
    }
    CHECK(says(&rig.note, "From here on"));
    CHECK(rig.lines.tail.halves[0].size + rig.lines.tail.halves[1].size < 3 * MIB);
    lines_finish(&rig.lines, count);
    CHECK(text_equal(buffer_text(&rig.got[0]), buffer_text(&expected)));
    CHECK_EQUAL(rig.late_lines, 1024);
    CHECK_EQUAL(strtol(buffer_string(&rig.note), NULL, 10), count - 1024 - 11);
    buffer_free(&expected);
    rig_free(&rig);
}

/* A phase pattern makes the splitter look at each line, and without one it takes whole blocks. */
static void past_the_budget_blocks_give_the_same_as_lines(void)
{
    struct buffer output = {0};
    struct buffer unused = {0};
    bool only_empty = !below(4);
    while (output.size < (only_empty ? 100 * KIB : 3 * MIB))
        if (only_empty)
            buffer_putc(&output, '\n');
        else
            add_line(&output, &unused, false);
    buffer_puts(&output, "no newline");

    struct rig rigs[2];
    for (int i = 0; i < 2; i++) {
        rig_init(&rigs[i]);
        rigs[i].lines.budget = 10 * KIB;
        CHECK(!i || patterns_add(&rigs[i].patterns, text_of("^never"), NULL, 0));
        for (size_t at = 0, size; at < output.size; at += size) {
            size = min_size((size_t)below(20000), output.size - at);
            lines_feed(&rigs[i].lines, 0, (struct text){output.data + at, size}, 0);
        }
        lines_finish(&rigs[i].lines, 0);
    }
    CHECK(says(&rigs[0].note, "past the limit") && rigs[0].lines.tail.lines > 0);
    CHECK(text_equal(buffer_text(&rigs[0].got[0]), buffer_text(&rigs[1].got[0])));
    CHECK_EQUAL(rigs[0].lines.count, rigs[1].lines.count);
    CHECK_EQUAL(rigs[0].lines.tail.lines, rigs[1].lines.tail.lines);
    CHECK_EQUAL(rigs[0].lines.tail.bytes, rigs[1].lines.tail.bytes);
    rig_free(&rigs[0]);
    rig_free(&rigs[1]);
    buffer_free(&output);
    buffer_free(&unused);
}

static void binary_output_is_counted_and_text_resumes(void)
{
    char noise[16 * KIB];
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (char)below(256);
    struct rig rig;
    rig_init(&rig);
    lines_feed(&rig.lines, 0, text_of("before\nhalf"), 0);
    lines_feed(&rig.lines, 0, (struct text){noise, sizeof noise}, 0);
    lines_feed(&rig.lines, 1, text_of("other\n"), 0);
    lines_feed(&rig.lines, 0, text_of("after\n"), 0);
    lines_finish(&rig.lines, 0);
    CHECK(text_is(buffer_text(&rig.got[0]), "before\nhalf[partial]\nafter\n"));
    CHECK(text_is(buffer_text(&rig.got[1]), "other\n"));
    CHECK(says(&rig.note, "(16384 bytes)"));
    rig_free(&rig);
}

int main(void)
{
    for_seeds(200, reads_do_not_matter);
    for_seeds(4, past_the_budget_phases_and_the_tail_are_kept);
    for_seeds(12, past_the_budget_blocks_give_the_same_as_lines);
    for_seeds(50, binary_output_is_counted_and_text_resumes);
    return 0;
}
