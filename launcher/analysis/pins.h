/* Pinned memory, followed by address: the kernel's VmPin and VmLck stay 0 for CUDA's pins. A zeroed
 * struct is ready. */
#ifndef ANALYSIS_PINS_H
#define ANALYSIS_PINS_H

#include "analysis/accounts.h"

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
    int64_t cold_ns;    /* the part of the pins' time in proportion to that */
    int64_t warm_bytes; /* of pins that brought in next to nothing */
    int64_t warm_ns;

    int64_t repeats;   /* pins of a range that had been pinned before */
    int64_t repeat_ns; /* with their unpins */
    int64_t most_times;
    int64_t most_times_bytes;
};

/* Gives an unpin the size of its range, if that is known. */
void pins_call(struct pins *pins, struct call *call, int64_t t_ns);

/* Tells the present RSS, so that what is pinned at its peak can be noted. */
void pins_note_rss(struct pins *pins, int64_t rss_bytes);

/* The process has exited or called exec. */
void pins_release(struct pins *pins, int64_t pid);

/* Counts what is still pinned as left, and frees the ranges. */
void pins_finish(struct pins *pins);

#endif
