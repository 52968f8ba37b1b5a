/* How long the job spent in each state. A zeroed struct is ready. */
#ifndef ANALYSIS_INTERVALS_H
#define ANALYSIS_INTERVALS_H

#include "timeline/event.h"

/* Takes the place of the verdict while the job waits for the GPU. */
#define INTERVAL_GPU_WAIT VERDICT_COUNT
/* Takes the place of `blocked` for a server that only waits for connections. */
#define INTERVAL_IDLE (VERDICT_COUNT + 1)

/* A shorter stall makes no finding. */
#define STALL_MIN_NS (3 * SECOND)

struct state_interval {
    int64_t total_ns;
    int64_t longest_ns;
    int64_t longest_since_ns;
    char *evidence; /* for the longest */
    bool has_waits; /* the evidence is then a line for each wait, the most important first */
};

struct state_intervals {
    struct state_interval by_verdict[INTERVAL_IDLE + 1];
    char *evidence; /* for the present state; NULL before the first */
    bool has_waits;
    int verdict;
    int64_t since_ns;
    int64_t active_ns; /* the latest output, call or mark */
    bool timed_out;
    int timeout_verdict; /* UNKNOWN_CHOICE if the job was making progress */
    struct state_interval until_timeout;
    int64_t silent_since_ns; /* the last activity, if that was long before the timeout; else 0 */
};

void intervals_state(struct state_intervals *intervals, const struct state_event *state,
                     int64_t t_ns);

/* A job that prints or calls is making progress, so that ends an interval of being blocked. */
void intervals_activity(struct state_intervals *intervals, int64_t t_ns);

/* Keeps the interval that the timeout ends. Only the first call counts. */
void intervals_timeout(struct state_intervals *intervals, int64_t t_ns);

void intervals_finish(struct state_intervals *intervals, int64_t t_ns);
void intervals_free(struct state_intervals *intervals);

#endif
