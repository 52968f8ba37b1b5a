/* Finds the pairs. Where a number could be read in two ways, it is counted and not read. */
#include "analysis/metrics.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/utf8.h"

#define KEY_MAX 128
#define NUMBER_MAX 64
#define MICRO_SIGN "µ"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

/* The byte at `at`, or NUL past the end. */
static char peek(struct text line, size_t at)
{
    return (char)(at < line.size ? line.data[at] : '\0');
}

static bool in_key(char c)
{
    return is_letter(c) || is_digit(c) || c == '_' || c == '.' || c == '-' || c == '/' ||
           c == '@' || c & 0x80;
}

/* The key that ends at the equals sign. Options such as --jobs=4 and parts of URLs are none. */
static struct text key_before(struct text line, size_t equals)
{
    size_t start = equals;
    while (start > 0 && equals - start <= KEY_MAX && in_key(line.data[start - 1]))
        start--;
    char first = line.data[start];
    bool stands_alone = start == 0 || line.data[start - 1] == ' ' ||
                        is_one_of(line.data[start - 1], "\t\r,;:|([{])}\"'<");
    if (!stands_alone || equals - start > KEY_MAX ||
        !(is_letter(first) || first == '_' || first & 0x80))
        return (struct text){0};
    return (struct text){line.data + start, equals - start};
}

static size_t skip_digits(struct text line, size_t at)
{
    while (is_digit(peek(line, at)))
        at++;
    return at;
}

static size_t skip_spaces(struct text line, size_t at)
{
    while (peek(line, at) == ' ')
        at++;
    return at;
}

/* Where the exponent at `at` ends; `at` if there is none. Fortran's D and Q forms always follow a
 * point and have a sign, which tells them from a unit. */
static size_t exponent_end(struct text line, size_t at, bool after_point)
{
    bool has_sign = is_one_of(peek(line, at + 1), "+-");
    size_t digits = at + 1 + has_sign;
    bool found = is_digit(peek(line, digits)) &&
                 is_one_of(peek(line, at), has_sign && after_point ? "eEdDqQ" : "eE");
    return found ? skip_digits(line, digits) : at;
}

/* Where the number that starts at `start` ends; `start` if there is none. */
static size_t number_end(struct text line, size_t start)
{
    size_t digits = start + (peek(line, start) == '-' || peek(line, start) == '+');
    size_t at = skip_digits(line, digits);
    bool has_point =
        peek(line, at) == '.' && (is_digit(peek(line, at + 1)) ||
                                  (at > digits && exponent_end(line, at + 1, true) > at + 1));
    if (has_point)
        at = skip_digits(line, at + 1);
    return at == digits ? start : exponent_end(line, at, has_point);
}

static double value_of(struct text number)
{
    /* Up to 15 digits and a power of ten are exact, so their quotient is correctly rounded. */
    int64_t digits = 0;
    double scale = 1;
    bool fraction = false;
    size_t at = 0;
    for (; at < number.size && at < 15 && (is_digit(number.data[at]) || number.data[at] == '.');
         at++) {
        scale *= fraction ? 10 : 1;
        if (number.data[at] == '.')
            fraction = true;
        else
            digits = digits * 10 + (number.data[at] - '0');
    }
    if (at == number.size)
        return (double)digits / scale;
    char copy[NUMBER_MAX + 1] = "";
    memcpy(copy, number.data, min_size(number.size, NUMBER_MAX));
    char *exponent = strpbrk(copy, "dDqQ");
    if (exponent)
        *exponent = 'e';
    return number.size > NUMBER_MAX ? (double)NAN : strtod(copy, NULL);
}

static struct text word_at(struct text line, size_t start)
{
    size_t at = start;
    if (line.size - at >= 2 && memcmp(line.data + at, MICRO_SIGN, 2) == 0)
        at += 2;
    while (is_letter(peek(line, at)) || peek(line, at) == '%' ||
           (at > start && peek(line, at) == '/' && is_letter(peek(line, at + 1))))
        at++;
    return (struct text){line.data + start, at - start};
}

static bool is_common_unit(struct text word)
{
    static const char *const UNITS[] = {
        "ns",   "us",  "µs",   "ms",      "s",       "min",    "h",      "nsec",  "usec",
        "msec", "sec", "secs", "seconds", "minutes", "hours",  "B",      "kB",    "KB",
        "MB",   "GB",  "TB",   "KiB",     "MiB",     "GiB",    "TiB",    "bytes", "Hz",
        "kHz",  "MHz", "GHz",  "Mbps",    "Gbps",    "MFLOPS", "GFLOPS", "TFLOPS"};
    const char *slash = memchr(word.data, '/', word.size);
    if (slash) { /* a rate such as MB/s, or its inverse such as s/it */
        struct text over = {word.data, (size_t)(slash - word.data)};
        struct text under = {slash + 1, word.size - over.size - 1};
        return text_is(under, "s") || text_is(under, "sec") || text_is(over, "s") ||
               text_is(over, "ms");
    }
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        if (text_is(word, UNITS[i]))
            return true;
    return false;
}

/* A word after a space is a unit only if it is a common one. Fortran prints 900 as "900.". */
static struct text unit_after_space(struct text line, size_t end)
{
    end += peek(line, end) == '.';
    size_t at = skip_spaces(line, end);
    struct text word = at > end ? word_at(line, at) : (struct text){0};
    bool found = word.size && word.size < UNIT_MAX &&
                 !is_one_of(peek(line, at + word.size), "=_") && is_common_unit(word);
    return found ? word : (struct text){0};
}

/* As in 1m 30s. */
static bool smaller_part_follows(struct text line, size_t end, struct text unit)
{
    if (peek(line, end) != ' ' ||
        !(text_is(unit, "min") || (unit.size == 1 && is_one_of(unit.data[0], "dhm"))))
        return false;
    size_t next = number_end(line, end + 1);
    return next > end + 1 && is_one_of(peek(line, next), "hms");
}

/* Locales that group digits with a space use one that does not break. */
static bool digit_group_follows(struct text line, size_t end)
{
    static const char *const SPACES[] = {"\xc2\xa0", "\xe2\x80\xaf"};
    for (size_t i = 0; i < COUNT_OF(SPACES); i++) {
        size_t size = strlen(SPACES[i]);
        if (is_digit(peek(line, end + size)) && memcmp(line.data + end, SPACES[i], size) == 0)
            return true;
    }
    return false;
}

/* 1,5 or 1,000; 1.2.3; 12:30; 2026-01-02; 3/10; 2^10; 0x1f; 1m30s; 5ms-9ms; a hash such as
 * 12abe. */
static bool is_ambiguous(struct text line, size_t end, struct text unit)
{
    char next = peek(line, end + unit.size);
    if (is_one_of(next, unit.size ? "+-" : ",.:+-/_'^*") &&
        is_digit(peek(line, end + unit.size + 1)))
        return true;
    if (!unit.size)
        return digit_group_follows(line, end);
    size_t hex = 0;
    while (hex < unit.size && is_one_of(unit.data[hex], "abcdef"))
        hex++;
    bool hex_prefix = (unit.data[0] | 0x20) == 'x' && unit.size > 1 && line.data[end - 1] == '0';
    return is_digit(next) || next == '_' || unit.size >= UNIT_MAX || hex_prefix ||
           (hex == unit.size && hex > 1) || smaller_part_follows(line, end + unit.size, unit);
}

static bool is_nan_or_infinity(struct text line, size_t start)
{
    static const char *const WORDS[] = {"nan", "inf", "infinity"};
    start += is_one_of(peek(line, start), "+-");
    struct text word = word_at(line, start);
    char next = peek(line, start + word.size);
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (word.size == strlen(WORDS[i]) && !strncasecmp(word.data, WORDS[i], word.size))
            return !is_digit(next) && !is_one_of(next, "_-");
    return false;
}

static void count_unread(struct unread *unread, struct text line, struct text key)
{
    if (unread->count++)
        return;
    struct text rest = {key.data, (size_t)(line.data + line.size - key.data)};
    size_t value = skip_spaces(rest, key.size + 1);
    const char *space = memchr(rest.data + value, ' ', rest.size - value);
    rest.size = space ? (size_t)(space - rest.data) : rest.size;
    utf8_copy(unread->first, sizeof unread->first, rest);
}

/* False if the unit differs from the metric's: 5ms and 2s, or 900 and 5k, cannot be added up. */
static bool add(struct metrics *metrics, struct text key, double value, struct text unit)
{
    struct metric *metric = map_obtain(&metrics->by_name, key, sizeof *metric, METRICS_MAX);
    if (!metric) {
        metrics->left_out++;
        return true;
    }
    bool bare = !unit.size && magnitude(value) > 0; /* 0 is the same in any unit */
    if (metric->unit[0] ? bare || (unit.size && !text_is(unit, metric->unit))
                        : unit.size && metric->bare)
        return false;
    metric->bare |= bare;
    if (unit.size)
        memcpy(metric->unit, unit.data, unit.size);
    metric->min = metric->count && metric->min < value ? metric->min : value;
    metric->max = metric->count && metric->max > value ? metric->max : value;
    metric->sum += value;
    metric->last = value;
    metric->count++;
    return true;
}

/* Returns whether there is one at this equals sign. */
static bool read_pair(struct metrics *metrics, struct text line, size_t equals, bool cut)
{
    size_t start = skip_spaces(line, equals + 1); /* as printf pads it */
    size_t end = number_end(line, start);
    bool not_finite = end == start && is_nan_or_infinity(line, start);
    struct text key = end > start || not_finite ? key_before(line, equals) : (struct text){0};
    if (!key.size)
        return false;
    if (not_finite) {
        count_unread(&metrics->not_finite, line, key);
        return true;
    }
    struct text unit = word_at(line, end);
    double value = value_of((struct text){line.data + start, end - start});
    if ((cut && end + 1 >= line.size) || !isfinite(value) || is_ambiguous(line, end, unit) ||
        !add(metrics, key, value, unit.size ? unit : unit_after_space(line, end)))
        count_unread(&metrics->ambiguous, line, key);
    return true;
}

void metrics_line(struct metrics *metrics, struct text line, bool cut)
{
    if (!line.size || !memchr(line.data, '=', line.size))
        return;
    line = utf8_strip_escapes(line, &metrics->plain);
    const char *end = line.data + line.size;
    bool any = false;
    for (const char *at = line.data; (at = memchr(at, '=', (size_t)(end - at))); at++)
        any |= read_pair(metrics, line, (size_t)(at - line.data), cut);
    metrics->cut_lines += any && cut;
}

void metrics_free(struct metrics *metrics)
{
    map_free(&metrics->by_name);
    buffer_free(&metrics->plain);
}

void metrics_add_rules(struct metrics *metrics, struct text_list rules)
{
    (void)metrics;
    (void)rules;
}
