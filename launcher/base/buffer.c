/* Growth and formatting for buffers. */
#include "base/buffer.h"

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

void buffer_int(struct buffer *buffer, int64_t value)
{
#define TENS(d) d "0" d "1" d "2" d "3" d "4" d "5" d "6" d "7" d "8" d "9"
    static const char PAIRS[] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4") TENS("5")
        TENS("6") TENS("7") TENS("8") TENS("9");
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    size_t size = 1 + (value < 0);
    for (uint64_t power = 10; rest >= power; power *= 10) /* rest < 1e19, so it cannot overflow */
        size++;
    char *start = buffer_reserve(buffer, size);
    char *at = start + size;
    buffer->size += size;
    *start = '-';
    for (; rest >= 10; rest /= 100)
        memcpy(at -= 2, PAIRS + 2 * (rest % 100), 2);
    if (rest || !value)
        at[-1] = (char)('0' + rest);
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
