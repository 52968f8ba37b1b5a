/* Checks JSON and finds its parts, without copying or changing the input. */
#ifndef BASE_JSON_READ_H
#define BASE_JSON_READ_H

#include "base/buffer.h"

#define JSON_MAX_DEPTH 32

enum json_status { JSON_OK, JSON_INCOMPLETE, JSON_INVALID, JSON_TOO_DEEP };
enum json_type {
    JSON_NULL,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT
};

struct json_value {
    enum json_type type;
    bool escaped;     /* a string that needs json_unescape */
    struct text text; /* a string without its quotes; anything else whole */
};

struct json_member {
    struct json_value key; /* null for an element of an array */
    struct json_value value;
};

/* Reads the object or array that `input` starts with, and replaces the content of `members` with
 * its own members, as struct json_member. `*used` is its length, or where the fault is. */
enum json_status json_read(struct text input, struct buffer *members, size_t *used);

/* Appends the bytes that a string stands for. Never more than its text has. */
void json_unescape(struct buffer *out, struct json_value string);

/* A number as an integer, also when a tool has rewritten it as 1.5e+09. False if out of range. */
bool json_to_int(const struct json_value *number, int64_t *value);

static inline bool json_is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

#endif
