/* Google Benchmark's table and its JSON, which give the same names. The real time is the result. */
#include "analysis/metrics/harnesses.h"
#include "analysis/metrics/scan.h"
#include "base/json_read.h"

#define GOOGLE_ROW_MIN 40
#define GOOGLE_COLUMN 11 /* a space, and a time that is padded to ten characters */
#define OBJECT_MAX (64 * KIB)

/* Reads the quantity behind the blanks at `at`. */
static bool read_next(struct text line, size_t at, struct quantity *quantity)
{
    return quantity_read(line, skip_blanks(line, at), quantity) == QUANTITY_GOOD;
}

/* The table: "BM_Sum/64    401 ns    57.3 ns    1148313 items_per_second=1.11G/s". */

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
    if (line.size < GOOGLE_ROW_MIN || is_blank(line.data[0]) || !contains(line, "s  "))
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
    struct text latest = buffer_text(&metrics->harness.benchmark);
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        if (!has_ending(row->name, ENDINGS[i]))
            continue;
        struct text stem = slice(row->name, 0, row->name.size - strlen(ENDINGS[i]));
        const struct metric *repeated = map_find(&metrics->by_name, stem);
        if (repeated && repeated->count > 1 && text_equal(latest, stem))
            return true;
        return i > 0 && latest.size == stem.size + strlen(ENDINGS[0]) &&
               has_ending(latest, ENDINGS[0]) && text_equal(slice(latest, 0, stem.size), stem) &&
               magnitude(row->iterations - metrics->harness.iterations) <= 0;
    }
    return false;
}

/* A counter's suffix is a power of ten, so that 5m is 0.005 and not five minutes. Up to
 * version 1.7, the k, M and G of bytes_per_second are powers of 1024. */
static void mend_suffix(struct text key, struct quantity *counter)
{
    static const char SMALL[] = "munpfazy";
    bool is_rate = !strcmp(counter->unit + 1, "/s");
    if (is_one_of(counter->unit[0], SMALL) && (is_rate || !counter->unit[1])) {
        for (const char *suffix = strchr(SMALL, counter->unit[0]) + 1; suffix > SMALL; suffix--)
            counter->value /= 1000;
        quantity_set_unit(counter, text_of(is_rate ? "/s" : ""));
    } else if (is_one_of(counter->unit[0], "kMGT") && is_rate && text_is(key, "bytes_per_second")) {
        char unit[] = {(char)(counter->unit[0] & ~0x20), 'i', '/', 's', '\0'};
        quantity_set_unit(counter, text_of(unit));
    }
}

/* Each counter is also a key=number pair, whose values come from all benchmarks. */
static void read_google_counters(struct metrics *metrics, struct text line, size_t at)
{
    while ((at = skip_blanks(line, at)) < line.size) {
        struct text word = slice(line, at, skip_word(line, at));
        at += word.size;
        struct text key = slice(word, 0, position_of(word, "="));
        struct quantity value;
        enum quantity_status status = quantity_read(word, key.size + 1, &value);
        if (!key.size || status == QUANTITY_NONE)
            continue;
        mend_suffix(key, &value);
        add_figure(metrics, ORIGIN_DETAIL, key, status, &value);
        if (status == QUANTITY_GOOD)
            metrics_add(metrics, ORIGIN_PAIR, key, &value, NULL);
        struct metric *pooled = map_find(&metrics->by_name, key);
        if (pooled && pooled->origin == ORIGIN_PAIR)
            pooled->mixed = true;
    }
}

bool read_google_row(struct metrics *metrics, struct text line)
{
    struct google_row row;
    if (!find_google_columns(line, &row)) {
        size_t failed = has_ending(line, "'") ? position_of(line, " ERROR OCCURRED: '") : line.size;
        if (failed < line.size)
            metrics_error(metrics, trimmed(line, 0, failed));
        return failed < line.size;
    }
    if (is_google_statistic(metrics, &row))
        return true;
    keep(&metrics->harness.benchmark, row.name);
    metrics->harness.iterations = row.iterations;
    add_figure(metrics, ORIGIN_RESULT, NO_TEXT, QUANTITY_GOOD, &row.time);
    add_figure(metrics, ORIGIN_DETAIL, text_of("cpu"), QUANTITY_GOOD, &row.cpu);
    read_google_counters(metrics, line, row.end);
    return true;
}

/* The JSON: an object for each row, with a member on each line. Counters follow "time_unit". */

static struct json_value member_of(const struct buffer *members, const char *key)
{
    buffer_each (const struct json_member, member, members)
        if (text_is(member->key.text, key))
            return member->value;
    return (struct json_value){.text = NO_TEXT};
}

static void read_google_object(struct metrics *metrics, const struct buffer *members)
{
    struct buffer *name = &metrics->harness.benchmark;
    struct text unit = member_of(members, "time_unit").text;
    struct text statistic = member_of(members, "aggregate_name").text;
    bool follows_repetitions = text_equal(member_of(members, "run_name").text, buffer_text(name));
    if (!unit.size || member_of(members, "skipped").type == JSON_TRUE ||
        (statistic.size && (follows_repetitions || !text_is(statistic, "mean"))))
        return;
    name->size = 0;
    json_unescape(name, member_of(members, "name"));
    if (member_of(members, "error_occurred").type == JSON_TRUE) {
        metrics_error(metrics, buffer_text(name));
        return;
    }
    read_figure(metrics, ORIGIN_RESULT, NO_TEXT, member_of(members, "real_time").text, unit);
    read_figure(metrics, ORIGIN_DETAIL, text_of("cpu"), member_of(members, "cpu_time").text, unit);
    bool is_counter = false;
    buffer_each (const struct json_member, member, members) {
        if (is_counter && (member->value.type == JSON_NUMBER || text_is(member->value.text, "nan")))
            read_figure(metrics, ORIGIN_DETAIL, member->key.text, member->value.text, NO_TEXT);
        is_counter |= text_is(member->key.text, "time_unit");
    }
}

bool read_google_json(struct metrics *metrics, struct text line)
{
    struct buffer *object = &metrics->harness.pending;
    if (has_at(line, 0, "  ]"))
        metrics->harness.table = NULL;
    if (!has_at(line, 0, "    "))
        return false;
    if (object->size < OBJECT_MAX)
        quote_not_finite(object, trimmed(line, 0, line.size));
    if (has_at(line, 0, "    }")) {
        struct buffer members = {0};
        size_t used;
        if (json_read(buffer_text(object), &members, &used) == JSON_OK)
            read_google_object(metrics, &members);
        else if (contains(buffer_text(object), "\"real_time\""))
            metrics_unread(metrics, QUANTITY_AMBIGUOUS, text_of("real_time"), METRIC_RESULT,
                           buffer_text(object));
        buffer_free(&members);
        object->size = 0;
    }
    return true;
}
