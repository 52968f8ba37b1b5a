/* Random events, and a check that one survives being written and read. */
#ifndef TESTS_UNIT_EVENTS_H
#define TESTS_UNIT_EVENTS_H

#include "base/utf8.h"
#include "tests/unit/check.h"
#include "timeline/decode.h"
#include "timeline/encode.h"
#include "timeline/schema.h"

/* Holds the texts of one event. A raw one may have bad UTF-8 and negative amounts. */
struct maker {
    bool raw;
    char bytes[16384];
    size_t bytes_used;
    struct text items[64];
    size_t items_used;
    struct share shares[4];
};

static inline struct text random_text(struct maker *maker)
{
    static const char *const PIECES[] = {"a",  "plain text", "\"",   "\\",   "\\u0041",
                                         "\n", "\r",         "\x01", "\x7f", "{",
                                         "}",  "é",          "€",    "😀",    "\xe2\x80\xa8"};
    static const char *const BROKEN[] = {"\xff", "\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90"};
    char *start = maker->bytes + maker->bytes_used;
    char *end = start;
    for (int64_t count = below(12); count > 0; count--) {
        const char *piece = maker->raw && !below(6) ? ONE_OF(BROKEN) : ONE_OF(PIECES);
        end = stpcpy(end, piece);
        end += !below(20); /* keeps the NUL */
    }
    maker->bytes_used += (size_t)(end - start);
    return (struct text){start, (size_t)(end - start)};
}

static inline int64_t random_amount(void)
{
    static const int64_t EDGES[] = {0, 1, (1LL << 53) + 1, INT64_MAX};
    return below(4) ? below(INT64_MAX) >> below(63) : ONE_OF(EDGES);
}

static inline struct text_list random_list(struct maker *maker)
{
    struct text_list list = {maker->items + maker->items_used, (size_t)below(5)};
    for (size_t i = 0; i < list.count; i++)
        maker->items[maker->items_used++] = random_text(maker);
    return list;
}

static inline struct share_list random_shares(struct maker *maker)
{
    size_t count = (size_t)below(COUNT_OF(maker->shares) + 1);
    for (size_t i = 0; i < count; i++) /* the largest first */
        maker->shares[i] = (struct share){below(INT32_MAX), (INT64_MAX >> 16 * i) - below(1000)};
    return (struct share_list){maker->shares, count};
}

static inline int random_choice(const char *const *choices)
{
    int count = 1;
    while (choices[count])
        count++;
    return (int)below(count);
}

static inline void fill(struct maker *maker, struct event *event, const struct field *field)
{
    for (; field->key_size; field++) {
        /* The splitter alone makes lines, and the emitter trusts its numbers. */
        bool is_signed = field->kind != FIELD_AMOUNT || (maker->raw && event->type != EVENT_LINE);
        if (field->kind == FIELD_GROUP)
            fill(maker, event, field->group);
        else if (!below(4))
            continue;
        else if (field->kind <= FIELD_ADDRESS)
            *FIELD_OF(event, field, int64_t) = random_amount() * (is_signed && !below(4) ? -1 : 1);
        else if (field->kind == FIELD_FLAG)
            *FIELD_OF(event, field, bool) = true;
        else if (field->kind == FIELD_CHOICE)
            *FIELD_OF(event, field, int) = random_choice(field->choices);
        else if (field->kind == FIELD_TEXT)
            *FIELD_OF(event, field, struct text) = random_text(maker);
        else if (field->kind == FIELD_SHARES)
            *FIELD_OF(event, field, struct share_list) = random_shares(maker);
        else
            *FIELD_OF(event, field, struct text_list) = random_list(maker);
    }
}

static inline void random_event(struct maker *maker, struct event *event, int64_t t_ns)
{
    maker->bytes_used = maker->items_used = 0;
    *event = event_blank((enum event_type)below(EVENT_TYPE_COUNT), t_ns);
    fill(maker, event, SCHEMAS[event->type].fields);
    if (event->type == EVENT_RUN)
        event->run.format = TIMELINE_FORMAT;
}

static inline void check_same_text(const struct text *a, const struct text *b)
{
    CHECK(!a->data == !b->data && text_equal(*a, *b));
}

static inline void check_same(const struct event *a, const struct event *b,
                              const struct field *field)
{
    for (; field->key_size; field++) {
        if (field->kind <= FIELD_ADDRESS) {
            CHECK_EQUAL(*FIELD_OF(a, field, int64_t), *FIELD_OF(b, field, int64_t));
        } else if (field->kind == FIELD_FLAG) {
            CHECK_EQUAL(*FIELD_OF(a, field, bool), *FIELD_OF(b, field, bool));
        } else if (field->kind == FIELD_CHOICE) {
            CHECK_EQUAL(*FIELD_OF(a, field, int), *FIELD_OF(b, field, int));
        } else if (field->kind == FIELD_TEXT) {
            check_same_text(FIELD_OF(a, field, struct text), FIELD_OF(b, field, struct text));
        } else if (field->kind == FIELD_LIST) {
            const struct text_list *list = FIELD_OF(a, field, struct text_list);
            const struct text_list *other = FIELD_OF(b, field, struct text_list);
            CHECK_EQUAL(list->count, other->count);
            for (size_t i = 0; i < list->count; i++)
                check_same_text(&list->items[i], &other->items[i]);
        } else if (field->kind == FIELD_SHARES) {
            const struct share_list *list = FIELD_OF(a, field, struct share_list);
            const struct share_list *other = FIELD_OF(b, field, struct share_list);
            CHECK_EQUAL(list->count, other->count);
            for (size_t i = 0; i < list->count; i++)
                CHECK(!memcmp(&list->items[i], &other->items[i], sizeof(struct share)));
        } else {
            check_same(a, b, field->group);
        }
    }
}

static inline void check_round_trip(const struct event *event)
{
    struct buffer record = {0};
    encode_event(&record, event);
    CHECK(utf8_valid(buffer_text(&record)));
    CHECK(strchr(buffer_string(&record), '\n') == record.data + record.size - 1);

    struct buffer members = {0};
    size_t used;
    struct text cut = {record.data, (size_t)below((int64_t)record.size - 1)};
    CHECK_EQUAL(json_read(cut, &members, &used), JSON_INCOMPLETE);
    CHECK_EQUAL(json_read(buffer_text(&record), &members, &used), JSON_OK);
    CHECK_EQUAL(used, record.size - 1);

    struct decoder decoder = {0};
    struct event decoded;
    CHECK_EQUAL(decode_event(&decoder, &members, used, &decoded), DECODED);
    CHECK_EQUAL(decoded.type, event->type);
    CHECK_EQUAL(decoded.t_ns, event->t_ns);
    check_same(event, &decoded, SCHEMAS[event->type].fields);
    decoder_free(&decoder);
    buffer_free(&members);
    buffer_free(&record);
}

#endif
