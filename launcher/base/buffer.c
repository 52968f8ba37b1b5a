/* Growth and formatting for buffers. */
#include "base/buffer.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

void buffer_grow(struct buffer *buffer, size_t room)
{
    size_t needed = buffer->size + room + 1;
    size_t doubled = buffer->capacity ? 2 * buffer->capacity : 64;
    buffer->capacity = needed > doubled ? needed : doubled;
    buffer->data = reallocate(buffer->data, buffer->capacity);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

#define EIGHT_DIGITS 100000000

/* One digit in each byte, the first in the lowest. Each step halves all the parts at once, and
 * divides by multiplying. */
static inline uint64_t spread_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - tens * 10) << 8;
}

/* Returns their end. It writes a whole word in any case. */
static inline char *put_digits(char *at, uint32_t value, bool is_first)
{
    uint64_t digits = spread_digits(value);
    size_t zeros = is_first ? (size_t)__builtin_ctzll(digits | 1ULL << 56) / CHAR_BIT : 0;
    digits = (digits | 0x3030303030303030) >> zeros * CHAR_BIT;
    memcpy(at, &digits, sizeof digits);
    return at + sizeof digits - zeros;
}

void buffer_int(struct buffer *buffer, int64_t value)
{
    char *at = buffer_reserve(buffer, sizeof "-9223372036854775808");
    *at = '-';
    at += value < 0;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    uint32_t later[2];
    size_t count = 0;
    for (; rest >= EIGHT_DIGITS; rest /= EIGHT_DIGITS)
        later[count++] = (uint32_t)(rest % EIGHT_DIGITS);
    if (rest < 10)
        *at++ = (char)('0' + rest);
    else
        at = put_digits(at, (uint32_t)rest, true);
    while (count)
        at = put_digits(at, later[--count], false);
    buffer->size = (size_t)(at - buffer->data);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t room = 128;
    int size = vsnprintf(buffer_reserve(buffer, room), room + 1, format, arguments);
    if (size > (int)room)
        size = vsnprintf(buffer_reserve(buffer, (size_t)size), (size_t)size + 1, format, again);
    va_end(again);
    if (size > 0)
        buffer->size += (size_t)size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    BUFFER_FORMAT(buffer, format);
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (size && buffer->size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}
