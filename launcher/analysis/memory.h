/* What the samples add up to. */
#ifndef ANALYSIS_MEMORY_H
#define ANALYSIS_MEMORY_H

#include "timeline/event.h"

#define MEMORY_BUCKETS 256

struct range {
    int64_t low;
    int64_t high;
};

/* CPU use over the latest window of samples. */
struct cpu_rate {
    int64_t millicores; /* ABSENT unless the latest sample ended a window */
    int64_t from_ns;
    int64_t to_ns;  /* ABSENT before the first sample */
    int64_t cpu_ns; /* the total at `to_ns` */
};

struct memory {
    int64_t samples; /* with an RSS */
    int64_t first_bytes;
    int64_t min_bytes;
    int64_t last_bytes;
    int64_t last_t_ns;
    int64_t peak_bytes; /* of the samples */
    int64_t peak_t_ns;
    int64_t procs_at_peak;
    int64_t hwm_bytes;
    int64_t hwm_t_ns;            /* when that was first seen */
    struct sample_event highest; /* the largest value of each field */
    int64_t first_gpu_bytes;
    double gpu_busy_ns;
    struct cpu_rate cpu;

    /* RSS over time. The buckets double in width as the run goes on. */
    int64_t bucket_ns;
    size_t buckets_used;
    struct range buckets[MEMORY_BUCKETS];

    int64_t last_gpu_util;
    int64_t last_gpu_t_ns;
};

void memory_init(struct memory *memory);
void memory_sample(struct memory *memory, const struct sample_event *sample, int64_t t_ns);

/* Carries the last reading on to the end of the run. */
void memory_finish(struct memory *memory, int64_t t_ns);

/* The lowest and highest RSS between two fractions of the run. Needs a sample. */
struct range memory_between(const struct memory *memory, double from, double to);

#endif
