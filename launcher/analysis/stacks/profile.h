/* Where the CPU time went, by the samples of --profile. A zeroed struct is ready. */
#ifndef ANALYSIS_STACKS_PROFILE_H
#define ANALYSIS_STACKS_PROFILE_H

#include "analysis/phases/phases.h"
#include "analysis/stacks/weighted_stacks.h"

/* In a key of `timed`, the ids of the stack follow this. */
struct profile_interval {
    int64_t start_ns;
    int64_t end_ns;
};

struct profile {
    int64_t samples;
    int64_t lost_ns;       /* CPU time whose samples found no room */
    struct weights stacks; /* CPU time */
    struct weights timed;  /* the same by interval, more coarsely, for a view that zooms */

    /* After profile_finish. */
    struct map functions; /* struct function_weight */
    int64_t unsampled_ns; /* CPU time of the job that no sample stands for; or ABSENT */
};

void profile_accept(struct profile *profile, struct phases *phases, const struct event *event);

/* Also gives each phase its top function. `cpu_ns` is the job's. */
void profile_finish(struct profile *profile, const struct sites *sites, struct phases *phases,
                    int64_t cpu_ns);
void profile_free(struct profile *profile);

#endif
