/* --timeout: observe the job for a moment, record a diagnosis, copy stdout's buffer, send
 * SIGTERM, then SIGKILL. */
#ifndef MODES_RUN_TIMEOUT_H
#define MODES_RUN_TIMEOUT_H

#include "modes/recording.h"
#include "sources/output/rescue.h"
#include "sources/sources.h"

struct timeout {
    enum { TIMEOUT_AHEAD, TIMEOUT_OBSERVING, TIMEOUT_TERMINATING, TIMEOUT_KILLING } stage;
    int64_t due;        /* the clock at the next step, or INT64_MAX */
    int64_t give_up_at; /* when to stop waiting for the tree; INT64_MAX until SIGKILL is sent */
    int64_t ends_at;    /* the clock at the timeout, or INT64_MAX */
    struct rescue rescue;
};

/* recording_open, which waits for the reader of a FIFO no longer than the timeout. Returns 0, or
 * the status to leave with. */
int timeout_open_recording(struct recording *recording, const struct options *options,
                           const char *protected);

void timeout_init(struct timeout *timeout, int64_t origin_ns, const struct options *options);

/* Takes the next step, if it is due. */
void timeout_tend(struct timeout *timeout, struct recording *recording, struct sources *sources,
                  int64_t now);

static inline bool timeout_passed(const struct timeout *timeout)
{
    return timeout->stage >= TIMEOUT_TERMINATING;
}

/* True also when the job ended in time, and only its readers are late. */
static inline bool timeout_is_over(const struct timeout *timeout)
{
    return clock_now() >= timeout->ends_at;
}

#endif
