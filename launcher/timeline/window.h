/* --from and --to: turns the events of a run into those of a shorter run that starts at 0.
 *
 * Whatever is going on when the window opens is told again at its start: processes, memory, the
 * verdict, phases, calls and pins. Totals count from there. Memory is bounded. */
#ifndef TIMELINE_WINDOW_H
#define TIMELINE_WINDOW_H

#include "base/buffer.h"
#include "base/map.h"
#include "timeline/event_copy.h"
#include "timeline/running_total.h"

struct window_sink {
    void (*accept)(void *context, const struct event *event);
    /* For what did not happen in the window, but has effects there: each line outside it, and
     * each pin that was made outside it and holds within. */
    void (*carry)(void *context, const struct event *event);
    void (*opened)(void *context); /* before the window's first sample */
    void *context;
};

#define WINDOW_TOTALS 9

struct window {
    struct window_sink sink;
    int64_t from_ns;
    int64_t to_ns;   /* INT64_MAX for the end of the run */
    int64_t last_ns; /* the time of the latest event, in the run */
    bool open;

    struct map processes; /* by pid */
    struct map marks;     /* those that have begun */
    struct map verdict;   /* the latest state record */
    size_t held;
    bool overflowed;
    struct held_event sample; /* the latest before the window's end */
    bool sampled;
    bool sampled_within;
    int64_t earlier_peak_bytes;
    struct running_total totals[WINDOW_TOTALS];
    bool ended;
    bool failed_later; /* the command, after the window */
};

/* For one run. `from_ns` and `to_ns` may be ABSENT. */
void window_init(struct window *window, int64_t from_ns, int64_t to_ns, struct window_sink sink);
void window_accept(struct window *window, const struct event *event);

/* Frees everything. False if the run ended before the window began. */
bool window_finish(struct window *window);

/* Whether the run went on after the window. */
static inline bool window_cut(const struct window *window)
{
    return window->last_ns > window->to_ns;
}

#endif
