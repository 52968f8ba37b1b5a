/* Where a number could be read in two ways, it is not read. */
#include "analysis/metrics/quantity.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/metrics/scan.h"

#define NUMBER_MAX 64
#define GROUP_DIGITS 3
#define CLOCK_BASE 60
#define PER " per "
#define NO_BREAK_SPACE "\xc2\xa0"
#define NARROW_SPACE "\xe2\x80\xaf"
#define PLUS_MINUS_SIGN "\xc2\xb1"
#define APOSTROPHE "\xe2\x80\x99"

/* Where the exponent at `at` ends; `at` if there is none. Fortran's D and Q forms always follow a
 * point and have a sign, which tells them from a unit. */
static size_t exponent_end(struct text line, size_t at, bool after_point)
{
    if (!is_letter(peek(line, at)))
        return at;
    bool has_sign = is_one_of(peek(line, at + 1), "+-");
    size_t digits = at + 1 + has_sign;
    bool found = is_digit(peek(line, digits)) &&
                 is_one_of(peek(line, at), has_sign && after_point ? "eEdDqQ" : "eE");
    return found ? skip_digits(line, digits) : at;
}

/* Where the first of the strings that stands at `at` ends; `at` if none does. */
#define SKIP_ANY(line, at, strings) skip_any(line, at, strings, COUNT_OF(strings))
static size_t skip_any(struct text line, size_t at, const char *const *strings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (peek(line, at) == strings[i][0] && has_at(line, at, strings[i]))
            return at + strlen(strings[i]);
    return at;
}

static const char *const SPACES[] = {" ", "\t", NO_BREAK_SPACE, NARROW_SPACE};
static const char *const GROUP_MARKS[] = {",",          " ",       "'", "_", NO_BREAK_SPACE,
                                          NARROW_SPACE, APOSTROPHE};

static size_t skip_spaces(struct text line, size_t at)
{
    return skip_blanks(line, SKIP_ANY(line, at, SPACES));
}

/* Where the groups of three digits end that follow the first digits of a number, as in 1,048,576.
 */
static size_t groups_end(struct text line, size_t digits, size_t at)
{
    if (at == digits || at - digits > GROUP_DIGITS || line.data[digits] == '0')
        return at;
    for (char mark = peek(line, at); peek(line, at) == mark;) {
        size_t group = SKIP_ANY(line, at, GROUP_MARKS);
        if (group == at || skip_digits(line, group) != group + GROUP_DIGITS)
            break;
        at = group + GROUP_DIGITS;
    }
    return at;
}

/* Where the number that starts at `start` ends; `start` if there is none. */
static size_t number_end(struct text line, size_t start)
{
    size_t digits = start + (peek(line, start) == '-' || peek(line, start) == '+');
    size_t at = groups_end(line, digits, skip_digits(line, digits));
    bool has_point =
        peek(line, at) == '.' && (is_digit(peek(line, at + 1)) ||
                                  (at > digits && exponent_end(line, at + 1, true) > at + 1));
    if (has_point)
        at = skip_digits(line, at + 1);
    return at == digits ? start : exponent_end(line, at, has_point);
}

/* Reads digits with at most one point, up to `*end`. Up to 15 digits and a power of ten are exact,
 * so their quotient is correctly rounded. */
static double plain_value(struct text line, size_t start, size_t *end)
{
    static const double POWERS[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    size_t limit = min_size(line.size, start + COUNT_OF(POWERS));
    int64_t digits = 0;
    size_t at = start;
    for (; at < limit && is_digit(line.data[at]); at++)
        digits = digits * 10 + (line.data[at] - '0');
    at += at < limit && line.data[at] == '.';
    size_t fraction = at;
    for (; at < limit && is_digit(line.data[at]); at++)
        digits = digits * 10 + (line.data[at] - '0');
    *end = at;
    return (double)digits / POWERS[at - fraction];
}

static double value_of(struct text number)
{
    size_t end;
    double plain = plain_value(number, 0, &end);
    if (end == number.size)
        return plain;
    if (number.size > NUMBER_MAX)
        return (double)NAN;
    char copy[NUMBER_MAX + 1] = ""; /* as strtod takes it, without the marks between groups */
    for (size_t from = 0, to = 0; from < number.size; from++) {
        char c = number.data[from];
        if (is_letter(c) || is_digit(c) || is_one_of(c, "+-."))
            copy[to++] = (char)(is_letter(c) ? 'e' : c);
    }
    return strtod(copy, NULL);
}

static struct text word_at(struct text line, size_t start)
{
    size_t at = start;
    if (has_at(line, at, MICRO_SIGN) || has_at(line, at, GREEK_MU))
        at += strlen(MICRO_SIGN);
    for (; at < line.size; at++) {
        char c = line.data[at];
        if (!is_letter(c) && c != '%' && (c != '/' || !is_letter(peek(line, at + 1))))
            break;
    }
    return slice(line, start, at);
}

void quantity_set_unit(struct quantity *quantity, struct text unit)
{
    memset(quantity->unit, 0, sizeof quantity->unit);
    if (unit.size && unit.size < UNIT_MAX)
        memcpy(quantity->unit, unit.data, unit.size);
    quantity->dimension = unit.size < UNIT_MAX ? dimension_of(unit) : DIMENSION_UNKNOWN;
}

/* 0 unless the word is a unit of time. */
static double seconds_in(struct text unit)
{
    double seconds = 1;
    return unit.size && dimension_convert(&seconds, unit, text_of("s")) ? seconds : 0;
}

/* As in "requests per second", which becomes requests/s. The word ends at `per`, and may be empty.
 */
static bool read_rate_in_words(struct text line, size_t per, struct text word,
                               struct quantity *quantity)
{
    if (!has_at(line, per, PER))
        return false;
    struct text under = word_at(line, per + strlen(PER));
    if (under.size == 1 || seconds_in(under) <= 0)
        return false;
    quantity->end = per + strlen(PER) + under.size;
    under.size = has_at(under, 0, "sec") ? strlen("s") : under.size;
    word.size = word.size + strlen("/") + under.size < UNIT_MAX ? word.size : 0;
    char unit[UNIT_MAX];
    snprintf(unit, sizeof unit, "%.*s/%.*s", TEXT_ARGS(word), TEXT_ARGS(under));
    quantity_set_unit(quantity, text_of(unit));
    return true;
}

/* A word after a space is a unit only if it is a known one. Fortran prints 900 as "900.". */
static void read_unit_after_space(struct text line, struct quantity *quantity)
{
    size_t end = quantity->end + (peek(line, quantity->end) == '.');
    size_t at = skip_spaces(line, end);
    struct text word = word_at(line, at);
    char next = peek(line, at + word.size);
    if (at == end || !word.size || read_rate_in_words(line, at + word.size, word, quantity))
        return;
    bool is_name = is_digit(next) || is_one_of(next, "=_") || (next == ':' && text_is(word, "min"));
    if (is_name || (word.size == 1 && !is_one_of(word.data[0], "shB")))
        return;
    quantity_set_unit(quantity, word);
    if (quantity->dimension == DIMENSION_UNKNOWN ||
        (word.data[0] == '/' && quantity->dimension != DIMENSION_RATE))
        quantity_set_unit(quantity, text_of(""));
    else
        quantity->end = at + word.size;
}

/* Returns the word that touches the number. */
static struct text read_unit(struct text line, size_t end, struct quantity *quantity)
{
    struct text touching = word_at(line, end);
    if (peek(touching, 0) == '/' && dimension_of(touching) != DIMENSION_RATE)
        touching.size = 0; /* a path, rather than a rate such as 5/s */
    *quantity = (struct quantity){.end = end + touching.size};
    if (read_rate_in_words(line, quantity->end, touching, quantity))
        return touching;
    if (touching.size)
        quantity_set_unit(quantity, touching);
    else
        read_unit_after_space(line, quantity);
    return touching;
}

/* Where the next part of a time may start, after a part whose unit is this many seconds. */
static size_t skip_joint(struct text line, size_t at, double seconds)
{
    static const char *const JOINTS[] = {", and ", " and ", ", ", " "};
    if (seconds > 1)
        return SKIP_ANY(line, at, JOINTS);
    return at + (seconds >= 1 && peek(line, at) == ' ');
}

/* Adds the smaller parts of a time such as 1m30s, "1s 500ms" or "2 minutes and 5 seconds". False if
 * it goes on in a way that cannot be read, as "1m30" and "1 day, 2:03:04" do. */
static bool add_smaller_parts(struct text line, struct quantity *quantity)
{
    double larger = seconds_in(text_of(quantity->unit));
    double seconds = quantity->value * larger;
    for (;;) {
        size_t start = skip_joint(line, quantity->end, larger);
        if (!is_digit(peek(line, start)))
            return true;
        quantity->is_plain = false;
        size_t end = number_end(line, start);
        size_t unit_start = end + (peek(line, end) == ' ');
        struct text unit = word_at(line, unit_start);
        double smaller = seconds_in(unit);
        if (smaller <= 0 || smaller >= larger)
            return start > quantity->end && (larger <= 1 || peek(line, end) != ':');
        double part = value_of(slice(line, start, end)) * smaller;
        seconds += seconds < 0 ? -part : part;
        larger = smaller;
        *quantity = (struct quantity){seconds, "s", DIMENSION_TIME, unit_start + unit.size, false};
    }
}

/* Passes over the spread of a mean. The unit may stand behind it, as in "12.3 +/- 0.4 ms". */
static void skip_spread(struct text line, struct quantity *mean)
{
    static const char *const SIGNS[] = {PLUS_MINUS_SIGN, "+/-", "+-"};
    size_t sign = skip_spaces(line, mean->end);
    size_t start = SKIP_ANY(line, sign, SIGNS);
    if (start == sign)
        return;
    start = skip_spaces(line, start);
    struct quantity spread;
    read_unit(line,
              quantity_is_not_finite(line, start) ? start + word_at(line, start).size
                                                  : number_end(line, start),
              &spread);
    mean->end = spread.end;
    mean->is_plain = false;
    if (!mean->unit[0] && spread.dimension)
        quantity_set_unit(mean, text_of(spread.unit));
}

/* 1,5; 1.2.3; 12:30; 2026-01-02; 3/10; 2^10; 0x1f; 5ms-9ms; a hash such as 12abe. */
static bool is_ambiguous(struct text line, size_t end, struct text unit)
{
    size_t after = end + unit.size;
    char next = peek(line, after);
    if (is_digit(peek(line, after + 1)) && is_one_of(next, unit.size ? "+-" : ",.:+-/_'^*"))
        return true;
    if (!unit.size)
        return next & 0x80 && is_digit(peek(line, SKIP_ANY(line, end, GROUP_MARKS)));
    size_t hex = 0;
    while (hex < unit.size && is_one_of(unit.data[hex], "abcdef"))
        hex++;
    bool hex_prefix = (unit.data[0] | 0x20) == 'x' && unit.size > 1 && line.data[end - 1] == '0';
    return next == '_' || unit.size >= UNIT_MAX || hex_prefix || (hex == unit.size && hex > 1);
}

/* "1 900" may be two numbers, "1,900" may have a decimal comma, and "128,256,512" may be a list. */
static bool has_doubtful_groups(struct text number, const struct quantity *quantity)
{
    size_t comma = position_of(number, ",");
    if (comma == number.size || contains(number, "."))
        return contains(number, " ");
    return !quantity->unit[0] || comma + 1 + GROUP_DIGITS == number.size;
}

bool quantity_is_not_finite(struct text line, size_t start)
{
    static const struct text WORDS[] = {LITERAL("nan"), LITERAL("inf"), LITERAL("infinity")};
    start += is_one_of(peek(line, start), "+-");
    struct text word = word_at(line, start);
    char next = peek(line, start + word.size);
    return IS_LISTED(word, WORDS) && !is_digit(next) && !is_one_of(next, "_-");
}

void quote_not_finite(struct buffer *out, struct text json)
{
    size_t done = 0;
    for (size_t at = strlen("\": "); at < json.size; at++) {
        if (!has_at(json, at - strlen("\": "), "\": ") || !quantity_is_not_finite(json, at))
            continue;
        buffer_put(out, slice(json, done, at));
        buffer_puts(out, "\"nan\"");
        done = at + 1 + word_at(json, at + 1).size;
    }
    buffer_put(out, slice(json, done, json.size));
}

static enum quantity_status read_quantity(struct text line, size_t start, bool is_one_value,
                                          struct quantity *quantity)
{
    size_t end = number_end(line, start);
    if (end == start) {
        *quantity = (struct quantity){.end = start};
        if (!quantity_is_not_finite(line, start))
            return QUANTITY_NONE;
        read_unit(line, start + 1 + word_at(line, start + 1).size, quantity);
        return QUANTITY_NOT_FINITE;
    }
    struct text number = slice(line, start, end);
    struct text touching = read_unit(line, end, quantity);
    size_t digits_end = skip_digits(line, start + 1);
    bool may_be_grouped = is_digit(peek(line, SKIP_ANY(line, digits_end, GROUP_MARKS)));
    quantity->value = value_of(number);
    quantity->is_plain = !may_be_grouped;
    bool good = !is_ambiguous(line, end, touching) &&
                (is_one_value || !may_be_grouped || !has_doubtful_groups(number, quantity)) &&
                (quantity->dimension != DIMENSION_TIME || add_smaller_parts(line, quantity)) &&
                !is_digit(peek(line, quantity->end)) && isfinite(quantity->value);
    if (!good) { /* its unit says whether it is worth a note */
        while (is_one_of(peek(line, end), ",.'") && is_digit(peek(line, end + 1)))
            end = skip_digits(line, end + 1);
        read_unit(line, end, quantity);
        quantity->is_plain = !may_be_grouped;
    }
    skip_spread(line, quantity);
    return good ? QUANTITY_GOOD : QUANTITY_AMBIGUOUS;
}

enum quantity_status quantity_read(struct text line, size_t start, struct quantity *quantity)
{
    return read_quantity(line, start, false, quantity);
}

double quantity_number_at(struct text line, size_t start)
{
    size_t end;
    double plain = plain_value(line, start, &end);
    if (end == line.size || is_blank(line.data[end]))
        return plain;
    return value_of(slice(line, start, number_end(line, start)));
}

static bool read_clock(struct text text, struct quantity *quantity)
{
    size_t at = skip_digits(text, 0);
    if (!at || peek(text, at) != ':')
        return false;
    double seconds = value_of(slice(text, 0, at));
    for (int part = 0; part < 2 && peek(text, at) == ':' && is_digit(peek(text, at + 1)); part++) {
        size_t end = number_end(text, at + 1);
        seconds = CLOCK_BASE * seconds + value_of(slice(text, at + 1, end));
        at = end;
    }
    *quantity = (struct quantity){seconds, "s", DIMENSION_TIME, at, false};
    return at == text.size && isfinite(seconds);
}

enum quantity_status quantity_read_whole(struct text text, struct quantity *quantity)
{
    text = trimmed(text, 0, text.size);
    if (read_clock(text, quantity))
        return QUANTITY_GOOD;
    enum quantity_status status = read_quantity(text, 0, true, quantity);
    if (status != QUANTITY_GOOD || quantity->end == text.size)
        return status;
    size_t rest = skip_blanks(text, quantity->end + (peek(text, quantity->end) == '.'));
    struct text word = word_at(text, rest);
    if (rest + word.size < text.size || word.size >= UNIT_MAX || (word.size && quantity->unit[0]))
        return QUANTITY_AMBIGUOUS;
    if (word.size)
        quantity_set_unit(quantity, word);
    return QUANTITY_GOOD;
}
