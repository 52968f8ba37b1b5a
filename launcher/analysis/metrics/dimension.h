/* What the units that programs print mean, and conversion between them. */
#ifndef ANALYSIS_METRICS_DIMENSION_H
#define ANALYSIS_METRICS_DIMENSION_H

#include "base/core.h"

#define MICRO_SIGN "\xc2\xb5"
#define GREEK_MU "\xce\xbc"

/* Time and size may be per something, as in ns/op. A rate is anything per time. */
enum dimension {
    DIMENSION_UNKNOWN,
    DIMENSION_OTHER, /* such as MHz, or k for thousands */
    DIMENSION_TIME,
    DIMENSION_SIZE,
    DIMENSION_RATE,
};

enum dimension dimension_of(struct text unit);

static inline bool dimension_is_measure(enum dimension dimension)
{
    return dimension >= DIMENSION_TIME;
}

/* False, with the value unchanged, if the units measure different things. */
bool dimension_convert(double *value, struct text from, struct text to);

#endif
