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

struct watch_setting {
    pid_t root;
    struct children *children; /* NULL when the job is not the launcher's own */
    const struct probe *probe;
    struct samples_setting samples;
    struct lifecycle_setting lifecycle;
};

/* The struct must not move afterwards. */
void watch_init(struct watch *watch, struct emitter *emitter, struct watch_setting setting);

/* Call when the clock has reached `due`. */
void watch_tick(struct watch *watch, int64_t now);

/* Brings the tree up to date, and counts the processes that still run. */
size_t watch_count_running(struct watch *watch);

/* Brings the tree up to date, and sends each process a signal. */
void watch_signal(struct watch *watch, int number);

/* For a child that has exited and is about to be reaped. */
void watch_final_reading(struct watch *watch, pid_t pid);
bool watch_saw_stopped(const struct watch *watch);
bool watch_root_has_shim(const struct watch *watch);

/* Whether the root still runs, or with `any` some process does. Reads little. */
bool watch_goes_on(const struct watch *watch, bool any);

/* Whether it is too early to name the processes that outlive the command. Call it again every
 * millisecond or so, after watch_count_running has found some. */
bool watch_survivors_unsettled(struct watch *watch, int64_t command_ended_at);
void watch_note_survivors(const struct watch *watch, bool output_is_kept);

/* Settles everything, fills in the totals of the exit record and frees the rest. */
void watch_finish(struct watch *watch, struct exit_event *exit);

#endif
