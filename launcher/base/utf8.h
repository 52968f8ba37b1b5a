/* UTF-8: checking it, repairing it, and making recorded text safe to show. */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

#include "base/buffer.h"

#define UTF8_REPLACEMENT "\xef\xbf\xbd"

/* The length of the valid character that starts at text.data[at], or 0. */
size_t utf8_length_at(struct text text, size_t at);

/* How many bytes from `from` on are ASCII that needs no escape in a JSON string. */
size_t utf8_plain_length(struct text text, size_t from);

bool utf8_valid(struct text text);

/* Appends the text with U+FFFD for each byte that is not part of a valid character. */
void utf8_mend(struct buffer *out, struct text text);

void utf8_encode(struct buffer *out, uint32_t code_point);

/* The longest start of the text that has at most `size` bytes and splits no character. */
struct text utf8_cut(struct text text, size_t size);

/* Copies as much as fits, likewise, and a terminator. */
void utf8_copy(char *to, size_t capacity, struct text text);

/* Appends the text repaired, with control characters (C0, DEL, C1, and those that reorder text)
 * written as escapes, so that it cannot steer a terminal. */
void utf8_show(struct buffer *out, struct text text);

/* Likewise, cut with an ellipsis to `width` characters. Returns the number appended. */
size_t utf8_show_short(struct buffer *out, struct text text, size_t width);

/* The text without colour codes and other escape sequences, built in `scratch` if it has any. */
struct text utf8_strip_escapes(struct text text, struct buffer *scratch);

#endif
