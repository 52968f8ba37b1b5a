/* Resource limits are meant for the job, but bind benchline's processes too. */
#ifndef PROCESS_LIMITS_H
#define PROCESS_LIMITS_H

#include <sys/resource.h>

#include "base/core.h"

#define LIMITS_LIFTED 8

struct limits {
    struct rlimit given[LIMITS_LIFTED];
    bool lifted[LIMITS_LIFTED];
};

/* Raises this process's limits to their hard values. */
void limits_lift(struct limits *limits);

/* In the child, before exec. */
void limits_restore(const struct limits *limits);

/* The CPU time from which this process should stop working, since the kernel is about to kill it;
 * or INT64_MAX. Async-signal-safe. */
int64_t limits_cpu_allowance(void);

static inline bool limits_cpu_is_spent(int64_t allowance)
{
    return allowance != INT64_MAX && clock_read(CLOCK_PROCESS_CPUTIME_ID) >= allowance;
}

#endif
