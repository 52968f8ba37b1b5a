/* Writes compact JSON into a buffer. Commas are put in by looking at the last byte written, so a
 * buffer may be emptied only where no comma is due. A NULL key means an element of an array. */
#ifndef BASE_JSON_WRITE_H
#define BASE_JSON_WRITE_H

#include "base/buffer.h"

/* A bare string. Bytes that are not UTF-8 become U+FFFD. */
void json_put_string(struct buffer *out, struct text text);

/* Starts a value: the comma if one is due, then the key if there is one. */
void json_key(struct buffer *out, const char *key);
void json_text_key(struct buffer *out, struct text key);

/* `bracket` is '{' or '['. Close it with buffer_putc. */
void json_open(struct buffer *out, const char *key, char bracket);

/* A member whose value is ABSENT, NULL or not finite is left out; an element becomes null. */
void json_int(struct buffer *out, const char *key, int64_t value);
void json_double(struct buffer *out, const char *key, double value);
void json_text(struct buffer *out, const char *key, struct text value);
void json_string(struct buffer *out, const char *key, const char *value);
void json_bool(struct buffer *out, const char *key, bool value);

#endif
