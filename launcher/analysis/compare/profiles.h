/* Which function accounts for a change in CPU time. Functions are matched by name, so the two sides
 * may be different builds. */
#ifndef ANALYSIS_COMPARE_PROFILES_H
#define ANALYSIS_COMPARE_PROFILES_H

#include "analysis/compare/statistics.h"
#include "analysis/runs.h"

/* Times are means for one run, and include what the function calls. */
struct profile_cause {
    bool has_profiles;                      /* on both sides */
    const struct function_weight *function; /* of one of the runs; NULL if none stands out */
    double change_ns;
    double share;        /* of the change in all sampled time */
    struct text library; /* what it calls that has most of its change, if anything has */
};

/* The innermost of the user's functions that has most of the change, if that is beyond both the
 * error of sampling and the noise between runs. */
struct profile_cause profiles_find_cause(struct runs before, struct runs after);

#endif
