/* A recursive JSON scanner. It tells input that ends too soon from input that is wrong, which is
 * what lets the timeline reader stream and accept a cut last record. */
#include "base/json_read.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/utf8.h"

struct scanner {
    const char *at;
    const char *end;
};

static enum json_status scan_value(struct scanner *s, struct json_value *value, int depth);

static enum json_status fault(const struct scanner *s)
{
    return s->at == s->end ? JSON_INCOMPLETE : JSON_INVALID;
}

static inline void skip_space(struct scanner *s)
{
    while (s->at < s->end && json_is_space(*s->at))
        s->at++;
}

static bool take(struct scanner *s, char c)
{
    bool found = s->at < s->end && *s->at == c;
    s->at += found;
    return found;
}

static bool take_escape(struct scanner *s)
{
    if (take(s, 'u')) {
        for (int i = 0; i < 4; i++, s->at++)
            if (s->at == s->end || !isxdigit((unsigned char)*s->at))
                return false;
        return true;
    }
    return s->at < s->end && *s->at && strchr("\"\\/bfnrt", *s->at) && take(s, *s->at);
}

/* Starts after the opening quote. */
static inline enum json_status scan_string(struct scanner *s, struct json_value *value)
{
    const char *start = s->at;
    bool escaped = false;
    for (;;) {
        const char *at = s->at;
        while (at < s->end && *at != '"' && *at != '\\' && (unsigned char)*at >= ' ')
            at++;
        s->at = at;
        if (take(s, '"'))
            break;
        if (!take(s, '\\') || !take_escape(s))
            return fault(s);
        escaped = true;
    }
    *value = (struct json_value){JSON_STRING, escaped, {start, (size_t)(s->at - 1 - start)}};
    return JSON_OK;
}

static inline bool take_digits(struct scanner *s)
{
    const char *start = s->at;
    const char *at = start;
    while (at < s->end && *at >= '0' && *at <= '9')
        at++;
    s->at = at;
    return at > start;
}

static bool take_number(struct scanner *s)
{
    take(s, '-');
    if (!take_digits(s) || (take(s, '.') && !take_digits(s)))
        return false;
    if (!take(s, 'e') && !take(s, 'E'))
        return true;
    if (!take(s, '+'))
        take(s, '-');
    return take_digits(s);
}

static bool take_word(struct scanner *s, const char *word)
{
    while (*word && take(s, *word))
        word++;
    return !*word;
}

static inline enum json_status scan_key(struct scanner *s, struct json_value *key)
{
    if (!take(s, '"'))
        return fault(s);
    enum json_status status = scan_string(s, key);
    if (status != JSON_OK)
        return status;
    skip_space(s);
    if (!take(s, ':'))
        return fault(s);
    skip_space(s);
    return JSON_OK;
}

/* Starts at the opening bracket. `members` may be NULL. */
static enum json_status scan_container(struct scanner *s, struct buffer *members, int depth)
{
    if (depth > JSON_MAX_DEPTH)
        return JSON_TOO_DEEP;
    char closer = *s->at++ == '{' ? '}' : ']';
    skip_space(s);
    if (take(s, closer))
        return JSON_OK;
    do {
        struct json_member skipped;
        struct json_member *member =
            members ? (void *)buffer_reserve(members, sizeof *member) : &skipped;
        member->key.type = JSON_NULL;
        skip_space(s);
        enum json_status status = closer == '}' ? scan_key(s, &member->key) : JSON_OK;
        if (status == JSON_OK)
            status = scan_value(s, &member->value, depth);
        if (status != JSON_OK)
            return status;
        if (members)
            members->size += sizeof *member;
        skip_space(s);
    } while (take(s, ','));
    return take(s, closer) ? JSON_OK : fault(s);
}

static enum json_status scan_value(struct scanner *s, struct json_value *value, int depth)
{
    if (take(s, '"'))
        return scan_string(s, value);
    if (s->at == s->end)
        return JSON_INCOMPLETE;
    const char *start = s->at;
    enum json_type type = JSON_NUMBER;
    enum json_status status;
    if (*start == '{' || *start == '[') {
        type = *start == '{' ? JSON_OBJECT : JSON_ARRAY;
        status = scan_container(s, NULL, depth + 1);
    } else if (*start == 'n' || *start == 'f' || *start == 't') {
        static const char *const WORDS[] = {"null", "false", "true"};
        type = *start == 'n' ? JSON_NULL : *start == 'f' ? JSON_FALSE : JSON_TRUE;
        status = take_word(s, WORDS[type]) ? JSON_OK : fault(s);
    } else {
        status = take_number(s) ? JSON_OK : fault(s);
    }
    *value = (struct json_value){type, false, {start, (size_t)(s->at - start)}};
    return status;
}

enum json_status json_read(struct text input, struct buffer *members, size_t *used)
{
    struct scanner s = {input.data, input.data + input.size};
    members->size = 0;
    bool container = input.size && (*s.at == '{' || *s.at == '[');
    enum json_status status = container ? scan_container(&s, members, 1) : fault(&s);
    *used = (size_t)(s.at - input.data);
    return status;
}

static uint32_t hex4(const char *digits)
{
    char copy[5] = {digits[0], digits[1], digits[2], digits[3], '\0'};
    return (uint32_t)strtoul(copy, NULL, 16);
}

/* Starts after "\u". Returns where the escape, or the pair of them, ends. */
static const char *unescape_unicode(struct buffer *out, const char *at, const char *end)
{
    uint32_t c = hex4(at);
    at += 4;
    if (c >= 0xd800 && c < 0xdc00 && end - at >= 6 && at[0] == '\\' && at[1] == 'u') {
        uint32_t low = hex4(at + 2);
        if (low >= 0xdc00 && low < 0xe000) {
            c = 0x10000 + ((c - 0xd800) << 10) + (low - 0xdc00);
            at += 6;
        }
    }
    utf8_encode(out, c >= 0xd800 && c < 0xe000 ? 0xfffd : c);
    return at;
}

void json_unescape(struct buffer *out, struct json_value string)
{
    static const char LETTERS[] = "bfnrt";
    const char *at = string.text.data;
    const char *end = at + string.text.size;
    for (const char *slash; (slash = memchr(at, '\\', (size_t)(end - at)));) {
        buffer_append(out, at, (size_t)(slash - at));
        at = slash + 2;
        const char *letter = strchr(LETTERS, slash[1]);
        if (slash[1] == 'u')
            at = unescape_unicode(out, at, end);
        else if (letter)
            buffer_putc(out, "\b\f\n\r\t"[letter - LETTERS]);
        else
            buffer_putc(out, slash[1]);
    }
    buffer_append(out, at, (size_t)(end - at));
}

bool json_to_int(const struct json_value *number, int64_t *value)
{
    struct text text = number->text;
    if (number->type != JSON_NUMBER)
        return false;
    size_t at = text.data[0] == '-';
    uint64_t sum = 0;
    size_t end = min_size(text.size, at + 19); /* more digits could overflow */
    for (; at < end && text.data[at] >= '0' && text.data[at] <= '9'; at++)
        sum = sum * 10 + (uint64_t)(text.data[at] - '0');
    if (at == text.size && sum <= INT64_MAX) {
        *value = text.data[0] == '-' ? -(int64_t)sum : (int64_t)sum;
        return true;
    }
    char *copy = text_copy(text);
    double real = strtod(copy, NULL);
    free(copy);
    *value = round64(real);
    return magnitude(real) < 9e18;
}
