/* Checks and repeatable random numbers. A property test takes its first seed from $SEED. */
#ifndef TESTS_UNIT_CHECK_H
#define TESTS_UNIT_CHECK_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define CHECK_EQUAL(value, expected) \
    check_equal((int64_t)(value), (int64_t)(expected), #value, __FILE__, __LINE__)

static uint64_t present_seed;
static uint64_t random_state;

static inline void check(bool holds, const char *what, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: failed with SEED=%" PRIu64 ": %s\n", file, line, present_seed, what);
    abort();
}

static inline void check_equal(int64_t value, int64_t expected, const char *what, const char *file,
                               int line)
{
    if (value != expected)
        fprintf(stderr, "%" PRId64 " is not %" PRId64 "\n", value, expected);
    check(value == expected, what, file, line);
}

static inline bool says(struct buffer *text, const char *words)
{
    return strstr(buffer_string(text), words);
}

static inline void for_seeds(unsigned count, void (*property)(void))
{
    const char *given = getenv("SEED");
    uint64_t first = given ? strtoull(given, NULL, 10) : 1;
    for (unsigned i = 0; i < count; i++) {
        random_state = present_seed = first + i;
        property();
    }
}

/* From 0 to limit - 1, by SplitMix64. */
static inline int64_t below(int64_t limit)
{
    uint64_t z = random_state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (int64_t)((z ^ z >> 31) % (uint64_t)limit);
}

#define ONE_OF(array) (array)[below(COUNT_OF(array))]

#endif
