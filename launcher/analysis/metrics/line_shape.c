/* Two lines have one shape if they differ only in runs of digits that are no part of a name. */
#include "analysis/metrics/line_shape.h"

#include "analysis/metrics/metrics.h"
#include "analysis/metrics/scan.h"

#define SAFE_MAGNITUDE 1e200 /* no change of unit makes this infinite */

void shape_start(struct line_shape *shape, struct text line)
{
    shape->line.size = 0;
    buffer_put(&shape->line, line);
    shape->known = true;
    shape->count = 0;
    memset(shape->in_number, 0, sizeof shape->in_number);
}

void shape_add(struct line_shape *shape, size_t start, struct metric *metric,
               const struct quantity *quantity)
{
    /* A bare 0 fits any unit, where the next line's number might not. */
    shape->known &= metric && quantity->is_plain && shape->count < SHAPE_VALUES_MAX &&
                    (quantity->unit[0] || !metric->unit[0]);
    if (!shape->known)
        return;
    struct shape_value *value = &shape->values[shape->count++];
    value->start = start;
    value->metric = metric;
    memcpy(value->unit, quantity->unit, sizeof value->unit);
}

/* Whether this digit is in a word that begins with a digit, as 3.25 and 2026-01-02T03 do. */
static bool is_in_number(struct text line, size_t digit)
{
    size_t at = digit;
    while (at && !is_one_of(line.data[at - 1], " =:[(,\t"))
        at--;
    bool is_scoped = peek_before(line, at) == ':' && peek_before(line, at - 1) == ':';
    at += line.data[at] == '-';
    if (is_scoped || !is_digit(peek(line, at)))
        return false;
    while (at < line.size && (is_digit(line.data[at]) || is_one_of(line.data[at], ".-/T")))
        at++;
    /* Behind other punctuation, a name could begin within the word. */
    while (is_letter(peek(line, at)))
        at++;
    return at > digit && (at == line.size || is_one_of(line.data[at], " :]),\t"));
}

/* The same few digits change in line after line, so the answers are kept. */
static bool may_change(struct line_shape *shape, size_t digit)
{
    bool unkept = false;
    bool *answer = digit < COUNT_OF(shape->in_number) ? &shape->in_number[digit] : &unkept;
    return *answer = *answer || is_in_number(buffer_text(&shape->line), digit);
}

/* How many bytes are the same at the start, of at most `size`. */
static size_t count_same(const char *a, const char *b, size_t size)
{
    size_t same = 0;
    while (same < size && a[same] == b[same])
        same++;
    return same;
}

/* Finds where the values start in `line`. */
static bool match(struct line_shape *shape, struct text line)
{
    struct text known = {shape->line.data, shape->line.size};
    size_t placed = 0;
    for (size_t in_known = 0, at = 0;;) {
        size_t same = count_same(known.data + in_known, line.data + at,
                                 min_size(known.size - in_known, line.size - at));
        bool ends = in_known + same == known.size && at + same == line.size;
        while (!ends && same && is_digit(line.data[at + same - 1]))
            same--;
        for (; placed < shape->count && shape->values[placed].start <= in_known + same; placed++)
            shape->values[placed].found_at = shape->values[placed].start - in_known + at;
        in_known += same;
        at += same;
        if (ends)
            return true;
        if (!is_digit(peek(known, in_known)) || !is_digit(peek(line, at)) ||
            !may_change(shape, in_known))
            return false;
        in_known = skip_digits(known, in_known);
        at = skip_digits(line, at);
    }
}

bool shape_read(struct line_shape *shape, struct text line)
{
    double values[SHAPE_VALUES_MAX];
    size_t count = shape->count;
    if (!shape->known || !match(shape, line))
        return false;
    for (size_t i = 0; i < count; i++) {
        values[i] = quantity_number_at(line, shape->values[i].found_at);
        if (!(magnitude(values[i]) < SAFE_MAGNITUDE))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        metric_accumulate(shape->values[i].metric, values[i], shape->values[i].unit);
    return true;
}
