/* The few types and helpers that every part of the launcher uses. */
#ifndef BASE_CORE_H
#define BASE_CORE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])
/* For a table that has no stated size and must have a row for each value of an enum. */
#define CHECK_ROWS(table, count) _Static_assert(COUNT_OF(table) == (count), #table " lacks a row")

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))

/* In a function that takes `format, ...`: formats into a char array, or appends to a buffer. */
#define WITH_ARGUMENTS(format, call) \
    do {                             \
        va_list arguments;           \
        va_start(arguments, format); \
        call;                        \
        va_end(arguments);           \
    } while (0)
#define ARRAY_FORMAT(array, format) \
    WITH_ARGUMENTS(format, vsnprintf(array, sizeof(array), format, arguments))
#define BUFFER_FORMAT(buffer, format) \
    WITH_ARGUMENTS(format, buffer_vprintf(buffer, format, arguments))

/* A number that could not be measured. It is below every real value, so max64 passes over it. */
#define ABSENT INT64_MIN

#define MICROSECOND 1000LL
#define MILLISECOND 1000000LL
#define SECOND 1000000000LL
#define KIB 1024LL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* Bytes that belong to someone else, with no terminator. `data` is NULL for a text left out. */
struct text {
    const char *data;
    size_t size;
};

/* For "%.*s". */
#define TEXT_ARGS(text) (int)(text).size, (text).data ? (text).data : ""

static inline struct text text_of(const char *string)
{
    return (struct text){string, string ? strlen(string) : 0};
}

static inline bool text_equal(struct text a, struct text b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool text_is(struct text text, const char *string)
{
    return text_equal(text, text_of(string ? string : ""));
}

static inline bool starts_with(const char *string, const char *start)
{
    return !strncmp(string, start, strlen(start));
}

/* How many of its bytes lie between `low` and `high`, both included. */
int64_t text_count(struct text text, unsigned char low, unsigned char high);

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* For qsort: -1, 0 or 1. */
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

static inline int64_t or_zero(int64_t value)
{
    return value == ABSENT ? 0 : value;
}

/* a + b, where one ABSENT side counts as nothing. Saturates, since files can hold any number. */
static inline int64_t sum64(int64_t a, int64_t b)
{
    int64_t sum;
    if (a == ABSENT || b == ABSENT)
        return a == ABSENT ? b : a;
    if (__builtin_add_overflow(a, b, &sum))
        return b > 0 ? INT64_MAX : -INT64_MAX;
    return sum;
}

/* a - b, or ABSENT if either is. */
static inline int64_t difference64(int64_t a, int64_t b)
{
    return a == ABSENT || b == ABSENT ? ABSENT : sum64(a, -b);
}

/* a / b, or 0 where that has no meaning. */
static inline double ratio(int64_t a, int64_t b)
{
    return a == ABSENT || b <= 0 ? 0 : (double)a / (double)b;
}

static inline double magnitude(double value)
{
    return value < 0 ? -value : value;
}

/* Rounds, and saturates. */
static inline int64_t round64(double value)
{
    if (!(magnitude(value) < 9e18))
        return value < 0 ? -INT64_MAX : INT64_MAX;
    return (int64_t)(value < 0 ? value - 0.5 : value + 0.5);
}

/* These abort when memory runs out. Once the command has started, the crash handler takes over. */
void *allocate(size_t size); /* zeroed */
void *reallocate(void *memory, size_t size);
char *text_copy(struct text text); /* terminated */

int64_t clock_read(clockid_t clock); /* ABSENT if there is no such clock */
int64_t clock_now(void);             /* CLOCK_MONOTONIC */
int64_t clock_cpu_used(void);        /* by the calling thread */

bool signal_is_ignored(int number);

/* SIG_BLOCK or SIG_UNBLOCK for one signal. */
void signal_mask(int how, int number);

/* Gives it a handler that does nothing, so that it only interrupts a system call. */
void signal_interrupts(int number);

/* One line on stderr, after "benchline: ", with control characters escaped. */
void complain(const char *format, ...) PRINTF_LIKE(1);

/* While this is on, those lines are collected instead. Turning it off writes them. */
void complaints_defer(bool on);

#endif
