/* Turns the start and end of each kernel into `counts` records. Kernels are heard of some time
 * after they ran, so the moments at which a phase may have begun or ended are remembered, and no
 * record spans one. Set `emitter` in a zeroed struct. Times are the run's. */
#ifndef SOURCES_WIRE_KERNELS_H
#define SOURCES_WIRE_KERNELS_H

#include "sources/wire/calls.h"

struct kernel_times {
    struct emitter *emitter;
    struct map names;         /* the sums so far, by readable name */
    struct map symbols;       /* pointers to those */
    struct buffer pending;    /* the kernels that are in no record yet */
    struct buffer boundaries; /* int64_t, rising */
    size_t new_boundaries;    /* since the last records */
    int64_t written_ns;
    int64_t paid_until_ns; /* for the boundaries at lines */
    int owing;             /* processes that have yet to send their last kernels */
};

/* For WIRE_KERNELS. */
void kernel_times_hear(struct kernel_times *times, const struct message *message);

/* At a mark, or at a line; those are passed over while they are frequent. */
void kernel_times_boundary(struct kernel_times *times, int64_t t_ns, bool is_line);

void kernel_times_tick(struct kernel_times *times, int64_t t_ns);
void kernel_times_finish(struct kernel_times *times);

#endif
