/* Finds the values in a line: by --metric, in a harness's result, in JSON, as key=number, and as a
 * time, size or rate behind a caption. */
#include "analysis/metrics/forms.h"

#include "analysis/metrics/names.h"
#include "analysis/metrics/scan.h"
#include "base/json_read.h"
#include "base/utf8.h"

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
    struct caption heading;          /* in front of the first name; valid once one is found */
    struct caption caption;          /* of the latest value */
    enum dimension latest_dimension; /* of that value, if it had a caption */
};

/* Lines of statistics belong to the less indented line above, as in fio's "read:" and "write:". */
static void find_heading(struct search *search, size_t name_start, struct text name)
{
    if (search->found)
        return;
    search->found = true;
    struct line_memory *memory = &search->metrics->memory;
    struct caption *heading = &search->heading;
    heading->size = heading->unit.size = 0;
    if (name_start)
        caption_read(heading, slice(search->line, 0, name_start));
    if (!heading->size)
        return;
    size_t indent = skip_blanks(search->line, 0);
    if (!indent || !name_is_statistic(name)) {
        memory->section = *heading;
        memory->section_indent = indent;
    } else if (memory->section.size && indent > memory->section_indent) {
        caption_prepend(heading, caption_text(&memory->section));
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
    if (!added && (status == QUANTITY_NOT_FINITE || !name_is_id(name)))
        metrics_unread(metrics, status, name,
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

/* Each of these two returns where the search goes on. */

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
    search->latest_dimension = DIMENSION_UNKNOWN;
    return quantity.end;
}

/* In running text these are as often something else: 5m, 3d, a 7B model. */
static bool is_doubtful_unit(const char *unit)
{
    return !unit[1] && is_one_of(unit[0], "mdBb");
}

/* The words since the latest value. With none, another kind of value shares that one's caption, as
 * in "read 5 MB in 2 s (2.5 MB/s)". */
static bool find_caption(struct search *search, size_t start, enum dimension dimension)
{
    struct caption caption;
    caption_read(&caption, slice(search->line, search->done, start));
    caption.start += search->done;
    if (caption.size)
        search->caption = caption;
    return caption.size || (search->latest_dimension && search->latest_dimension != dimension);
}

static size_t read_captioned(struct search *search, size_t start)
{
    struct text line = search->line;
    struct quantity quantity;
    enum quantity_status status = quantity_read(line, start, &quantity);
    bool may_name_unit =
        !quantity.unit[0] && has_ending(slice(line, 0, skip_blanks_back(line, start)), "):");
    if (!may_name_unit && !dimension_is_measure(quantity.dimension))
        return quantity.end;
    if (status != QUANTITY_GOOD) /* with other digits, it might be */
        shape_forget(&search->metrics->shape);
    const struct caption *caption = &search->caption;
    bool found = find_caption(search, start, quantity.dimension);
    if (found && may_name_unit)
        quantity_set_unit(&quantity, caption->unit);
    found = found && quantity.unit[0] &&
            (caption->introduces || (status == QUANTITY_GOOD && !is_doubtful_unit(quantity.unit)));
    if (found)
        add_found(search, caption->introduces ? ORIGIN_CAPTION : ORIGIN_PROSE,
                  caption_text(caption), caption->start, start, status, &quantity);
    search->done = quantity.end;
    search->latest_dimension = found ? quantity.dimension : DIMENSION_UNKNOWN;
    return quantity.end;
}

/* Where the number whose first digit is at `at` starts; SIZE_MAX if the digit is part of a word or
 * of a time of day. */
static size_t number_start(struct text line, size_t at)
{
    at -= peek_before(line, at) == '.';
    at -= peek_before(line, at) == '-' || peek_before(line, at) == '+';
    char before = peek_before(line, at);
    bool stands_alone = is_blank(before) || before == '(' || before == '=' ||
                        (before == ':' && !is_digit(peek_before(line, at - 1)));
    return stands_alone ? at : SIZE_MAX;
}

/* The next digit or equals sign, since no value is without one; else the line's size. */
static size_t next_sign_of_value(struct text line, size_t at)
{
    while (at < line.size && !is_digit(line.data[at]) && line.data[at] != '=')
        at++;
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
        } else if (is_digit(c)) {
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
    bool is_value = quantity_read(value.text, 0, &quantity) == QUANTITY_GOOD &&
                    quantity.end == value.text.size &&
                    (value.type == JSON_NUMBER || dimension_is_measure(quantity.dimension));
    struct text name = buffer_text(&metrics->name);
    if (!is_value)
        search_line(metrics, value.text, false, false, true);
    else if (name.size && !metrics_add(metrics, ORIGIN_JSON, name, &quantity, NULL))
        metrics_unread(metrics, QUANTITY_AMBIGUOUS, name, name);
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
    const char *brace = has_ending(line, "}") ? memchr(line.data, '{', line.size) : NULL;
    size_t start = brace ? (size_t)(brace - line.data) : 0;
    metrics->name.size = 0;
    if (!brace || !read_json_object(metrics, slice(line, start, line.size), 1))
        return false;
    search_line(metrics, slice(line, 0, start), false, false, true);
    search_line(metrics, line, false, true, false);
    return true;
}

/* The first that knows a line has it. Any other line is searched for pairs and captions. */
static bool (*const FORMS[])(struct metrics *metrics, struct text line) = {
    read_google_benchmark, read_go_benchmark,  read_cargo_bench,
    read_criterion,        is_harness_chatter, read_json,
};

static void apply_rule(struct metrics *metrics, struct metric_rule *rule, struct text line,
                       bool cut)
{
    struct text value = patterns_match(&rule->pattern, line);
    if (!value.data)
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
    metrics_unread(metrics, status, text_of(rule->name), buffer_text(&metrics->name));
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
    if (!line.size)
        return;
    line = utf8_strip_escapes(line, &metrics->plain);
    buffer_each (struct metric_rule, rule, &metrics->rules)
        apply_rule(metrics, rule, line, cut);
    struct text shown = last_overwrite(line);
    if (next_sign_of_value(line, 0) == line.size) {
        /* It may still name Go's package, or criterion's next benchmark. */
        if (!read_go_benchmark(metrics, shown) && !is_harness_chatter(metrics, shown))
            remember_line(metrics, shown);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(FORMS) && !cut; i++) {
        if (FORMS[i](metrics, shown)) {
            shape_forget(&metrics->shape);
            return;
        }
    }
    remember_line(metrics, shown);
    if (!cut && shape_read(&metrics->shape, line))
        return;
    shape_start(&metrics->shape, line);
    search_line(metrics, line, cut, true, true);
    if (cut)
        shape_forget(&metrics->shape);
}
