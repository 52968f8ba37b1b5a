/* Pinned memory, followed by address: the kernel's VmPin and VmLck stay 0 for CUDA's pins. A zeroed
 * struct is ready. */
#ifndef ANALYSIS_CALLS_PINS_H
#define ANALYSIS_CALLS_PINS_H

#include "analysis/calls/accounts.h"
#include "analysis/calls/sites.h"

struct pins {
    struct map processes; /* by pid: the ranges that each has pinned */
    size_t ranges;
    int64_t untracked; /* pins past the limit on ranges */
    int64_t current_bytes;
    int64_t peak_bytes;
    int64_t peak_t_ns;
    int64_t at_memory_peak_bytes;
    int64_t memory_peak_bytes;
    int64_t left_bytes; /* still pinned when their process ended */

    int64_t cold_bytes; /* brought in by the pin itself */
    int64_t cold_ns;    /* the part of the pins' work in proportion to that */
    int64_t cold_faults;
    int64_t warm_bytes; /* of pins that brought in next to nothing */
    int64_t warm_ns;

    int64_t repeats; /* pins of a buffer that had been pinned before, and allocations made again */
    int64_t repeat_ns; /* with their unpins */
    int64_t most_times;
    int64_t most_times_bytes;
    bool most_times_allocated;

    int64_t page_bytes;     /* set it, if it is known */
    bool any_graphs;        /* some process with pins has launched one */
    bool has_newer_driver;  /* it may have ways to copy that are not seen */
    struct payoffs unnamed; /* of the pins that have no stack */
};

/* Gives an unpin the size of its range, if that is known. */
void pins_find_size(const struct pins *pins, struct call *call);

/* After that and work_split. `site` may be NULL. */
void pins_call(struct pins *pins, const struct call *call, struct site *site, int64_t t_ns);

/* Counts a range as pinned, but nothing of the call that pinned it. */
void pins_carry(struct pins *pins, const struct call_event *record, int64_t t_ns);

void pins_range(struct pins *pins, const struct range_event *range);

/* The process has launched a graph, whose copies are not seen. */
void pins_graphs(struct pins *pins, int64_t pid);

/* Tells the present RSS, so that what is pinned at its peak can be noted. */
void pins_note_rss(struct pins *pins, int64_t rss_bytes);

/* The process has exited or called exec. */
void pins_release(struct pins *pins, int64_t pid);

/* Counts what is still pinned as left, and frees the ranges. */
void pins_finish(struct pins *pins);

#endif
