/* The fields of each record type, as one table that drives encoding, decoding and copying. */
#ifndef TIMELINE_SCHEMA_H
#define TIMELINE_SCHEMA_H

#include "timeline/event.h"

enum field_kind {
    FIELD_AMOUNT,  /* int64_t, not negative */
    FIELD_INTEGER, /* int64_t */
    FIELD_ADDRESS, /* int64_t, written as a hex string */
    FIELD_FLAG,    /* bool, written only when true */
    FIELD_CHOICE,  /* int, an index into `choices` */
    FIELD_TEXT,    /* struct text */
    FIELD_LIST,    /* struct text_list */
    FIELD_SHARES,  /* struct share_list, written as an object with the pids as keys */
    FIELD_GROUP,   /* a nested object with the fields of `group` */
};

/* A list of fields ends with one that has no key. */
struct field {
    const char *key;
    size_t key_size;
    enum field_kind kind;
    size_t offset; /* in struct event */
    const char *const *choices;
    const struct field *group;
};

#define FIELD_KEY(name) name, sizeof(name) - 1

struct schema {
    struct text name;
    const struct field *fields;
};

extern const struct schema SCHEMAS[EVENT_TYPE_COUNT];

#define FIELD_OF(event, field, type) ((type *)(void *)((char *)(event) + (field)->offset))

#endif
