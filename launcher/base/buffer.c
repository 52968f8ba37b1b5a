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

/* Every record has several numbers, and printf takes many times as long. */
void buffer_int(struct buffer *buffer, int64_t value)
{
    char digits[sizeof "-9223372036854775808"];
    char *end = digits + sizeof digits;
    char *at = end;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--at = '-';
    buffer_append(buffer, at, (size_t)(end - at));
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
