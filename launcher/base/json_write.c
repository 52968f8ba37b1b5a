/* JSON output. */
#include "base/json_write.h"

#include <math.h>
#include <stdlib.h>

#include "base/chunk.h"
#include "base/utf8.h"

/* Flipping one bit makes the quote the next after the control characters. */
static chunk not_plain_ascii(chunk c)
{
    return ((c ^ 2) <= ' ') | (c == '\\');
}

/* How many bytes from `at` on can be copied as they are. */
static size_t plain_run(struct text text, size_t at)
{
    size_t end = at;
    while (end + sizeof(chunk) <= text.size &&
           !chunk_any(not_plain_ascii(chunk_at(text.data + end))))
        end += sizeof(chunk);
    while (end < text.size) {
        unsigned char c = (unsigned char)text.data[end];
        size_t length = c < 0x80 ? c >= 0x20 && c != '"' && c != '\\' : utf8_length_at(text, end);
        if (!length)
            break;
        end += length;
    }
    return end - at;
}

static void put_special(struct buffer *out, unsigned char c)
{
    static const char HEX[] = "0123456789abcdef";
    int letter = c == '\n' ? 'n' : c == '\r' ? 'r' : c == '\t' ? 't' : c >= 0x20 ? c : 0;
    if (c >= 0x80)
        buffer_puts(out, UTF8_REPLACEMENT);
    else if (letter)
        buffer_append(out, (char[]){'\\', (char)letter}, 2);
    else
        buffer_append(out, (char[]){'\\', 'u', '0', '0', HEX[c >> 4], HEX[c & 15]}, 6);
}

void json_put_string(struct buffer *out, struct text text)
{
    if (!chunk_finds(text, not_plain_ascii)) {
        char *at = buffer_reserve(out, text.size + 2);
        out->size += text.size + 2;
        at[0] = at[text.size + 1] = '"';
        if (text.size)
            memcpy(at + 1, text.data, text.size);
        return;
    }
    buffer_putc(out, '"');
    for (size_t at = 0; at < text.size;) {
        size_t run = plain_run(text, at);
        buffer_append(out, text.data + at, run);
        at += run;
        if (at < text.size)
            put_special(out, (unsigned char)text.data[at++]);
    }
    buffer_putc(out, '"');
}

static void separate(struct buffer *out)
{
    int last = out->size ? (unsigned char)out->data[out->size - 1] : '\n';
    if (last != '{' && last != '[' && last != ':' && last != '\n')
        buffer_putc(out, ',');
}

void json_key(struct buffer *out, const char *key)
{
    separate(out);
    if (key) {
        buffer_putc(out, '"');
        buffer_puts(out, key);
        buffer_puts(out, "\":");
    }
}

void json_text_key(struct buffer *out, struct text key)
{
    separate(out);
    json_put_string(out, key);
    buffer_putc(out, ':');
}

void json_open(struct buffer *out, const char *key, char bracket)
{
    json_key(out, key);
    buffer_putc(out, bracket);
}

/* Starts a value if there is one. */
static bool start(struct buffer *out, const char *key, bool present)
{
    if (present || !key)
        json_key(out, key);
    if (!present && !key)
        buffer_puts(out, "null");
    return present;
}

void json_int(struct buffer *out, const char *key, int64_t value)
{
    if (start(out, key, value != ABSENT))
        buffer_int(out, value);
}

void json_double(struct buffer *out, const char *key, double value)
{
    if (!start(out, key, isfinite(value)))
        return;
    size_t mark = out->size;
    buffer_printf(out, "%.15g", value);
    if (magnitude(strtod(buffer_string(out) + mark, NULL) - value) > 0) {
        out->size = mark;
        buffer_printf(out, "%.17g", value);
    }
}

void json_text(struct buffer *out, const char *key, struct text value)
{
    if (start(out, key, value.data != NULL))
        json_put_string(out, value);
}

void json_string(struct buffer *out, const char *key, const char *value)
{
    json_text(out, key, text_of(value));
}

void json_bool(struct buffer *out, const char *key, bool value)
{
    json_key(out, key);
    buffer_puts(out, value ? "true" : "false");
}
