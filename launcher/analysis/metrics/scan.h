/* Small steps through a line of output. Positions past its end are safe to look at. */
#ifndef ANALYSIS_METRICS_SCAN_H
#define ANALYSIS_METRICS_SCAN_H

#include <strings.h>

#include "base/core.h"

/* For tables of texts. */
#define LITERAL(string)            \
    {                              \
        string, sizeof(string) - 1 \
    }

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool is_one_of(char c, const char *set)
{
    while (*set && *set != c)
        set++;
    return *set;
}

/* The byte at `at`, or NUL past the end. */
static inline char peek(struct text line, size_t at)
{
    return (char)(at < line.size ? line.data[at] : '\0');
}

/* The byte before `at`, or NUL at the start. */
static inline char peek_before(struct text line, size_t at)
{
    return peek(line, at - 1);
}

static inline struct text slice(struct text line, size_t start, size_t end)
{
    return (struct text){line.data + start, end - start};
}

static inline bool has_at(struct text line, size_t at, const char *string)
{
    size_t size = strlen(string);
    return at <= line.size && line.size - at >= size && memcmp(line.data + at, string, size) == 0;
}

static inline bool has_ending(struct text text, const char *string)
{
    return text.size >= strlen(string) && has_at(text, text.size - strlen(string), string);
}

/* Where the string first occurs, or the text's size. */
static inline size_t position_of(struct text text, const char *string)
{
    const char *found = text.size ? memmem(text.data, text.size, string, strlen(string)) : NULL;
    return found ? (size_t)(found - text.data) : text.size;
}

static inline bool contains(struct text text, const char *string)
{
    return position_of(text, string) < text.size;
}

static inline size_t skip_digits(struct text line, size_t at)
{
    while (is_digit(peek(line, at)))
        at++;
    return at;
}

static inline size_t skip_blanks(struct text line, size_t at)
{
    while (is_blank(peek(line, at)))
        at++;
    return at;
}

static inline size_t skip_blanks_back(struct text line, size_t at)
{
    while (is_blank(peek_before(line, at)))
        at--;
    return at;
}

static inline struct text trimmed(struct text line, size_t start, size_t end)
{
    line.size = skip_blanks_back(line, end);
    return slice(line, min_size(skip_blanks(line, start), line.size), line.size);
}

/* Where the word at `at` ends: at a blank, or with the line. */
static inline size_t skip_word(struct text line, size_t at)
{
    while (at < line.size && !is_blank(line.data[at]))
        at++;
    return at;
}

/* Whether the word is in a table of lower-case words, whatever its own case. */
#define IS_LISTED(word, table) is_listed(word, table, COUNT_OF(table))
static inline bool is_listed(struct text word, const struct text *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (word.size == table[i].size && !strncasecmp(word.data, table[i].data, word.size))
            return true;
    return false;
}

#endif
