/* Facts about this machine's memory that the figures on trims need. */
#ifndef INSPECT_JOB_CALIBRATION_H
#define INSPECT_JOB_CALIBRATION_H

#include "base/core.h"

/* Nanoseconds to fault a MiB in, or ABSENT. It takes about twice as long as faulting `bytes` in,
 * and at most what 32 MiB take. `huge` asks for huge pages, and gives ABSENT where there are none.
 */
int64_t fault_cost_per_mib(int64_t bytes, bool huge);

/* The most that one thread can release without a change in /proc's RSS: 0 if that is exact, and
 * ABSENT if it cannot be read. */
int64_t rss_lag_measure(void);

#endif
