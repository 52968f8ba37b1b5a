/* Estimates the job's memory with each page counted once, however many processes map it. */
#ifndef INSPECT_JOB_SHARING_H
#define INSPECT_JOB_SHARING_H

#include "inspect/job/tree.h"

/* A zeroed struct is ready. */
struct sharing {
    int64_t round_began_at;
    uint64_t stride; /* pages for each probe in this round; 0 between rounds */
    struct map seen; /* the pages that this round has counted */
    int64_t spent_ns;
    int64_t spent_at; /* when that was last paid off */
};

/* The estimate at the processes' latest readings. ABSENT if one process holds nearly all the RSS,
 * which then needs no correction. */
int64_t sharing_total(struct tree *tree);

/* Corrects the estimate by probing a few more processes, as far as the budget allows. */
void sharing_probe(struct sharing *sharing, struct tree *tree, int64_t now);
void sharing_free(struct sharing *sharing);

#endif
