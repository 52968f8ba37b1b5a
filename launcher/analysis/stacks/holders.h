/* Which code holds the resident memory, by the readings of --heap. A zeroed struct is ready. */
#ifndef ANALYSIS_STACKS_HOLDERS_H
#define ANALYSIS_STACKS_HOLDERS_H

#include "analysis/stacks/weighted_stacks.h"

#define HOLDER_READINGS 48

struct holder_reading {
    int64_t t_ns;
    int64_t rss_bytes;
    struct weights stacks; /* resident bytes */
};

/* A site, or one of the places from which it was reached. */
struct holding {
    const struct stack_frame *frame;
    int64_t bytes;
    const int64_t *stack; /* the heaviest, in a reading's `stacks` */
    struct map callers;   /* struct holding, where a site's stacks part; else empty */
};

struct holders {
    struct holder_reading peak; /* its RSS is 0 if there was no reading */
    int64_t highest_rss_bytes;
    int64_t most_bytes;                              /* attributed by any reading at that peak */
    struct holder_reading readings[HOLDER_READINGS]; /* spread over the run, in order */
    size_t count;

    /* After holders_finish. */
    struct map at_peak;         /* struct holding, by what frame_put gives with whole paths */
    struct map functions;       /* struct function_weight: the same, for comparing two builds */
    int64_t unattributed_bytes; /* the rest of the peak; ABSENT if there was no reading */
};

void holders_accept(struct holders *holders, const struct holders_event *event, int64_t t_ns);
void holders_finish(struct holders *holders, const struct sites *sites, int64_t peak_bytes);
void holders_free(struct holders *holders);

/* The values of a map of struct holding, the largest first. Free the array. */
void **holders_ranked(const struct map *holders);

/* Appends a sentence with the site that has most of a rise between two times, if one has. */
void holders_put_growth(struct buffer *out, const struct holders *holders,
                        const struct sites *sites, int64_t from_ns, int64_t to_ns,
                        int64_t rise_bytes);

#endif
