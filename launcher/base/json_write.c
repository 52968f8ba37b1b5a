/* JSON output. */
#include "base/json_write.h"

#include <math.h>
#include <stdlib.h>

#include "base/utf8.h"

/* Appends the character at `at`, which is not plain ASCII, and returns its length. */
static size_t put_special(struct buffer *out, struct text text, size_t at)
{
    static const char HEX[] = "0123456789abcdef";
    unsigned char c = (unsigned char)text.data[at];
    size_t length = utf8_length_at(text, at);
    int letter = c == '\n' ? 'n' : c == '\r' ? 'r' : c == '\t' ? 't' : c >= 0x20 ? c : 0;
    if (length != 1)
        buffer_put(out, length ? (struct text){text.data + at, length} : text_of(UTF8_REPLACEMENT));
    else if (letter)
        buffer_append(out, (char[]){'\\', (char)letter}, 2);
    else
        buffer_append(out, (char[]){'\\', 'u', '0', '0', HEX[c >> 4], HEX[c & 15]}, 6);
    return length ? length : 1;
}

void json_put_string(struct buffer *out, struct text text)
{
    buffer_putc(out, '"');
    for (size_t at = 0; at < text.size;) {
        size_t plain = utf8_plain_length(text, at);
        buffer_append(out, text.data + at, plain);
        at += plain;
        if (at < text.size)
            at += put_special(out, text, at);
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
