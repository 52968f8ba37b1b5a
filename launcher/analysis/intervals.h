/* How long the job spent in each state. A zeroed struct is ready. */
#ifndef ANALYSIS_INTERVALS_H
#define ANALYSIS_INTERVALS_H

#include "timeline/event.h"

/* Takes the place of the verdict while the job waits for the GPU. */
#define STRETCH_GPU_WAIT VERDICT_COUNT
/* Takes the place of `blocked` for a server that only waits for connections. */
#define STRETCH_IDLE (VERDICT_COUNT + 1)

struct stretch {
    int64_t total_ns;
    int64_t longest_ns;
    int64_t longest_since_ns;
    char *evidence; /* for the longest */
    bool has_waits; /* then the evidence is those, a line each, the most telling first */
};

struct stretches {
    struct stretch by_verdict[STRETCH_IDLE + 1];
    char *evidence; /* for the present state; NULL before the first */
    bool has_waits;
    int verdict;
    int64_t since_ns;
    int64_t active_ns; /* the latest output, call or mark */
    bool timed_out;
    int timeout_verdict; /* UNKNOWN_CHOICE if the job was making progress */
    struct stretch until_timeout;
};

void stretches_state(struct stretches *stretches, const struct state_event *state, int64_t t_ns);

/* A job that prints or calls is making progress, so that ends a stretch of being blocked. */
void stretches_activity(struct stretches *stretches, int64_t t_ns);

/* Keeps the stretch that the timeout ends. Only the first call counts. */
void stretches_timeout(struct stretches *stretches, int64_t t_ns);

void stretches_finish(struct stretches *stretches, int64_t t_ns);
void stretches_free(struct stretches *stretches);

#endif
