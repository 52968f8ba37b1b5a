/* Turns the counters of the shared page into events. Like records, they are input that any process
 * of the job can write. */
#ifndef SOURCES_WIRE_COUNTERS_H
#define SOURCES_WIRE_COUNTERS_H

#include "sources/wire/calls.h"

/* Set `functions` in a zeroed struct. Times are the run's. */
struct counters {
    struct text_list functions; /* the names of --time */
    int64_t read_ns;
    int64_t reclaimed_ns;
    int64_t paid_until_ns; /* for the readings before text */
    bool finished;
};

/* Reads them if that is due: often at first, and later once a second. */
void counters_tick(struct counters *counters, struct emitter *emitter, struct wire_page *page);

/* A line may start a phase, so they are read before it, unless that has been frequent. */
void counters_before_text(struct counters *counters, struct emitter *emitter,
                          struct wire_page *page, int64_t t_ns);

/* For WIRE_COUNTS. */
void counters_hear(const struct counters *counters, struct emitter *emitter,
                   const struct message *message, int64_t t_ns);

/* Reads them for the last time, with the calls that never returned and the ranges still pinned. */
void counters_finish(struct counters *counters, struct emitter *emitter, struct wire_page *page);

#endif
