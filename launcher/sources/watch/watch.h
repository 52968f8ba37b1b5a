/* All that is learnt by looking at the job from outside, on one schedule: the tree, its samples,
 * its process records and its state. A run and -p share it. */
#ifndef SOURCES_WATCH_WATCH_H
#define SOURCES_WATCH_WATCH_H

#include "sources/watch/lifecycle.h"
#include "sources/watch/samples.h"
#include "sources/watch/states.h"

#define DEFAULT_INTERVAL (10 * MILLISECOND)

struct watch {
    struct emitter *emitter;
    struct tree tree;
    struct lifecycle lifecycle;
    struct samples samples;
    struct states states;
    int64_t due;
    int64_t interval_ns;
    int64_t longest_interval_ns;
    int64_t tick_cost_ns; /* a running average */
};

/* The struct must not move afterwards. */
void watch_init(struct watch *watch, struct emitter *emitter, pid_t root,
                const struct children *children, struct samples_setting setting);

/* Call when the clock has reached `due`. */
void watch_tick(struct watch *watch, int64_t now);

/* Brings the tree up to date, and counts the processes that still run. */
size_t watch_count_running(struct watch *watch);

/* Settles everything, fills in the totals of the exit record and frees the rest. */
void watch_finish(struct watch *watch, struct exit_event *exit);

#endif
