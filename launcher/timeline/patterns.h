/* The regular expressions of --phase, --phase-end and --metric, matched against output lines. */
#ifndef TIMELINE_PATTERNS_H
#define TIMELINE_PATTERNS_H

#include "base/buffer.h"

/* Starts zeroed. */
struct patterns {
    struct buffer compiled; /* regex_t */
    struct buffer plain;
    struct buffer subject;
};

/* Compiles a POSIX extended expression, in which \d is a digit too. On failure, returns false and
 * describes the fault in `problem`. */
bool patterns_add(struct patterns *patterns, struct text expression, char *problem,
                  size_t capacity);

static inline bool patterns_any(const struct patterns *patterns)
{
    return patterns->compiled.size;
}

/* What the first matching expression captured, or else what it matched. `data` is NULL if none
 * matches. Valid until the next call. */
struct text patterns_match(struct patterns *patterns, struct text line);

void patterns_free(struct patterns *patterns);

#endif
