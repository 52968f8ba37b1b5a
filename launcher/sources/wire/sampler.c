/* The intervals grow with the run, and a record has a limited number of stacks, so the timeline
 * grows only with the logarithm of the run's length. A week takes about 650 intervals. */
#include "sources/wire/sampler.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "timeline/weighted.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define INTERVAL_ONE_IN 50 /* of the time so far */
#define RECORD_STACKS_MAX 250
#define EXTRA_RECORDS_AT_ONCE 1000
#define EXTRA_RECORDS_EACH_INTERVAL 4

/* From these releases on, a CPU timer expires as its thread returns to user mode. Before, it
 * expired in the clock's interrupt. */
#if defined(__x86_64__)
#define SAFE_KERNEL "5.10"
#else
#define SAFE_KERNEL "5.16"
#endif

bool sampler_is_safe(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, SAFE_KERNEL) >= 0;
}

void sampler_hear(struct sampler *sampler, const struct message *message, int64_t t_ns)
{
    struct buffer ids = {0};
    stacks_list(sampler->stacks, message, &ids);
    weights_add(&sampler->cpu_ns, buffer_text(&ids), message->record.result * WIRE_SAMPLE_NS,
                RECORD_STACKS_MAX);
    buffer_free(&ids);
    if (!sampler->samples++)
        sampler->first_ns = max64(t_ns, sampler->stacks->frames.emitter->last_t_ns);
}

void sampler_flush(struct sampler *sampler, int64_t t_ns)
{
    if (!sampler->samples)
        return;
    weights_thin(&sampler->cpu_ns, RECORD_STACKS_MAX);
    struct weighted_list storage = {0};
    int64_t lost_ns = atomic_exchange(&sampler->stacks->page->lost_cpu_ns, 0);
    struct event event = {EVENT_PROFILE, max64(t_ns, sampler->first_ns),
                          .profile = {sampler->first_ns, sampler->samples,
                                      lost_ns > 0 ? lost_ns : ABSENT,
                                      weighted_write(&storage, &sampler->cpu_ns)}};
    emit_event(sampler->stacks->frames.emitter, &event);
    weighted_list_free(&storage);
    weights_free(&sampler->cpu_ns);
    sampler->samples = 0;
}

void sampler_tick(struct sampler *sampler, int64_t t_ns)
{
    if (t_ns < sampler->due_ns)
        return;
    sampler_flush(sampler, t_ns);
    sampler->due_ns = t_ns + max64(t_ns / INTERVAL_ONE_IN, SHORTEST_INTERVAL);
    sampler->extra_records = max64(sampler->extra_records - EXTRA_RECORDS_EACH_INTERVAL, 0);
}

void sampler_before_text(struct sampler *sampler, int64_t t_ns)
{
    if (sampler->samples && sampler->extra_records < EXTRA_RECORDS_AT_ONCE) {
        sampler->extra_records++;
        sampler_flush(sampler, t_ns);
    }
}
