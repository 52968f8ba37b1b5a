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
