/* NVIDIA device memory and utilisation, through NVML. The library is opened at run time in a helper
 * process, because its calls can take a second and must not hold up the relay. */
#ifndef SOURCES_WATCH_GPU_H
#define SOURCES_WATCH_GPU_H

#include <stdatomic.h>
#include <sys/types.h>

#include "inspect/job/tree.h"
#include "timeline/emitter.h"

#define GPU_USERS_MAX 256

struct gpu_readings {
    _Atomic int64_t memory_bytes;
    _Atomic int64_t util_percent;
    _Atomic bool has_mig;
    /* Each process on each device, as its pid above its memory in MiB. The list ends with a 0. */
    _Atomic uint64_t users[GPU_USERS_MAX + 1];
    _Atomic bool shows_own_pids; /* one of them has been a process of the job */
    char problem[200];
};

/* Starts zeroed, which is off. */
struct gpu {
    pid_t helper;
    struct gpu_readings *readings;
};

/* Waits for the first reading. Returns why there is none, or NULL. */
const char *gpu_start(struct gpu *gpu);

void gpu_note_problem(struct emitter *emitter, const char *problem);

/* At the end of a recording: says why a figure is missing, if one is. */
void gpu_note_gaps(const struct gpu *gpu, struct emitter *emitter);

/* Memory is summed over the devices, and utilisation is that of the busiest. ABSENT when off. */
void gpu_fill(const struct gpu *gpu, const struct tree *tree, struct sample_event *sample);

/* The caller reaps the helper. */
void gpu_stop(struct gpu *gpu);

#endif
