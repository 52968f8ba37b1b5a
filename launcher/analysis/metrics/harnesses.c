/* Reads the results of benchmark harnesses. Each harness is a row of HARNESSES, at the end. A
 * result has the name of its benchmark, and the other figures are named after it. */
#include "analysis/metrics/harnesses.h"

#include "analysis/metrics/names.h"
#include "analysis/metrics/scan.h"
#include "base/utf8.h"

#define TITLE_MAX 128
#define CRITERION_NAME_MAX 23 /* a longer one has a line to itself */
#define CATCH2_WIDTH 79
#define ALMOST_EQUAL_SIGN "\xe2\x89\x88"

void add_figure(struct metrics *metrics, enum origin origin, struct text what,
                enum quantity_status status, const struct quantity *figure)
{
    keep(&metrics->name, buffer_text(&metrics->harness.benchmark));
    buffer_puts(&metrics->name, what.size ? " " : "");
    buffer_put(&metrics->name, what);
    struct text name = buffer_text(&metrics->name);
    metrics->line_was_result |= origin == ORIGIN_RESULT;
    if (status != QUANTITY_GOOD || !metrics->harness.benchmark.size ||
        !metrics_add(metrics, origin, name, figure, &metrics->harness.suite))
        metrics_unread(metrics, status, name,
                       origin == ORIGIN_RESULT ? METRIC_RESULT : METRIC_OTHER,
                       name.size ? name : text_of("a result with no name"));
}

void read_figure(struct metrics *metrics, enum origin origin, struct text what, struct text number,
                 struct text unit)
{
    struct quantity figure;
    enum quantity_status status = quantity_read_whole(number, &figure);
    if (unit.size)
        quantity_set_unit(&figure, unit);
    add_figure(metrics, origin, what, status, &figure);
}

/* Of a long name, the end says most. */
static void set_suite(struct harness_state *state, struct text name)
{
    size_t start = name.size > CAPTION_MAX ? name.size - CAPTION_MAX : 0;
    while ((peek(name, start) & 0xc0) == 0x80)
        start++;
    state->suite.size = 0;
    caption_prepend(&state->suite, slice(name, start, name.size));
}

/* These two take a word off one end of a text. It is empty when none is left. */

static struct text take_first(struct text *text)
{
    size_t start = skip_blanks(*text, 0);
    struct text word = slice(*text, start, skip_word(*text, start));
    *text = trimmed(*text, start + word.size, text->size);
    return word;
}

static struct text take_last(struct text *text)
{
    size_t start = text->size;
    while (start && !is_blank(text->data[start - 1]))
        start--;
    struct text word = slice(*text, start, text->size);
    *text = trimmed(*text, 0, start);
    return word;
}

static bool is_count(struct text word)
{
    return word.size && skip_digits(word, 0) == word.size;
}

/* Besides ns/op, the times and rates that a Go benchmark reports in units of its own are results.
 * Such a unit may begin with what it measures, as p99-ns does. */
static void read_go_figure(struct metrics *metrics, struct text number, struct text what)
{
    const char *hyphen = memrchr(what.data, '-', what.size);
    struct text unit = hyphen ? slice(what, (size_t)(hyphen + 1 - what.data), what.size) : what;
    enum dimension dimension = dimension_of(unit);
    bool is_result =
        dimension == DIMENSION_TIME ||
        (dimension == DIMENSION_RATE && !text_is(what, "MB/s") && !name_is_of_failures(what));
    read_figure(metrics, is_result ? ORIGIN_RESULT : ORIGIN_DETAIL,
                text_is(what, "ns/op") ? NO_TEXT : what, number,
                dimension_is_measure(dimension) ? unit : what);
}

static bool read_go_figures(struct metrics *metrics, struct text rest)
{
    if (!is_count(take_first(&rest)))
        return false;
    for (bool any = false;; any = true) {
        struct text number = take_first(&rest);
        struct text unit = take_first(&rest);
        struct quantity figure;
        if (!unit.size || is_digit(unit.data[0]) ||
            quantity_read(number, 0, &figure) == QUANTITY_NONE || figure.unit[0])
            return any;
        read_go_figure(metrics, number, unit);
    }
}

/* Go: "BenchmarkJoin-8 <tab> 353985 <tab> 403.9 ns/op <tab> 16 B/op". What the benchmark prints
 * itself comes between its name and its figures. */
static bool read_go(struct metrics *metrics, struct text line)
{
    struct harness_state *state = &metrics->harness;
    char next = peek(line, strlen("Benchmark"));
    size_t name_end = 0;
    if (has_at(line, 0, "pkg: "))
        set_suite(state, slice(line, strlen("pkg: "), line.size));
    if (has_at(line, 0, "Benchmark") && !(next >= 'a' && next <= 'z')) {
        name_end = skip_word(line, 0);
        if (name_end == line.size)
            return true; /* -v announces each benchmark */
        keep(&state->benchmark, slice(line, 0, name_end));
        state->awaits_result = peek(line, skip_blanks(line, name_end) - 1) == '\t';
    }
    if (has_at(line, skip_blanks(line, name_end), "--- FAIL: Benchmark")) {
        metrics_error(metrics, take_last(&line));
        return true;
    }
    struct text rest = slice(line, name_end, line.size);
    if (name_end ? !state->awaits_result && !contains(rest, "/")
                 : !state->awaits_result || !contains(rest, "\t") || !contains(rest, "/"))
        return false;
    bool found = read_go_figures(metrics, rest);
    state->awaits_result &= !found;
    return found || (state->awaits_result && contains(slice(line, 0, name_end), "="));
}

/* cargo names each target: "     Running benches/parse.rs (target/release/deps/parse-30d6221a)".
 * The hash differs between checkouts, so targets of one name are numbered instead. */
static bool read_cargo_target(struct metrics *metrics, struct text line)
{
    struct harness_state *state = &metrics->harness;
    if (!has_at(line, 0, "     Running ") || !contains(line, "/deps/"))
        return false;
    struct text file = slice(line, position_of(line, "/deps/") + strlen("/deps/"), line.size);
    struct text stem = slice(file, 0, position_of(file, "-"));
    const void *target = map_obtain(&state->cargo_targets, file, 0, METRICS_MAX);
    int number = 1;
    for (const void *each = map_first(&state->cargo_targets); each != target; each = map_next(each))
        number += text_equal(stem, slice(map_key(each), 0, position_of(map_key(each), "-")));
    keep(&metrics->name, stem);
    if (number > 1)
        buffer_printf(&metrics->name, "#%d", number);
    set_suite(state, buffer_text(&metrics->name));
    return true;
}

/* cargo bench: "test sum ... bench:      21,530.20 ns/iter (+/- 310.55) = 37157 MB/s". */
static bool read_cargo_bench(struct metrics *metrics, struct text line)
{
    static const char MIDDLE[] = " ... bench:";
    if (!has_at(line, 0, "test ") || !contains(line, MIDDLE))
        return false;
    size_t middle = position_of(line, MIDDLE);
    struct text rest = slice(line, middle + strlen(MIDDLE), line.size);
    struct text number = take_first(&rest);
    keep(&metrics->harness.benchmark, trimmed(line, strlen("test "), middle));
    read_figure(metrics, ORIGIN_RESULT, NO_TEXT, number, take_first(&rest));
    if (contains(rest, "="))
        read_figure(metrics, ORIGIN_DETAIL, text_of("throughput"),
                    slice(rest, position_of(rest, "=") + 1, rest.size), NO_TEXT);
    return true;
}

/* criterion: "fib 20    time:   [26.029 us 26.251 us 26.505 us]", the estimate in the middle. A
 * line with "thrpt:" may follow, and both come again in percent if there was an earlier run. */
static bool read_criterion(struct metrics *metrics, struct text line)
{
    static const char TIME[] = "time:   [";
    struct harness_state *state = &metrics->harness;
    if (has_at(line, 0, "Warning: Unable to complete ") ||
        (has_at(line, 0, "Benchmarking ") &&
         (contains(line, ": Warming up") || contains(line, ": Collecting") ||
          has_ending(line, ": Analyzing"))))
        return true;
    bool is_time = has_ending(line, "]") && contains(line, TIME);
    if (!is_time && !(has_ending(line, "]") && contains(line, "thrpt:  ["))) {
        if (line.size > CRITERION_NAME_MAX && line.size <= TITLE_MAX)
            keep(&state->previous, line);
        return false;
    }
    if (has_ending(line, "%]"))
        return true;
    struct text name = trimmed(line, 0, position_of(line, TIME));
    if (is_time)
        keep(&state->benchmark, name.size ? name : buffer_text(&state->previous));
    state->previous.size = 0;
    take_last(&line); /* the upper bound and its unit */
    take_last(&line);
    struct text unit = take_last(&line);
    read_figure(metrics, is_time ? ORIGIN_RESULT : ORIGIN_DETAIL,
                text_of(is_time ? "" : "throughput"), take_last(&line), unit);
    return true;
}

/* Benchmark.js: "Cart#total x 313,312 ops/sec +/-1.58% (85 runs sampled)". */
static bool read_benchmark_js(struct metrics *metrics, struct text line)
{
    if (!has_ending(line, " sampled)") || !contains(line, " ops/sec "))
        return false;
    line.size = position_of(line, " ops/sec ");
    struct text number = take_last(&line);
    if (!text_is(take_last(&line), "x"))
        return false;
    keep(&metrics->harness.benchmark, line);
    read_figure(metrics, ORIGIN_RESULT, NO_TEXT, number, text_of("ops/sec"));
    return true;
}

/* A name may have spaces, so columns are taken from the right. Remarks in brackets are skipped. */
static struct text take_pytest_column(struct text *line)
{
    struct text word = take_last(line);
    return peek(word, 0) == '(' ? take_last(line) : word;
}

/* pytest-benchmark: under "Name (time in us)   Min   Max   Mean ...", whose columns can be chosen,
 * "test_sort[a b]   4,483.1390 (321.76)   5,283.5450 (64.40) ...". */
static bool read_pytest(struct metrics *metrics, struct text line)
{
    struct harness_state *state = &metrics->harness;
    if (!line.size)
        state->table = NULL;
    struct text header = buffer_text(&state->header);
    size_t unit_end = position_of(header, ")");
    struct text unit = slice(header, strlen("Name (time in "), unit_end);
    struct text titles = trimmed(header, unit_end + 1, header.size);
    const char *wanted = contains(titles, "Mean")     ? "Mean"
                         : contains(titles, "Median") ? "Median"
                                                      : "Min";
    struct text number = NO_TEXT;
    while (titles.size) {
        struct text column = take_pytest_column(&line);
        number = text_is(take_pytest_column(&titles), wanted) ? column : number;
    }
    if (!line.size)
        return false;
    keep(&state->benchmark, line);
    read_figure(metrics, ORIGIN_RESULT, NO_TEXT, number, unit);
    return true;
}

/* JMH while it runs. Its figures come again in the table at the end. */
static bool read_jmh_progress(struct metrics *metrics, struct text line)
{
    if (has_at(line, 0, "# Benchmark: "))
        keep(&metrics->harness.pending, slice(line, strlen("# Benchmark: "), line.size));
    if (has_ending(line, "<failure>"))
        metrics_error(metrics, buffer_text(&metrics->harness.pending));
    return has_at(line, 0, "# ") || has_at(line, 0, "Iteration ") || has_at(line, 0, "  ");
}

/* JMH never groups digits, and its decimal mark is the locale's. Of a tiny score it prints only the
 * power of ten, which is refused. */
static void read_jmh_score(struct metrics *metrics, enum origin origin, struct text figures)
{
    struct text unit = take_last(&figures);
    struct text score = take_last(&figures);
    struct text before = take_last(&figures);
    if (text_is(before, ALMOST_EQUAL_SIGN))
        score = text_is(score, "0") ? score : NO_TEXT;
    else if (before.size && !is_count(before)) /* the sign between a score and its error */
        score = take_last(&figures);
    char number[TITLE_MAX];
    utf8_copy(number, sizeof number, score);
    char *comma = strchr(number, ',');
    if (comma)
        *comma = '.';
    /* A score has a decimal mark. In ASCII, the sign of a tiny one looks like that of an error. */
    bool is_score = strchr(number, '.') || !is_count(score) || text_is(score, "0");
    read_figure(metrics, origin, NO_TEXT, text_of(is_score ? number : ""), unit);
}

/* JMH's table: "CartBench.add  [parameters]  thrpt  [count]  800.000 [+/- 3.100]  ops/s". The name
 * of a secondary figure has a colon, as in CartBench.add:gc.count. */
static bool read_jmh(struct metrics *metrics, struct text line)
{
    static const struct text MODES[] = {LITERAL("thrpt"), LITERAL("avgt"), LITERAL("sample"),
                                        LITERAL("ss")};
    struct harness_state *state = &metrics->harness;
    if (!line.size)
        state->table = NULL;
    struct text names = line;
    struct text mode = NO_TEXT;
    while (names.size && !IS_LISTED(mode, MODES))
        mode = take_last(&names);
    if (!names.size)
        return false;
    struct text method = take_first(&names);
    keep(&state->benchmark, method);
    while (names.size) {
        struct text parameter = take_first(&names);
        if (!text_is(parameter, "N/A"))
            buffer_printf(&state->benchmark, "/%.*s", TEXT_ARGS(parameter));
    }
    set_suite(state, mode);
    read_jmh_score(metrics, contains(method, ":") ? ORIGIN_DETAIL : ORIGIN_RESULT,
                   slice(line, (size_t)(mode.data - line.data) + mode.size, line.size));
    return true;
}

static void append_words(struct buffer *buffer, struct text words)
{
    if (!words.size || buffer->size >= TITLE_MAX)
        return;
    buffer_puts(buffer, buffer->size ? " " : "");
    buffer_put(buffer, trimmed(words, 0, words.size));
}

/* Catch2 names a test case and its sections between two rows of dashes, ahead of their table. */
static bool note_catch2_title(struct metrics *metrics, struct text line)
{
    struct harness_state *state = &metrics->harness;
    if (line.size == CATCH2_WIDTH && has_at(line, 0, "---")) {
        keep(&state->title, buffer_text(&state->paragraph));
        state->paragraph.size = 0;
    } else {
        append_words(&state->paragraph, line);
    }
    return false;
}

/* Catch2: a name, wrapped in its column, then "samples iterations estimate", with the mean first on
 * the next line. With --benchmark-no-analysis, the mean is in the place of the estimate. */
static bool read_catch2(struct metrics *metrics, struct text line)
{
    struct harness_state *state = &metrics->harness;
    struct text header = buffer_text(&state->header);
    size_t column = min_size(position_of(header, "samples"), line.size);
    struct text name = trimmed(line, 0, column);
    struct text rest = trimmed(line, column, line.size);
    if (!state->suite.size)
        set_suite(state, buffer_text(&state->title));
    if (has_at(line, 0, "==="))
        state->table = NULL;
    if (!line.size || (rest.size && !is_blank(peek_before(line, column)))) {
        state->pending.size = 0;
        return false;
    }
    append_words(&state->pending, name);
    if (!rest.size)
        return false;
    bool failed = has_at(rest, 0, "Benchmark failed");
    struct text first = take_first(&rest);
    struct text second = take_first(&rest);
    bool has_counts = is_count(first) && is_count(second);
    if (failed) {
        metrics_error(metrics,
                      buffer_text(state->pending.size ? &state->pending : &state->benchmark));
    } else if (has_counts) {
        keep(&state->benchmark, buffer_text(&state->pending));
        if (has_ending(header, "mean"))
            read_figure(metrics, ORIGIN_RESULT, NO_TEXT, rest, NO_TEXT);
    } else if (state->awaits_result) {
        read_figure(metrics, ORIGIN_RESULT, NO_TEXT, name.size ? NO_TEXT : first, second);
    }
    state->awaits_result = has_counts && !has_ending(header, "mean");
    state->pending.size = 0;
    return failed || has_counts;
}

/* Takes the last cell off a row of a Markdown table. */
static struct text take_cell(struct text *row)
{
    const char *bar = row->size ? memrchr(row->data, '|', row->size - 1) : NULL;
    size_t start = bar ? (size_t)(bar + 1 - row->data) : 0;
    struct text cell = bar ? trimmed(*row, start, row->size - 1) : NO_TEXT;
    row->size = start;
    return cell;
}

/* llama-bench: "| model | size | params | backend | threads | pp512 | 10446.24 +/- 178.88 |". The
 * model and the settings tell rows of the same test apart. */
static bool read_llama_bench(struct metrics *metrics, struct text line)
{
    struct harness_state *state = &metrics->harness;
    if (!line.size)
        state->table = NULL;
    if (!has_at(line, 0, "| ") || !has_ending(line, " |") || has_at(line, 0, "| ---"))
        return false;
    struct text number = take_cell(&line);
    keep(&state->benchmark, take_cell(&line));
    state->suite.size = 0;
    while (line.size)
        for (struct text cell = take_cell(&line); cell.size;)
            caption_prepend(&state->suite, take_last(&cell));
    read_figure(metrics, ORIGIN_RESULT, NO_TEXT, number, text_of("t/s"));
    return true;
}

/* The rows with a header come first. Such a reader gets the lines from its header on, until it ends
 * its table or another begins. Any other reader gets every line that none before it has taken. Each
 * returns whether it takes the line. */
static const struct harness {
    const char *header_starts;
    const char *header_contains;
    bool (*read)(struct metrics *metrics, struct text line);
} HARNESSES[] = {
    {"Name (time in ", ")  ", read_pytest},
    {"# JMH ", "version", read_jmh_progress},
    {"Benchmark ", " Mode  Cnt ", read_jmh},
    {"benchmark name ", " samples ", read_catch2},
    {"| model ", " t/s |", read_llama_bench},
    {"  \"benchmarks\": ", "[", read_google_json},
    {.read = note_catch2_title},
    {.read = read_google_row},
    {.read = read_go},
    {.read = read_cargo_target},
    {.read = read_cargo_bench},
    {.read = read_benchmark_js},
    {.read = read_criterion},
};

bool harnesses_read(struct metrics *metrics, struct text line)
{
    struct harness_state *state = &metrics->harness;
    for (const struct harness *each = HARNESSES; each->header_starts; each++) {
        if (peek(line, 0) == each->header_starts[0] && has_at(line, 0, each->header_starts) &&
            contains(line, each->header_contains)) {
            state->table = each;
            state->pending.size = 0;
            state->suite.size = 0;
            state->awaits_result = false;
            keep(&state->header, line);
            return true;
        }
    }
    for (const struct harness *each = HARNESSES; each < HARNESSES + COUNT_OF(HARNESSES); each++)
        if ((!each->header_starts || each == state->table) && each->read(metrics, line))
            return true;
    return false;
}

void harnesses_free(struct harness_state *state)
{
    buffer_free(&state->header);
    buffer_free(&state->benchmark);
    buffer_free(&state->pending);
    buffer_free(&state->previous);
    buffer_free(&state->paragraph);
    buffer_free(&state->title);
    map_free(&state->cargo_targets);
}
