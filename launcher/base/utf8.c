/* UTF-8 as RFC 3629 has it: no overlong forms, no surrogates, nothing past U+10FFFF. */
#include "base/utf8.h"

#define ESCAPE '\x1b'

static bool is_continuation(char c)
{
    return ((unsigned char)c & 0xc0) == 0x80;
}

size_t utf8_length_at(struct text text, size_t at)
{
    const unsigned char *c = (const unsigned char *)text.data + at;
    if (c[0] < 0x80)
        return 1;
    size_t length = c[0] < 0xc2 ? 0 : c[0] < 0xe0 ? 2 : c[0] < 0xf0 ? 3 : c[0] < 0xf5 ? 4 : 0;
    if (!length || length > text.size - at)
        return 0;
    for (size_t i = 1; i < length; i++)
        if (!is_continuation((char)c[i]))
            return 0;
    bool overlong = (c[0] == 0xe0 && c[1] < 0xa0) || (c[0] == 0xf0 && c[1] < 0x90);
    bool unassignable = (c[0] == 0xed && c[1] > 0x9f) || (c[0] == 0xf4 && c[1] > 0x8f);
    return overlong || unassignable ? 0 : length;
}

/* All recorded text passes through here, so it takes sixteen bytes at a time while it can. */
size_t utf8_plain_length(struct text text, size_t from)
{
    signed char bytes __attribute__((vector_size(16)));
    size_t at = from;
    for (; at + sizeof bytes <= text.size; at += sizeof bytes) {
        memcpy(&bytes, text.data + at, sizeof bytes);
        bytes = (bytes < ' ') | (bytes == '"') | (bytes == '\\');
        uint64_t found[2];
        memcpy(found, &bytes, sizeof found);
        if (found[0] | found[1])
            break;
    }
    while (at < text.size && (signed char)text.data[at] >= ' ' && text.data[at] != '"' &&
           text.data[at] != '\\')
        at++;
    return at - from;
}

bool utf8_valid(struct text text)
{
    for (size_t at = utf8_plain_length(text, 0), length; at < text.size; at += length)
        if (!(length = utf8_length_at(text, at)))
            return false;
    return true;
}

void utf8_mend(struct buffer *out, struct text text)
{
    for (size_t at = 0; at < text.size;) {
        size_t length = utf8_length_at(text, at);
        if (length)
            buffer_append(out, text.data + at, length);
        else
            buffer_puts(out, UTF8_REPLACEMENT);
        at += length ? length : 1;
    }
}

void utf8_encode(struct buffer *out, uint32_t code_point)
{
    static const unsigned char LEADS[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buffer_putc(out, (char)(LEADS[more] | code_point >> 6 * more));
    while (more--)
        buffer_putc(out, (char)(0x80 | (code_point >> 6 * more & 0x3f)));
}

struct text utf8_cut(struct text text, size_t size)
{
    if (text.size <= size)
        return text;
    for (size_t back = 0; back < 4 && back <= size; back++)
        if (!is_continuation(text.data[size - back]))
            return (struct text){text.data, size - back};
    return (struct text){text.data, size};
}

void utf8_copy(char *to, size_t capacity, struct text text)
{
    text = utf8_cut(text, capacity - 1);
    if (text.size)
        memcpy(to, text.data, text.size);
    to[text.size] = '\0';
}

static uint32_t decode(const char *data, size_t length)
{
    uint32_t code_point = (unsigned char)data[0] & (length == 1 ? 0x7fU : 0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++)
        code_point = code_point << 6 | ((unsigned char)data[i] & 0x3fU);
    return code_point;
}

static bool is_unsafe(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff;
}

void utf8_show(struct buffer *out, struct text text)
{
    for (size_t at = 0; at < text.size;) {
        size_t length = utf8_length_at(text, at);
        uint32_t c = length ? decode(text.data + at, length) : 0xfffd;
        if (c == '\t' || c == '\n' || c == '\r')
            buffer_puts(out, c == '\t' ? "\\t" : c == '\n' ? "\\n" : "\\r");
        else if (is_unsafe(c))
            buffer_printf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
        else
            utf8_encode(out, c);
        at += length ? length : 1;
    }
}

size_t utf8_show_short(struct buffer *out, struct text text, size_t width)
{
    size_t start = out->size;
    utf8_show(out, utf8_cut(text, 4 * min_size(width, text.size) + 4));
    size_t characters = 0;
    size_t last_start = start;
    for (size_t at = start; at < out->size; at++) {
        if (is_continuation(out->data[at]))
            continue;
        if (characters++ == width) {
            out->size = last_start;
            buffer_puts(out, "…");
            return width;
        }
        last_start = at;
    }
    return characters;
}

/* Where the escape sequence that starts at `at` ends. */
static size_t skip_escape(struct text text, size_t at)
{
    if (++at == text.size)
        return at;
    char kind = text.data[at++];
    if (kind == '[') { /* parameters, then one final letter */
        while (at < text.size && text.data[at] >= 0x20 && text.data[at] < 0x40)
            at++;
    } else if (kind == ']') { /* a string, up to BEL or the next escape */
        while (at < text.size && text.data[at] != '\a' && text.data[at] != ESCAPE)
            at++;
        if (at < text.size && text.data[at] == ESCAPE)
            return at;
    } else if (kind != '(' && kind != ')') {
        return (unsigned char)kind < 0x80 ? at : at - 1;
    }
    return at < text.size && (unsigned char)text.data[at] < 0x80 ? at + 1 : at;
}

struct text utf8_strip_escapes(struct text text, struct buffer *scratch)
{
    if (!text.size || !memchr(text.data, ESCAPE, text.size))
        return text;
    scratch->size = 0;
    for (size_t at = 0; at < text.size;) {
        if (text.data[at] == ESCAPE)
            at = skip_escape(text, at);
        else
            buffer_putc(scratch, text.data[at++]);
    }
    return buffer_text(scratch);
}
