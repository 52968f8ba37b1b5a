/* Where a number could be read in two ways, it is not read. */
#include "analysis/metrics/quantity.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/metrics/scan.h"

#define NUMBER_MAX 64
#define GROUP_DIGITS 3
#define CLOCK_BASE 60
#define PER " per "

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

/* Reads digits with at most one point, up to `*end`. Up to 15 digits and a power of ten are exact,
 * so their quotient is correctly rounded. */
static inline double plain_value(struct text line, size_t start, size_t *end)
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
    if (peek(line, at) & 0x80 && (has_at(line, at, MICRO_SIGN) || has_at(line, at, GREEK_MU)))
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

/* As in "requests per second", which becomes requests/s. */
static bool read_rate_in_words(struct text line, size_t start, struct text word,
                               struct quantity *quantity)
{
    size_t per = start + word.size;
    if (!has_at(line, per, PER))
        return false;
    struct text under = word_at(line, per + strlen(PER));
    if (!text_is(under, "second") && !text_is(under, "sec"))
        return false;
    char unit[UNIT_MAX];
    size_t size = word.size + strlen("/s") < UNIT_MAX ? word.size : 0;
    memcpy(unit, word.data, size);
    unit[size++] = '/';
    unit[size++] = 's';
    quantity_set_unit(quantity, (struct text){unit, size});
    quantity->end = per + strlen(PER) + under.size;
    return true;
}

/* A word after a space is a unit only if it is a known one. Fortran prints 900 as "900.". */
static void read_unit_after_space(struct text line, struct quantity *quantity)
{
    size_t end = quantity->end + (peek(line, quantity->end) == '.');
    size_t at = skip_blanks(line, end);
    struct text word = word_at(line, at);
    char next = peek(line, at + word.size);
    if (at == end || !word.size || word.data[0] == '/' ||
        read_rate_in_words(line, at, word, quantity))
        return;
    bool is_name = is_digit(next) || is_one_of(next, "=_") || (next == ':' && text_is(word, "min"));
    if (is_name || (word.size == 1 && !is_one_of(word.data[0], "shB")))
        return;
    quantity_set_unit(quantity, word);
    if (quantity->dimension == DIMENSION_UNKNOWN)
        quantity->unit[0] = '\0';
    else
        quantity->end = at + word.size;
}

/* 0 unless the word is a unit of time. */
static double seconds_in(struct text unit)
{
    double seconds = 1;
    return dimension_convert(&seconds, unit, text_of("s")) ? seconds : 0;
}

/* Adds the smaller parts of a time such as 1m30s, 2h 5min or 1 min 30 s. */
static bool add_smaller_parts(struct text line, struct quantity *quantity)
{
    if (quantity->dimension != DIMENSION_TIME ||
        !is_digit(peek(line, quantity->end + (peek(line, quantity->end) == ' '))))
        return false;
    double larger = seconds_in(text_of(quantity->unit));
    double seconds = quantity->value * larger;
    size_t end = quantity->end;
    while (larger > 1 || is_digit(peek(line, end))) {
        size_t start = end + (peek(line, end) == ' ');
        size_t digits_end = is_digit(peek(line, start)) ? number_end(line, start) : start;
        size_t unit_start = digits_end + (peek(line, digits_end) == ' ');
        struct text unit = word_at(line, unit_start);
        double smaller = digits_end > start ? seconds_in(unit) : 0;
        if (smaller <= 0 || smaller >= larger)
            break;
        double part = value_of(slice(line, start, digits_end)) * smaller;
        seconds += seconds < 0 ? -part : part;
        larger = smaller;
        end = unit_start + unit.size;
    }
    if (end == quantity->end)
        return false;
    *quantity = (struct quantity){seconds, "s", DIMENSION_TIME, end, true};
    return true;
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

/* 1,5 or 1,000; 1.2.3; 12:30; 2026-01-02; 3/10; 2^10; 0x1f; 5ms-9ms; a hash such as 12abe. */
static bool is_ambiguous(struct text line, size_t end, struct text unit)
{
    char next = peek(line, end + unit.size);
    if (is_digit(peek(line, end + unit.size + 1)) &&
        is_one_of(next, unit.size ? "+-" : ",.:+-/_'^*"))
        return true;
    if (!unit.size)
        return next & 0x80 && digit_group_follows(line, end);
    size_t hex = 0;
    while (hex < unit.size && is_one_of(unit.data[hex], "abcdef"))
        hex++;
    bool hex_prefix = (unit.data[0] | 0x20) == 'x' && unit.size > 1 && line.data[end - 1] == '0';
    return is_digit(next) || next == '_' || unit.size >= UNIT_MAX || hex_prefix ||
           (hex == unit.size && hex > 1);
}

static bool is_nan_or_infinity(struct text line, size_t start)
{
    static const struct text WORDS[] = {LITERAL("nan"), LITERAL("inf"), LITERAL("infinity")};
    start += is_one_of(peek(line, start), "+-");
    struct text word = word_at(line, start);
    char next = peek(line, start + word.size);
    return IS_LISTED(word, WORDS) && !is_digit(next) && !is_one_of(next, "_-");
}

/* Returns the word that touches the number. */
static struct text read_unit(struct text line, size_t end, struct quantity *quantity)
{
    struct text touching = word_at(line, end);
    *quantity = (struct quantity){.end = end + touching.size};
    if (touching.size && touching.data[0] == '/' && dimension_of(touching) != DIMENSION_RATE) {
        quantity->end = end; /* a path, rather than a rate such as 5/s */
        touching.size = 0;
    }
    if (touching.size)
        quantity_set_unit(quantity, touching);
    else
        read_unit_after_space(line, quantity);
    return touching;
}

enum quantity_status quantity_read(struct text line, size_t start, struct quantity *quantity)
{
    size_t end = number_end(line, start);
    if (end == start) {
        *quantity = (struct quantity){.end = start};
        return is_nan_or_infinity(line, start) ? QUANTITY_NOT_FINITE : QUANTITY_NONE;
    }
    struct text touching = read_unit(line, end, quantity);
    quantity->value = value_of(slice(line, start, end));
    bool good = add_smaller_parts(line, quantity) ? !is_digit(peek(line, quantity->end))
                                                  : !is_ambiguous(line, end, touching);
    if (good && isfinite(quantity->value))
        return QUANTITY_GOOD;
    while (is_one_of(peek(line, end), ",.'") && is_digit(peek(line, end + 1)))
        end = skip_digits(line, end + 1);
    read_unit(line, end, quantity);
    return QUANTITY_AMBIGUOUS;
}

double quantity_number_at(struct text line, size_t start)
{
    size_t end;
    double plain = plain_value(line, start, &end);
    if (end == line.size || is_blank(line.data[end]))
        return plain;
    return value_of(slice(line, start, number_end(line, start)));
}

/* Copies the text without the commas that group the thousands of its first number. */
static struct text ungrouped(struct text text, char copy[NUMBER_MAX])
{
    size_t first = is_one_of(peek(text, 0), "+-");
    size_t at = skip_digits(text, first);
    if (at == first || at - first > GROUP_DIGITS || text.data[first] == '0' ||
        text.size > NUMBER_MAX)
        return text;
    size_t size = at;
    memcpy(copy, text.data, size);
    while (peek(text, at) == ',' && skip_digits(text, at + 1) == at + 1 + GROUP_DIGITS) {
        memcpy(copy + size, text.data + at + 1, GROUP_DIGITS);
        size += GROUP_DIGITS;
        at += 1 + GROUP_DIGITS;
    }
    memcpy(copy + size, text.data + at, text.size - at);
    return (struct text){copy, size + text.size - at};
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
    *quantity = (struct quantity){seconds, "s", DIMENSION_TIME, at, true};
    return at == text.size && isfinite(seconds);
}

enum quantity_status quantity_read_whole(struct text text, struct quantity *quantity)
{
    char copy[NUMBER_MAX];
    text.size = skip_blanks_back(text, text.size);
    text = ungrouped(slice(text, skip_blanks(text, 0), text.size), copy);
    if (read_clock(text, quantity))
        return QUANTITY_GOOD;
    enum quantity_status status = quantity_read(text, 0, quantity);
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
