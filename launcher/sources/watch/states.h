/* State records: the verdict of --why, taken twice a second during a run and written when it
 * changes. Thread records are added during a long stall, and at the timeout. */
#ifndef SOURCES_WATCH_STATES_H
#define SOURCES_WATCH_STATES_H

#include "inspect/diagnose/snapshot.h"
#include "sources/wire/frames.h"

struct states {
    struct emitter *emitter;
    const struct tree *tree;
    struct frames *frames;     /* without it, no threads are recorded */
    struct children *children; /* NULL under -p */
    struct snapshot last;
    struct observation seen; /* in the latest window */
    int64_t due;
    int verdict;
    bool gpu_wait;
    bool is_server; /* a blocked job that only waits for requests */
    bool serving;   /* and wakes so often that it counts as computing */
    int misses;     /* readings in a row that found a thread awake */
    int64_t written_at;
    int64_t since;
    int64_t threads_read_at; /* the clock; INT64_MAX after the timeout */
    size_t thread_records;
};

void states_init(struct states *states, struct emitter *emitter, const struct tree *tree);
void states_tick(struct states *states, int64_t now);

/* Records that the job is being suspended, so that the pause is not taken for a hang. */
void states_pause(struct states *states);

/* Ends the window early, to have a fresh one for states_note_timeout. */
void states_advance(struct states *states, int64_t now);

/* Starts a new window after a pause. */
void states_restart(struct states *states);

/* Writes the state since the window began, changed or not, the threads, and a note with the same
 * diagnosis. Running threads are stopped for a moment. */
void states_note_timeout(struct states *states, int64_t timeout_ns);

void states_free(struct states *states);

#endif
