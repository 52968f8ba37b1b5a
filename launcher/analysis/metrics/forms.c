/* Finds the values in a line: by --metric, in a harness's result, in JSON, as key=number, and as a
 * time, size or rate behind a caption. */
#include "analysis/metrics/harnesses.h"
#include "analysis/metrics/names.h"
#include "analysis/metrics/scan.h"
#include "base/json_read.h"
#include "base/utf8.h"

#define BIT(dimension) (1U << (dimension))
#define ANY_MEASURE (BIT(DIMENSION_TIME) | BIT(DIMENSION_SIZE) | BIT(DIMENSION_RATE))
#define KEY_MAX 128
#define JSON_DEPTH_READ 4

/* A line that is being searched for pairs and captions. */
struct search {
    struct metrics *metrics;
    struct text line;
    bool cut;
    bool pairs;
    size_t done; /* where the latest value ended */
    bool found;
    struct caption heading; /* in front of the first name; valid once one is found */
    struct caption caption; /* the latest */
    unsigned may_follow;    /* a bit for each dimension that can still come under that caption */
};

/* Lines of statistics belong to the less indented line above, as in fio's "read:" and "write:". */
static void find_heading(struct search *search, size_t name_start, struct text name)
{
    if (search->found)
        return;
    search->found = true;
    struct metrics *metrics = search->metrics;
    struct caption *heading = &search->heading;
    if (name_start)
        caption_read(heading, slice(search->line, 0, name_start));
    if (!heading->size)
        return;
    size_t indent = skip_blanks(search->line, 0);
    if (!indent || !name_is_statistic(name)) {
        metrics->section = *heading;
        metrics->section_indent = indent;
    } else if (metrics->section.size && indent > metrics->section_indent) {
        caption_prepend(heading, caption_text(&metrics->section));
    }
}

static void add_found(struct search *search, enum origin origin, struct text name,
                      size_t name_start, size_t start, enum quantity_status status,
                      const struct quantity *quantity)
{
    struct text line = search->line;
    find_heading(search, name_start, name);
    if (status == QUANTITY_GOOD && search->cut && quantity->end + 1 >= line.size)
        status = QUANTITY_AMBIGUOUS;
    struct metrics *metrics = search->metrics;
    bool added =
        status == QUANTITY_GOOD && metrics_add(metrics, origin, name, quantity, &search->heading);
    shape_add(&metrics->shape, start, added ? metrics->simply_added : NULL, quantity);
    if (added || (status != QUANTITY_NOT_FINITE && name_is_id(name)))
        return;
    bool is_rate = quantity->dimension == DIMENSION_RATE || name_is_rate(name);
    bool is_time = quantity->dimension == DIMENSION_TIME;
    metrics_unread(metrics, status, name,
                   is_rate   ? METRIC_RESULT
                   : is_time ? METRIC_DURATION
                             : METRIC_OTHER,
                   slice(line, name_start, skip_word(line, quantity->end)));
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
    bool stands_alone = start == 0 || is_one_of(line.data[start - 1], " \t\r,;:|([{])}\"'<");
    if (!stands_alone || equals - start > KEY_MAX ||
        !(is_letter(first) || first == '_' || first & 0x80))
        return (struct text){0};
    return slice(line, start, equals);
}

/* Returns where the search goes on. */
static size_t read_pair(struct search *search, size_t equals)
{
    struct text line = search->line;
    size_t start = equals + 1;
    while (peek(line, start) == ' ') /* as printf pads it */
        start++;
    struct quantity quantity;
    enum quantity_status status = quantity_read(line, start, &quantity);
    if (status == QUANTITY_NONE)
        return start;
    struct text key = key_before(line, equals);
    if (key.size && search->pairs)
        add_found(search, ORIGIN_PAIR, key, equals - key.size, start, status, &quantity);
    search->done = quantity.end;
    search->caption.size = 0;
    return quantity.end;
}

/* Takes in the words since the latest value. A sign lets any measure follow, a verb only a time,
 * and bare words nothing. A value with no words of its own stays under the caption before it, as
 * the time and the rate do in "read 5 MB in 2 s (2.5 MB/s)". */
static void update_caption(struct search *search, const struct caption *caption)
{
    if (caption->size) {
        search->caption = *caption;
        search->caption.start += search->done;
        search->may_follow = caption->link == LINK_SIGN ? ANY_MEASURE : 0;
    }
    if (caption->link == LINK_VERB)
        search->may_follow |= BIT(DIMENSION_TIME);
}

/* Returns where the search goes on. */
static size_t read_captioned(struct search *search, size_t start)
{
    struct text line = search->line;
    struct quantity quantity;
    enum quantity_status status = quantity_read(line, start, &quantity);
    bool after_sign = is_one_of(peek_before(line, skip_blanks_back(line, start)), ":=");
    if (!quantity.is_plain)
        shape_forget(&search->metrics->shape);
    bool is_plural = has_at(line, start, "100s of ") || has_at(line, start, "1000s of ");
    if (!after_sign && (!dimension_is_measure(quantity.dimension) || is_plural))
        return quantity.end;
    struct caption own;
    caption_read(&own, slice(line, search->done, start));
    update_caption(search, &own);
    search->done = quantity.end;

    struct text name = caption_text(&search->caption);
    if (!quantity.unit[0])
        quantity_set_unit(&quantity, own.unit);
    enum dimension dimension = quantity.dimension;
    if (!dimension_is_measure(dimension) && own.size && name_is_rate(name))
        dimension = DIMENSION_RATE;
    bool is_read = name.size && search->may_follow & BIT(dimension);
    if (is_read)
        add_found(search, ORIGIN_CAPTION, name, search->caption.start, start, status, &quantity);
    /* Only a rate comes second, also behind a count, as in "queries: 900 (90 per sec.)". */
    bool awaits_rate = own.link ? is_read || own.link == LINK_SIGN : search->may_follow != 0;
    search->may_follow = awaits_rate && dimension != DIMENSION_RATE ? BIT(DIMENSION_RATE) : 0;
    return quantity.end;
}

/* Where the number starts whose first digit or letter is at `at`; SIZE_MAX if that is part of a
 * word or of a time of day. */
static size_t number_start(struct text line, size_t at)
{
    at -= peek_before(line, at) == '.';
    at -= peek_before(line, at) == '-' || peek_before(line, at) == '+';
    char before = peek_before(line, at);
    bool stands_alone = is_blank(before) || before == '(' || before == '=' ||
                        (before == ':' && !is_digit(peek_before(line, at - 1)));
    return stands_alone ? at : SIZE_MAX;
}

/* The next digit, equals sign, "nan" or "inf"; else the line's size. No value is without one. */
static size_t next_sign_of_value(struct text line, size_t at)
{
    for (; at < line.size; at++) {
        char c = line.data[at];
        bool is_n_or_i = (c | 0x20) == 'n' || (c | 0x20) == 'i';
        if (is_digit(c) || c == '=' ||
            (is_n_or_i && !is_letter(peek_before(line, at)) && quantity_is_not_finite(line, at)))
            break;
    }
    return at;
}

static void search_line(struct metrics *metrics, struct text line, bool cut, bool pairs,
                        bool captions)
{
    struct search search = {.metrics = metrics, .line = line, .cut = cut, .pairs = pairs};
    for (size_t at = 0; (at = next_sign_of_value(line, at)) < line.size;) {
        char c = line.data[at];
        size_t next = at + 1;
        if (c == '=' && !is_blank(peek_before(line, at))) {
            next = read_pair(&search, at);
        } else if (c != '=') {
            size_t start = captions ? number_start(line, at) : SIZE_MAX;
            next = start == SIZE_MAX || start < search.done ? skip_digits(line, at)
                                                            : read_captioned(&search, start);
        }
        at = next > at ? next : at + 1;
    }
    metrics->cut_lines += search.found && cut;
}

/* A number, a string such as "1.2s", or a message with captions in it. */
static void read_json_scalar(struct metrics *metrics, struct json_value value)
{
    struct quantity quantity;
    enum quantity_status status = quantity_read(value.text, 0, &quantity);
    struct text name = buffer_text(&metrics->name);
    bool is_value = status != QUANTITY_NONE && quantity.end == value.text.size &&
                    (value.type == JSON_NUMBER || status == QUANTITY_NOT_FINITE ||
                     dimension_is_measure(quantity.dimension));
    if (!is_value)
        search_line(metrics, value.text, false, false, true);
    else if (name.size &&
             (status != QUANTITY_GOOD || !metrics_add(metrics, ORIGIN_JSON, name, &quantity, NULL)))
        metrics_unread(metrics, status, name, name_is_rate(name) ? METRIC_RESULT : METRIC_OTHER,
                       name);
}

/* Members of inner objects are named by their path, as in http.latency_ms. */
static bool read_json_object(struct metrics *metrics, struct text text, int depth)
{
    struct buffer members = {0};
    size_t used;
    bool valid = json_read(text, &members, &used) == JSON_OK;
    size_t path_size = metrics->name.size;
    members.size = valid ? members.size : 0;
    buffer_each (const struct json_member, member, &members) {
        metrics->name.size = path_size;
        json_unescape(&metrics->name, member->key);
        if (member->value.type == JSON_NUMBER || member->value.type == JSON_STRING) {
            read_json_scalar(metrics, member->value);
        } else if (member->value.type == JSON_OBJECT && depth < JSON_DEPTH_READ) {
            buffer_putc(&metrics->name, '.');
            read_json_object(metrics, member->value.text, depth + 1);
        }
    }
    buffer_free(&members);
    return valid;
}

/* The object ends the line, and may stand behind a log's prefix. */
static bool read_json(struct metrics *metrics, struct text line)
{
    if (!has_ending(line, "}"))
        return false;
    size_t start = position_of(line, "{");
    struct buffer object = {0};
    quote_not_finite(&object, slice(line, start, line.size));
    metrics->name.size = 0;
    bool valid = read_json_object(metrics, buffer_text(&object), 1);
    buffer_free(&object);
    if (valid) {
        search_line(metrics, slice(line, 0, start), false, false, true);
        search_line(metrics, line, false, true, false);
    }
    return valid;
}

static void apply_rule(struct metrics *metrics, struct metric_rule *rule, struct text line,
                       bool cut)
{
    struct text value = patterns_match(&rule->pattern, line);
    if (!value.data || !line.size)
        return;
    struct quantity quantity;
    enum quantity_status status = quantity_read_whole(value, &quantity);
    if (cut && value.size <= line.size &&
        text_equal(value, slice(line, line.size - value.size, line.size)))
        status = QUANTITY_AMBIGUOUS;
    if (status == QUANTITY_GOOD &&
        metrics_add(metrics, ORIGIN_RULE, text_of(rule->name), &quantity, NULL))
        return;
    metrics->name.size = 0;
    buffer_printf(&metrics->name, "%s=%.*s", rule->name, TEXT_ARGS(value));
    metrics_unread(metrics, status, text_of(rule->name), METRIC_RULE, buffer_text(&metrics->name));
}

/* What a terminal would show: carriage returns overwrite a progress report. */
static struct text last_overwrite(struct text line)
{
    while (peek_before(line, line.size) == '\r' || is_blank(peek_before(line, line.size)))
        line.size--;
    const char *last = memrchr(line.data, '\r', line.size);
    return last ? slice(line, (size_t)(last + 1 - line.data), line.size) : line;
}

void metrics_line(struct metrics *metrics, struct text line, bool cut)
{
    metrics->line_was_result = false;
    line = line.size ? utf8_strip_escapes(line, &metrics->plain) : text_of("");
    buffer_each (struct metric_rule, rule, &metrics->rules)
        apply_rule(metrics, rule, line, cut);
    struct text shown = last_overwrite(line);
    if (!cut && (harnesses_read(metrics, shown) || read_json(metrics, shown))) {
        shape_forget(&metrics->shape);
        return;
    }
    if ((!cut && shape_read(&metrics->shape, line)) || next_sign_of_value(line, 0) == line.size)
        return;
    shape_start(&metrics->shape, line);
    search_line(metrics, line, cut, true, true);
    if (cut)
        shape_forget(&metrics->shape);
}
