/* Samples the output lines evenly, with a bias to those that a reader looks for.
 *
 * Each line gets a key, a 32-bit hash of its number. Lines are kept while their key is below a
 * threshold, which falls as the budget fills. Shifting a key right by one bit doubles the line's
 * chance. The first errors of each shape get the lowest keys of all, so that neither a flood of
 * ordinary lines nor one of a repeated error can displace them. */
#include "views/chart/lines.h"

#include "analysis/metrics/scan.h"

#define FIRST_LINES 20
#define LAST_LINES_ONE_IN 8 /* of the budget */
#define SPARE_ONE_IN 8      /* of the budget is freed at a time, while lines are still coming */
#define STEP_ONE_IN 16      /* of the remaining keys are dropped in one pass */
#define ERRORS_OF_A_SHAPE 3
#define ERRORS_WITH_CONTEXT 20
#define CONTEXT_BEFORE 10
#define CONTEXT_AFTER 40 /* enough for a traceback */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15

/* By how many bits the key of such a line is shifted. */
enum { AFTER_SILENCE = 6, ON_STDERR = 6, REPEATED_ERROR = 8, NEEDED = 20 };

static uint32_t scatter(int64_t number)
{
    return (uint32_t)((uint64_t)number * GOLDEN_RATIO >> 32);
}

static uint32_t key_of_needed(const struct kept_lines *lines, int64_t number)
{
    return lines->new_errors + (scatter(number) >> NEEDED);
}

/* Lines that differ only in their digits and punctuation have the same shape. */
static size_t shape_of(struct text text)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < text.size; i++)
        if (is_letter(text.data[i]))
            hash = (hash + (unsigned char)text.data[i]) * GOLDEN_RATIO;
    return (size_t)(hash >> 32) % ERROR_SHAPES;
}

static void keep_context(struct kept_lines *lines)
{
    size_t count = BUFFER_COUNT(&lines->items, struct kept_line);
    for (size_t i = count - min_size(count, CONTEXT_BEFORE); i < count; i++) {
        struct kept_line *line = &BUFFER_ITEMS(&lines->items, struct kept_line)[i];
        line->key = (uint32_t)min64(line->key, key_of_needed(lines, line->number));
    }
    lines->context_until = lines->seen + CONTEXT_AFTER;
}

static uint32_t choose_key(struct kept_lines *lines, const struct kept_line *line, struct text text,
                           bool starts_phase)
{
    uint8_t *alike = line->kind == LINE_ERROR ? &lines->errors_by_shape[shape_of(text)] : NULL;
    if (alike && *alike < ERRORS_OF_A_SHAPE) {
        ++*alike;
        if (lines->new_errors < ERRORS_WITH_CONTEXT)
            keep_context(lines);
        return lines->new_errors++;
    }
    if (starts_phase || line->number <= max64(FIRST_LINES, lines->context_until))
        return key_of_needed(lines, line->number);
    int bits = line->kind == LINE_ERROR    ? REPEATED_ERROR
               : line->kind == LINE_STDERR ? ON_STDERR
                                           : 0;
    bits += line->t_ns - lines->last_t_ns >= SECOND ? AFTER_SILENCE : 0;
    return scatter(line->number) >> bits;
}

/* Spares the last lines, which fill `tail_cost`. */
static void drop_lines(struct kept_lines *lines, size_t tail_cost)
{
    struct kept_line *kept = BUFFER_ITEMS(&lines->items, struct kept_line);
    const char *text = buffer_reserve(&lines->texts, 0) - lines->texts.size;
    size_t remaining = lines->cost;
    lines->texts.size = 0;
    buffer_each (const struct kept_line, each, &lines->items) {
        struct kept_line line = *each;
        if (line.key < UINT32_MAX - lines->keys_dropped || remaining <= tail_cost) {
            *kept++ = line;
            memmove(lines->texts.data + lines->texts.size, text, line.size);
            lines->texts.size += line.size;
        } else {
            lines->cost -= line.cost;
        }
        remaining -= line.cost;
        text += line.size;
    }
    lines->items.size = (size_t)((char *)kept - lines->items.data);
}

void kept_lines_thin(struct kept_lines *lines, size_t budget)
{
    for (bool first = true; lines->cost > budget; first = false) {
        uint32_t left = UINT32_MAX - lines->keys_dropped;
        if (!first)
            lines->keys_dropped += left / STEP_ONE_IN + (left > 0);
        drop_lines(lines, budget / LAST_LINES_ONE_IN);
    }
}

static size_t digits(int64_t number)
{
    size_t count = 1;
    while (number /= 10)
        count++;
    return count;
}

/* The size of the line as html_data.c writes it. */
static size_t cost_of(const struct kept_line *line, struct text text)
{
    size_t cost = strlen("[,,\"\",0],") + digits(line->t_ns / MICROSECOND) + digits(line->number);
    cost += text.size;
    for (size_t i = 0; i < text.size; i++)
        cost += text.data[i] == '<' ? strlen("u003c") : text.data[i] == '"' || text.data[i] == '\\';
    return cost;
}

void kept_lines_add(struct kept_lines *lines, const struct line_event *line, int64_t t_ns,
                    bool starts_phase, size_t budget)
{
    size_t start = lines->texts.size;
    buffer_reserve(&lines->texts, 0);
    lines->shortened += line_show(&lines->texts, line->text, line->bytes != ABSENT);
    struct text text = {lines->texts.data + start, lines->texts.size - start};
    struct kept_line kept = {t_ns, ++lines->seen, .size = (uint16_t)text.size};
    if (line_looks_like_error(text))
        kept.kind = LINE_ERROR;
    else if (line->stream == STREAM_STDERR)
        kept.kind = LINE_STDERR;
    kept.key = choose_key(lines, &kept, text, starts_phase);
    kept.cost = (uint16_t)cost_of(&kept, text);

    lines->errors_seen += kept.kind == LINE_ERROR;
    lines->last_t_ns = t_ns;
    lines->cost += kept.cost;
    buffer_append(&lines->items, &kept, sizeof kept);
    if (lines->cost > budget)
        kept_lines_thin(lines, budget - budget / SPARE_ONE_IN);
}

void kept_lines_free(struct kept_lines *lines)
{
    buffer_free(&lines->items);
    buffer_free(&lines->texts);
}
