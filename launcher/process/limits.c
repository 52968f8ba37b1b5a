/* Lifts limits, and gives them back. */
#include "process/limits.h"

#define CPU_RESERVE (300 * MILLISECOND)

static const int RESOURCES[] = {RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_CPU,   RLIMIT_STACK,
                                RLIMIT_DATA,  RLIMIT_AS,     RLIMIT_NPROC, RLIMIT_SIGPENDING};
CHECK_ROWS(RESOURCES, LIMITS_LIFTED);

void limits_lift(struct limits *limits)
{
    for (size_t i = 0; i < LIMITS_LIFTED; i++) {
        __rlimit_resource_t resource = (__rlimit_resource_t)RESOURCES[i];
        struct rlimit *given = &limits->given[i];
        limits->lifted[i] =
            getrlimit(resource, given) == 0 && given->rlim_cur != given->rlim_max &&
            setrlimit(resource, &(struct rlimit){given->rlim_max, given->rlim_max}) == 0;
    }
}

void limits_restore(const struct limits *limits)
{
    for (size_t i = 0; i < LIMITS_LIFTED; i++)
        if (limits->lifted[i])
            setrlimit((__rlimit_resource_t)RESOURCES[i], &limits->given[i]);
}

int64_t limits_cpu_allowance(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_CPU, &limit) != 0 || limit.rlim_max >= INT64_MAX / SECOND)
        return INT64_MAX;
    return (int64_t)limit.rlim_max * SECOND - CPU_RESERVE;
}
