/* Durations and sizes as people write and read them. */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include "base/core.h"

/* Returned by value, so that label_bytes(n).s can stand in a printf call. ABSENT shows as "-". */
struct label {
    char s[40];
};

struct label label_bytes(int64_t bytes);  /* 125.0 GiB */
struct label label_duration(int64_t ns);  /* 5.70 s, 212 ms, 2 h 05 min */
struct label label_percent(double share); /* 0.056 gives 5.6% */
struct label label_number(double value);  /* as short as keeps six digits, or a whole number */
struct label label_signal(int number);    /* SIGSEGV */

static inline const char *plural(int64_t count, const char *one, const char *many)
{
    return count == 1 ? one : many;
}

/* Reads seconds, or a number with us, ms, s, m, h or d. It must be above 0 and under ten years. */
bool parse_duration(const char *string, int64_t *ns);

#endif
