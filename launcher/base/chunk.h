/* Sixteen bytes at a time, for the loops that all recorded text goes through. A comparison gives
 * -1 in each byte where it holds, and bytes from 0x80 up are negative. */
#ifndef BASE_CHUNK_H
#define BASE_CHUNK_H

#include <limits.h>

#include "base/core.h"

typedef signed char chunk __attribute__((vector_size(16)));

static inline chunk chunk_at(const char *bytes)
{
    chunk loaded;
    memcpy(&loaded, bytes, sizeof loaded);
    return loaded;
}

static inline bool chunk_any(chunk found)
{
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return halves[0] | halves[1];
}

/* All the bytes of a text of 1 to 15, some of them more than once. */
static inline chunk chunk_of_short(struct text text)
{
    uint64_t halves[2];
    if (text.size >= sizeof(uint64_t)) {
        memcpy(&halves[0], text.data, sizeof *halves);
        memcpy(&halves[1], text.data + text.size - sizeof *halves, sizeof *halves);
    } else if (text.size >= sizeof(uint32_t)) {
        uint32_t ends[2];
        memcpy(&ends[0], text.data, sizeof *ends);
        memcpy(&ends[1], text.data + text.size - sizeof *ends, sizeof *ends);
        halves[0] = halves[1] = ends[0] | (uint64_t)ends[1] << 32;
    } else {
        const unsigned char *c = (const unsigned char *)text.data;
        uint64_t four =
            c[0] * 0x0101U | (unsigned)c[text.size / 2] << 16 | (unsigned)c[text.size - 1] << 24;
        halves[0] = halves[1] = four | four << 32;
    }
    return (chunk)(uint64_t __attribute__((vector_size(16)))){halves[0], halves[1]};
}

/* Like text_equal, but with no call for short texts. */
static inline __attribute__((always_inline)) bool chunk_equal(struct text a, struct text b)
{
    if (a.size != b.size || !a.size || a.size >= sizeof(chunk))
        return text_equal(a, b);
    return !chunk_any(chunk_of_short(a) != chunk_of_short(b));
}

/* Whether the comparison holds for any byte of the text. */
static inline __attribute__((always_inline)) bool chunk_finds(struct text text,
                                                              chunk (*compare)(chunk))
{
    if (text.size < sizeof(chunk))
        return text.size && chunk_any(compare(chunk_of_short(text)));
    chunk found = compare(chunk_at(text.data + text.size - sizeof(chunk)));
    for (const char *at = text.data; at < text.data + text.size - sizeof(chunk);
         at += sizeof(chunk))
        found |= compare(chunk_at(at));
    return chunk_any(found);
}

/* For bytes that are not negative. */
static inline int64_t chunk_sum(chunk counts)
{
    const uint64_t even = 0x00ff00ff00ff00ff;
    uint64_t halves[2];
    memcpy(halves, &counts, sizeof halves);
    uint64_t both = halves[0] + halves[1];
    return (int64_t)(((both & even) + (both >> 8 & even)) * 0x0001000100010001 >> 48);
}

/* The index of the first byte that a comparison found; the chunk's size if there is none. */
static inline size_t chunk_first(chunk found)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the first byte is the lowest");
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    if (halves[0])
        return (size_t)__builtin_ctzll(halves[0]) / CHAR_BIT;
    return halves[1] ? sizeof *halves + (size_t)__builtin_ctzll(halves[1]) / CHAR_BIT
                     : sizeof found;
}

#endif
