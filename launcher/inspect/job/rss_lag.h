/* How exact this kernel's RSS counters are. */
#ifndef INSPECT_JOB_RSS_LAG_H
#define INSPECT_JOB_RSS_LAG_H

#include "base/core.h"

/* The most that one thread can release without a change in /proc's figure: 0 if that is exact, and
 * ABSENT if it cannot be read. */
int64_t rss_lag_measure(void);

#endif
