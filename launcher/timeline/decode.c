/* Fills an event from a record's members, which may come in any order and among unknown ones. */
#include "timeline/decode.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "timeline/schema.h"

static const struct field TIME_FIELD = {FIELD_KEY("t_ns"), FIELD_AMOUNT,
                                        .offset = offsetof(struct event, t_ns)};

/* decode_event has reserved room for all of the record's strings, so earlier ones do not move. */
static struct text string_of(struct decoder *decoder, struct json_value string)
{
    if (!string.escaped)
        return string.text;
    size_t start = decoder->strings.size;
    json_unescape(&decoder->strings, string);
    return (struct text){decoder->strings.data + start, decoder->strings.size - start};
}

/* For a text that is needed only until the next one is read. */
static struct text transient_string(struct decoder *decoder, struct json_value string)
{
    size_t start = decoder->strings.size;
    struct text text = string_of(decoder, string);
    decoder->strings.size = start;
    return text;
}

static bool decode_address(struct text text, int64_t *address)
{
    char digits[24] = "";
    if (text.size < 3 || text.size >= sizeof digits || memcmp(text.data, "0x", 2) != 0)
        return false;
    memcpy(digits, text.data, text.size);
    char *end;
    errno = 0;
    *address = (int64_t)strtoull(digits, &end, 16);
    return !*end && !errno;
}

static int decode_choice(struct decoder *decoder, struct text text, const char *const *choices)
{
    for (int i = 0; choices[i]; i++)
        if (text_is(text, choices[i]))
            return i;
    decoder->has_unknown_choice = true;
    return UNKNOWN_CHOICE;
}

static bool decode_list(struct decoder *decoder, const struct buffer *elements,
                        struct text_list *list)
{
    list->count = BUFFER_COUNT(elements, struct json_member);
    struct text *item = pool_allocate(&decoder->lists, list->count * sizeof *item);
    list->items = item;
    buffer_each (const struct json_member, element, elements) {
        if (element->value.type != JSON_STRING)
            return false;
        *item++ = string_of(decoder, element->value);
    }
    return true;
}

static bool decode_pid(struct text key, int64_t *pid)
{
    const size_t digits_max = 18; /* which cannot overflow */
    *pid = 0;
    for (size_t i = 0; i < key.size; i++) {
        if (i == digits_max || key.data[i] < '0' || key.data[i] > '9')
            return false;
        *pid = *pid * 10 + (key.data[i] - '0');
    }
    return key.size;
}

static int by_size(const void *first, const void *second)
{
    const struct share *a = first;
    const struct share *b = second;
    return a->bytes != b->bytes ? ORDER_OF(b->bytes, a->bytes) : ORDER_OF(a->pid, b->pid);
}

/* The largest come first, even if a tool has reordered the keys. */
static bool decode_shares(struct decoder *decoder, const struct buffer *members,
                          struct share_list *list)
{
    size_t count = BUFFER_COUNT(members, struct json_member);
    struct share *items = pool_allocate(&decoder->lists, count * sizeof *items);
    struct share *share = items;
    buffer_each (const struct json_member, member, members) {
        if (!decode_pid(transient_string(decoder, member->key), &share->pid) ||
            !json_to_int(&member->value, &share->bytes) || share->bytes < 0)
            return false;
        share++;
    }
    qsort(items, count, sizeof *items, by_size);
    *list = (struct share_list){items, count};
    return true;
}

static bool decode_fields(struct decoder *decoder, const struct buffer *members,
                          const struct field *fields, struct event *event);

static bool decode_nested(struct decoder *decoder, struct json_value value,
                          const struct field *field, struct event *event)
{
    if (value.type != (field->kind == FIELD_LIST ? JSON_ARRAY : JSON_OBJECT))
        return false;
    struct buffer members = {0};
    size_t used;
    json_read(value.text, &members, &used);
    bool good;
    if (field->kind == FIELD_LIST)
        good = decode_list(decoder, &members, FIELD_OF(event, field, struct text_list));
    else if (field->kind == FIELD_SHARES)
        good = decode_shares(decoder, &members, FIELD_OF(event, field, struct share_list));
    else
        good = decode_fields(decoder, &members, field->group, event);
    buffer_free(&members);
    return good;
}

static bool decode_value(struct decoder *decoder, const struct json_value *value,
                         const struct field *field, struct event *event)
{
    switch (field->kind) {
    case FIELD_AMOUNT:
    case FIELD_INTEGER:
        return json_to_int(value, FIELD_OF(event, field, int64_t)) &&
               (field->kind == FIELD_INTEGER || *FIELD_OF(event, field, int64_t) >= 0);
    case FIELD_FLAG:
        *FIELD_OF(event, field, bool) = value->type == JSON_TRUE;
        return value->type == JSON_TRUE || value->type == JSON_FALSE;
    case FIELD_LIST:
    case FIELD_SHARES:
    case FIELD_GROUP:
        return decode_nested(decoder, *value, field, event);
    default:
        break;
    }
    if (value->type != JSON_STRING)
        return false;
    struct text text = string_of(decoder, *value);
    if (field->kind == FIELD_ADDRESS)
        return decode_address(text, FIELD_OF(event, field, int64_t));
    if (field->kind == FIELD_CHOICE)
        *FIELD_OF(event, field, int) = decode_choice(decoder, text, field->choices);
    else
        *FIELD_OF(event, field, struct text) = text;
    return true;
}

/* Looks from `hint` on first, since keys mostly come in the order in which they were written. */
static const struct field *find_field(const struct field *fields, const struct field *hint,
                                      struct text key)
{
    for (const struct field *field = hint; field->key_size; field++)
        if (text_equal((struct text){field->key, field->key_size}, key))
            return field;
    return hint == fields ? NULL : find_field(fields, fields, key);
}

static void describe_bad_value(struct decoder *decoder, const struct field *field)
{
    static const char *const WANTED[] = {
        [FIELD_AMOUNT] = "a number, 0 or more",
        [FIELD_INTEGER] = "a number",
        [FIELD_ADDRESS] = "a hex string",
        [FIELD_FLAG] = "true or false",
        [FIELD_CHOICE] = "a string",
        [FIELD_TEXT] = "a string",
        [FIELD_LIST] = "a list of strings",
        [FIELD_SHARES] = "an object of pids and sizes",
        [FIELD_GROUP] = "an object",
    };
    if (!decoder->problem[0])
        snprintf(decoder->problem, sizeof decoder->problem, "\"%s\" must be %s", field->key,
                 WANTED[field->kind]);
}

static bool decode_fields(struct decoder *decoder, const struct buffer *members,
                          const struct field *fields, struct event *event)
{
    bool top_level = fields == SCHEMAS[event->type].fields;
    const struct field *hint = fields;
    buffer_each (const struct json_member, member, members) {
        struct text key = transient_string(decoder, member->key);
        if (member->value.type == JSON_NULL || text_is(key, "type"))
            continue;
        bool is_time = top_level && text_is(key, "t_ns");
        const struct field *field = is_time ? &TIME_FIELD : find_field(fields, hint, key);
        if (field && !decode_value(decoder, &member->value, field, event)) {
            describe_bad_value(decoder, field);
            return false;
        }
        if (field && !is_time)
            hint = field + 1;
    }
    return true;
}

static const struct json_value *find_member(struct decoder *decoder, const struct buffer *members,
                                            const char *name)
{
    buffer_each (const struct json_member, member, members)
        if (text_is(transient_string(decoder, member->key), name))
            return &member->value;
    return NULL;
}

/* Checked before the other fields, which a newer format may have changed. */
static bool check_format(struct decoder *decoder, const struct buffer *members)
{
    const struct json_value *value = find_member(decoder, members, "format");
    int64_t format = 0;
    if (value && value->type == JSON_STRING)
        snprintf(decoder->problem, sizeof decoder->problem,
                 "\"format\" must be a number, not a string");
    else if (!value || !json_to_int(value, &format) || format < 1)
        snprintf(decoder->problem, sizeof decoder->problem,
                 "not a benchline timeline: its run record has no format number");
    else if (format > TIMELINE_FORMAT)
        snprintf(decoder->problem, sizeof decoder->problem,
                 "timeline format %lld is newer than this benchline, which reads format %d; "
                 "upgrade benchline",
                 (long long)format, TIMELINE_FORMAT);
    return !decoder->problem[0];
}

enum decode_result decode_event(struct decoder *decoder, const struct buffer *members,
                                size_t record_size, struct event *event)
{
    pool_free(&decoder->lists);
    decoder->strings.size = 0;
    decoder->has_unknown_choice = false;
    decoder->problem[0] = '\0';
    buffer_reserve(&decoder->strings, record_size);

    const struct json_value *type_value = find_member(decoder, members, "type");
    if (!type_value || type_value->type != JSON_STRING)
        return DECODE_NO_TYPE;
    struct text name = transient_string(decoder, *type_value);
    int type = 0;
    while (type < EVENT_TYPE_COUNT && !text_equal(SCHEMAS[type].name, name))
        type++;
    if (type == EVENT_TYPE_COUNT)
        return DECODE_UNKNOWN_TYPE;
    if (type == EVENT_RUN && !check_format(decoder, members))
        return DECODE_BAD;

    event_reset(event, (enum event_type)type, ABSENT);
    if (decode_fields(decoder, members, SCHEMAS[type].fields, event) && event->t_ns != ABSENT)
        return DECODED;
    describe_bad_value(decoder, &TIME_FIELD);
    return DECODE_BAD;
}

void decoder_free(struct decoder *decoder)
{
    buffer_free(&decoder->strings);
    pool_free(&decoder->lists);
}
