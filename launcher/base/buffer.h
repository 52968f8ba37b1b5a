/* A growing run of bytes, also used as an array of structs. A zeroed struct is an empty buffer. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include "base/core.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t room);
void buffer_free(struct buffer *buffer);

/* Makes room for `room` more bytes and a terminator; returns where they go. Moves `data`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t room)
{
    if (buffer->capacity - buffer->size <= room)
        buffer_grow(buffer, room);
    return buffer->data + buffer->size;
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

static inline void buffer_put(struct buffer *buffer, struct text text)
{
    buffer_append(buffer, text.data, text.size);
}

static inline void buffer_puts(struct buffer *buffer, const char *string)
{
    buffer_append(buffer, string, strlen(string));
}

static inline void buffer_putc(struct buffer *buffer, char c)
{
    *buffer_reserve(buffer, 1) = c;
    buffer->size++;
}

static inline struct text buffer_text(const struct buffer *buffer)
{
    return (struct text){buffer->data ? buffer->data : "", buffer->size};
}

/* The content, terminated. Valid until the next change. */
static inline char *buffer_string(struct buffer *buffer)
{
    *buffer_reserve(buffer, 0) = '\0';
    return buffer->data;
}

void buffer_int(struct buffer *buffer, int64_t value);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
void buffer_drop_front(struct buffer *buffer, size_t size);

#define BUFFER_ITEMS(buffer, type) ((type *)(void *)(buffer)->data)
#define BUFFER_COUNT(buffer, type) ((buffer)->size / sizeof(type))

/* A loop over the structs in a buffer, which must not grow meanwhile. */
#define buffer_each(type, item, buffer)                        \
    for (type *item = BUFFER_ITEMS(buffer, type); /* NOLINT */ \
         item && (const char *)item < (buffer)->data + (buffer)->size; item++)

#endif
