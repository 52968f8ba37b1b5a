/* The result lines of benchmark harnesses. The time of one iteration is a benchmark's main figure,
 * and its other figures are named after it, as in "BM_Sum cpu". */
#include "analysis/metrics/forms.h"
#include "analysis/metrics/scan.h"

#define GOOGLE_ROW_MIN 40
#define GOOGLE_COLUMN 11      /* a space, and a time that is padded to ten characters */
#define CRITERION_NAME_MAX 23 /* a longer one has a line to itself */
#define CRITERION_TITLE_MAX 128

static void keep(struct buffer *buffer, struct text text)
{
    buffer->size = 0;
    buffer_put(buffer, text);
}

static void add_result(struct metrics *metrics, const struct quantity *time,
                       const struct caption *package)
{
    struct text name = buffer_text(&metrics->memory.benchmark);
    metrics->line_was_result = true;
    if (!metrics_add(metrics, ORIGIN_RESULT, name, time, package))
        metrics_unread(metrics, QUANTITY_AMBIGUOUS, name, name);
}

static void add_detail(struct metrics *metrics, struct text what, const struct quantity *quantity,
                       const struct caption *package)
{
    struct buffer *name = &metrics->name;
    keep(name, buffer_text(&metrics->memory.benchmark));
    buffer_putc(name, ' ');
    buffer_put(name, what);
    if (!metrics_add(metrics, ORIGIN_DETAIL, buffer_text(name), quantity, package))
        metrics_unread(metrics, QUANTITY_AMBIGUOUS, buffer_text(name), buffer_text(name));
}

/* Reads the quantity behind the blanks at `at`. */
static bool read_next(struct text line, size_t at, struct quantity *quantity)
{
    return quantity_read(line, skip_blanks(line, at), quantity) == QUANTITY_GOOD;
}

/* Google Benchmark: "BM_Sum/64    401 ns    57.3 ns    1148313 items_per_second=1.11G/s". */

struct google_row {
    struct text name;
    struct quantity time;
    struct quantity cpu;
    double iterations;
    size_t end;
};

static bool read_google_columns(struct text line, size_t start, struct google_row *row)
{
    if (!read_next(line, start, &row->time) || row->time.dimension != DIMENSION_TIME ||
        !read_next(line, row->time.end, &row->cpu) || strcmp(row->time.unit, row->cpu.unit) != 0 ||
        row->cpu.end - row->time.end <= GOOGLE_COLUMN + strlen(row->cpu.unit))
        return false;
    size_t digits = skip_blanks(line, row->cpu.end);
    row->end = skip_digits(line, digits);
    row->name = slice(line, 0, skip_blanks_back(line, start));
    struct quantity iterations;
    if (row->end != skip_word(line, digits) || row->end - row->cpu.end < GOOGLE_COLUMN ||
        !read_next(slice(line, 0, row->end), digits, &iterations))
        return false;
    row->iterations = iterations.value;
    return true;
}

/* The name may have spaces, as the arguments of a template do. */
static bool find_google_columns(struct text line, struct google_row *row)
{
    if (line.size < GOOGLE_ROW_MIN || is_blank(line.data[0]) ||
        !memmem(line.data, line.size, "s  ", strlen("s  ")))
        return false;
    for (size_t at = skip_word(line, 0); at < line.size; at = skip_word(line, at)) {
        at = skip_blanks(line, at);
        if (is_digit(peek(line, at)) && read_google_columns(line, at, row))
            return true;
    }
    return false;
}

/* A statistic of repetitions follows them, or else their mean. A benchmark can be called BM_median
 * too, but would not count as many iterations as the one before. */
static bool is_google_statistic(const struct metrics *metrics, const struct google_row *row)
{
    static const char *const ENDINGS[] = {"_mean", "_median", "_stddev"};
    struct text latest = buffer_text(&metrics->memory.benchmark);
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        if (!has_ending(row->name, ENDINGS[i]))
            continue;
        struct text stem = slice(row->name, 0, row->name.size - strlen(ENDINGS[i]));
        const struct metric *repeated = map_find(&metrics->by_name, stem);
        if (repeated && repeated->count > 1 && text_equal(latest, stem))
            return true;
        return i > 0 && latest.size == stem.size + strlen(ENDINGS[0]) &&
               has_ending(latest, ENDINGS[0]) && text_equal(slice(latest, 0, stem.size), stem) &&
               magnitude(row->iterations - metrics->memory.iterations) <= 0;
    }
    return false;
}

/* Up to version 1.7, the k, M and G of bytes_per_second are powers of 1024. */
static void mend_binary_prefix(struct quantity *rate)
{
    if (is_one_of(rate->unit[0], "kMGT") && !strcmp(rate->unit + 1, "/s")) {
        char unit[] = {(char)(rate->unit[0] & ~0x20), 'i', '/', 's', '\0'};
        quantity_set_unit(rate, text_of(unit));
    }
}

/* Each counter is also a key=number pair, whose values come from all benchmarks. */
static void read_google_counters(struct metrics *metrics, struct text line, size_t at)
{
    while ((at = skip_blanks(line, at)) < line.size) {
        struct text word = slice(line, at, skip_word(line, at));
        at += word.size;
        const char *equals = memchr(word.data, '=', word.size);
        struct text key = slice(word, 0, equals ? (size_t)(equals - word.data) : 0);
        struct quantity value;
        if (!key.size || !read_next(word, key.size + 1, &value))
            continue;
        if (text_is(key, "bytes_per_second"))
            mend_binary_prefix(&value);
        add_detail(metrics, key, &value, NULL);
        metrics_add(metrics, ORIGIN_PAIR, key, &value, NULL);
        struct metric *pooled = map_find(&metrics->by_name, key);
        if (pooled && pooled->origin == ORIGIN_PAIR)
            pooled->mixed = true;
    }
}

bool read_google_benchmark(struct metrics *metrics, struct text line)
{
    struct google_row row;
    if (!find_google_columns(line, &row)) {
        static const char FAILED[] = " ERROR OCCURRED: '";
        const char *failed = memmem(line.data, line.size, FAILED, strlen(FAILED));
        if (failed)
            metrics_error(metrics,
                          slice(line, 0, skip_blanks_back(line, (size_t)(failed - line.data))));
        return failed;
    }
    if (is_google_statistic(metrics, &row))
        return true;
    keep(&metrics->memory.benchmark, row.name);
    metrics->memory.iterations = row.iterations;
    add_result(metrics, &row.time, NULL);
    add_detail(metrics, text_of("cpu"), &row.cpu, NULL);
    read_google_counters(metrics, line, row.end);
    return true;
}

/* Go: "BenchmarkJoin-8 <tab> 353985 <tab> 403.9 ns/op <tab> 16 B/op". */

static bool read_go_figures(struct metrics *metrics, struct text line, size_t start)
{
    start = skip_blanks(line, start);
    size_t at = skip_digits(line, start);
    if (at == start || !is_blank(peek(line, at)))
        return false;
    bool any = false;
    for (;; any = true) {
        size_t number_end = skip_word(line, skip_blanks(line, at));
        size_t unit_start = skip_blanks(line, number_end);
        struct text unit = slice(line, unit_start, skip_word(line, unit_start));
        struct quantity figure;
        if (!unit.size || !read_next(slice(line, 0, number_end), at, &figure) || figure.unit[0] ||
            !(any || memchr(unit.data, '/', unit.size)))
            return any;
        quantity_set_unit(&figure, unit);
        if (text_is(unit, "ns/op"))
            add_result(metrics, &figure, &metrics->memory.package);
        else
            add_detail(metrics, unit, &figure, &metrics->memory.package);
        at = unit_start + unit.size;
    }
}

/* Benchmarks of two packages can have the same name. The end of the path tells them apart. */
static void keep_go_package(struct caption *package, struct text path)
{
    size_t start = path.size > CAPTION_MAX ? path.size - CAPTION_MAX : 0;
    while ((peek(path, start) & 0xc0) == 0x80)
        start++;
    package->size = 0;
    caption_prepend(package, slice(path, start, path.size));
}

bool read_go_benchmark(struct metrics *metrics, struct text line)
{
    static const char START[] = "Benchmark";
    struct line_memory *memory = &metrics->memory;
    char next = peek(line, strlen(START));
    size_t name_end = 0;
    if (has_at(line, 0, "pkg: "))
        keep_go_package(&memory->package, slice(line, strlen("pkg: "), line.size));
    if (has_at(line, 0, START) && !(next >= 'a' && next <= 'z')) {
        name_end = skip_word(line, 0);
        if (name_end == line.size)
            return true; /* -v announces each benchmark */
        keep(&memory->benchmark, slice(line, 0, name_end));
        memory->awaits_result = peek(line, skip_blanks(line, name_end) - 1) == '\t';
    } else if (!memory->awaits_result || !memchr(line.data, '\t', line.size)) {
        return false;
    }
    bool found = read_go_figures(metrics, line, name_end);
    memory->awaits_result &= !found;
    return found || (name_end && memory->awaits_result && memchr(line.data, '=', name_end));
}

/* cargo bench: "test sum ... bench:      21,530.20 ns/iter (+/- 310.55) = 37157 MB/s". */

bool read_cargo_bench(struct metrics *metrics, struct text line)
{
    static const char START[] = "test ";
    static const char MIDDLE[] = " ... bench:";
    const char *middle =
        has_at(line, 0, START) ? memmem(line.data, line.size, MIDDLE, strlen(MIDDLE)) : NULL;
    size_t name_end = middle ? skip_blanks_back(line, (size_t)(middle - line.data)) : 0;
    if (name_end <= strlen(START))
        return false;
    size_t start = skip_blanks(line, (size_t)(middle - line.data) + strlen(MIDDLE));
    size_t end = skip_word(line, skip_blanks(line, skip_word(line, start)));
    struct quantity figure;
    if (quantity_read_whole(slice(line, start, end), &figure) != QUANTITY_GOOD)
        return false;
    keep(&metrics->memory.benchmark, slice(line, strlen(START), name_end));
    add_result(metrics, &figure, NULL);
    const char *equals = memchr(line.data + end, '=', line.size - end);
    if (equals && read_next(line, (size_t)(equals + 1 - line.data), &figure))
        add_detail(metrics, text_of("throughput"), &figure, NULL);
    return true;
}

/* criterion: "fib 20    time:   [26.029 us 26.251 us 26.505 us]", the estimate in the middle. A
 * line with "thrpt:" may follow, and both come again in percent if there was an earlier run. */

bool read_criterion(struct metrics *metrics, struct text line)
{
    static const char TIME[] = "time:   [";
    static const char THROUGHPUT[] = "thrpt:  [";
    const char *bracket = has_ending(line, "]") ? memrchr(line.data, '[', line.size) : NULL;
    struct text front = slice(line, 0, bracket ? (size_t)(bracket + 1 - line.data) : 0);
    bool is_time = has_ending(front, TIME);
    if (!is_time && !has_ending(front, THROUGHPUT))
        return false;
    struct quantity low;
    struct quantity estimate;
    if (!read_next(line, front.size, &low) || !read_next(line, low.end, &estimate) ||
        estimate.dimension != (is_time ? DIMENSION_TIME : DIMENSION_RATE))
        return true;
    struct line_memory *memory = &metrics->memory;
    struct text name = slice(line, 0, skip_blanks_back(line, front.size - strlen(TIME)));
    if (is_time)
        keep(&memory->benchmark, name.size ? name : buffer_text(&memory->previous));
    memory->previous.size = 0;
    if (!memory->benchmark.size)
        metrics_unread(metrics, QUANTITY_AMBIGUOUS, name,
                       slice(line, skip_blanks(line, 0), line.size));
    else if (is_time)
        add_result(metrics, &estimate, NULL);
    else
        add_detail(metrics, text_of("throughput"), &estimate, NULL);
    return true;
}

void remember_line(struct metrics *metrics, struct text line)
{
    if (line.size > CRITERION_NAME_MAX && line.size <= CRITERION_TITLE_MAX)
        keep(&metrics->memory.previous, line);
}

bool is_harness_chatter(struct metrics *metrics, struct text line)
{
    (void)metrics;
    bool is_cache = has_at(line, 0, "  L") && is_digit(peek(line, strlen("  L"))) &&
                    memmem(line.data, line.size, "iB (x", strlen("iB (x"));
    bool is_progress = has_at(line, 0, "Benchmarking ") &&
                       (memmem(line.data, line.size, ": Warming up", strlen(": Warming up")) ||
                        memmem(line.data, line.size, ": Collecting", strlen(": Collecting")) ||
                        has_ending(line, ": Analyzing"));
    return is_cache || is_progress || has_at(line, 0, "Warning: Unable to complete ");
}
