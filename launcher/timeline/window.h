/* --from and --to: turns the events of a run into those of a shorter run that starts at 0.
 *
 * Whatever is going on when the window opens is repeated at its start: processes, memory, the
 * verdict, phases, calls and pins. Totals count from there. Memory is bounded. */
#ifndef TIMELINE_WINDOW_H
#define TIMELINE_WINDOW_H

#include "timeline/event_copy.h"
#include "timeline/ongoing.h"

struct window_sink {
    void (*accept)(void *context, const struct event *event);
    /* For what did not happen in the window, but has effects there: each line outside it, and
     * each pin that was made outside it and lasts into it. */
    void (*carry)(void *context, const struct event *event);
    void (*opened)(void *context); /* before the window's first sample */
    void *context;
};

/* A total that only grows, such as CPU time, and its values at the window's two edges. */
struct running_total {
    int64_t t_ns; /* of the latest reading */
    int64_t value;
    int64_t at_from;
    int64_t at_to;
};

#define WINDOW_TOTALS 9

struct window {
    struct window_sink sink;
    int64_t from_ns;
    int64_t to_ns;   /* INT64_MAX for the end of the run */
    int64_t last_ns; /* the time of the latest event, in the run */
    bool open;

    struct ongoing ongoing; /* until the window opens */
    struct map processes;   /* by pid */
    bool overflowed;
    struct event sample; /* the latest before the window's end */
    struct pool sample_pool;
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
