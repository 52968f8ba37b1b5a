/* Adds up the samples of --profile, and writes their stacks for one interval at a time. Set
 * `stacks` in a zeroed struct. Times are the run's. */
#ifndef SOURCES_WIRE_SAMPLER_H
#define SOURCES_WIRE_SAMPLER_H

#include "base/weights.h"
#include "sources/wire/stacks.h"

struct sampler {
    struct stacks *stacks;
    struct weights cpu_ns; /* by stack, since the last record */
    int64_t samples;
    int64_t first_ns; /* the time of the first of them */
    int64_t due_ns;
    int64_t extra_records; /* before lines and marks, less what has been allowed since */
};

/* False on a kernel whose timers would interrupt the job's system calls. */
bool sampler_is_safe(void);

/* For WIRE_SAMPLE. */
void sampler_hear(struct sampler *sampler, const struct message *message, int64_t t_ns);

/* Writes a record if one is due. */
void sampler_tick(struct sampler *sampler, int64_t t_ns);

/* A line or a mark may start a phase, so a record is written first, unless that has been frequent.
 */
void sampler_before_text(struct sampler *sampler, int64_t t_ns);
void sampler_flush(struct sampler *sampler, int64_t t_ns);

#endif
