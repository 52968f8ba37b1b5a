/* The fields of each record type, as one table that drives encoding, decoding and event_blank. */
#ifndef TIMELINE_SCHEMA_H
#define TIMELINE_SCHEMA_H

#include "timeline/event.h"

enum field_kind {
    FIELD_AMOUNT,  /* int64_t, not negative */
    FIELD_INTEGER, /* int64_t */
    FIELD_ADDRESS, /* int64_t, written as a hex string */
    FIELD_FLAG,    /* bool, written only when true */
    FIELD_CHOICE,  /* int, an index into field_choices */
    FIELD_TEXT,    /* struct text */
    FIELD_LIST,    /* struct text_list */
    FIELD_SHARES,  /* struct share_list, written as an object with the pids as keys */
    FIELD_GROUP,   /* a nested object with the fields of field_group */
};

/* A list of fields ends with one that has no key. A row has no pointer, since the loader would have
 * to rewrite the whole table at each start. */
struct field {
    char key[27]; /* the name as it follows another field: ,"name": */
    uint8_t key_size;
    uint8_t kind;
    uint8_t link;    /* to its choices or its group */
    uint16_t offset; /* in struct event */
};

/* The zero makes the compiler refuse a name that needs the last byte, which is not copied. */
#define FIELD_KEY(name) ",\"" name "\":\0", sizeof(",\"" name "\":") - 1

static inline struct text field_name(const struct field *field)
{
    return (struct text){field->key + strlen(",\""), field->key_size - strlen(",\"\":")};
}

const char *const *field_choices(const struct field *field);
const struct field *field_group(const struct field *field);

struct schema {
    struct text name;
    const struct field *fields;
};

extern const struct schema SCHEMAS[EVENT_TYPE_COUNT];

#define FIELD_OF(event, field, type) ((type *)(void *)((char *)(event) + (field)->offset))

#endif
