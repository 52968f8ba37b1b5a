/* What the samples add up to. */
#ifndef ANALYSIS_MEMORY_H
#define ANALYSIS_MEMORY_H

#include "analysis/trend.h"
#include "timeline/event.h"

/* The kernel updates the CPU time of running threads only at each tick, so a shorter window is
 * mostly noise. */
#define CPU_WINDOW (40 * MILLISECOND)

/* CPU use over the latest window of samples. The run's exit ends the last one. */
struct cpu_rate {
    int64_t millicores; /* ABSENT unless the latest sample ended a window */
    int64_t from_ns;
    int64_t to_ns;  /* ABSENT before the first sample */
    int64_t cpu_ns; /* the total at `to_ns` */
};

/* The first and the lowest RSS, without the moments in which the command's program is loaded. */
struct settled {
    int64_t first_bytes; /* ABSENT if the run ended too soon */
    int64_t min_bytes;
    int64_t command_pid;
    int64_t from_ns;
    bool joined_late;
    bool pending;        /* no sample has counted since `from_ns` */
    bool fixed_interval; /* with -i, a sample says nothing of the time until the next */
    int64_t fall_t_ns;   /* of the latest fall, which may turn out to have been an exec */
    int64_t min_before_fall_bytes;
};

/* The parts of RSS, in the highest sample that has them. */
struct memory_parts {
    int64_t rss_bytes;
    int64_t file_bytes;
    int64_t shmem_bytes;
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
    /* The peak with shared pages counted once. After memory_finish, it is ABSENT if no sample has
     * an estimate. */
    int64_t peak_unique_bytes;
    int64_t peak_unique_t_ns;
    bool shares_much; /* so that peak is the one to lead with */
    int64_t hwm_bytes;
    int64_t hwm_t_ns;            /* when that was first seen */
    struct sample_event highest; /* the largest value of each field */
    struct settled settled;
    struct memory_parts parts;  /* after memory_finish, ABSENT unless they are near the peak's */
    int64_t cgroup_tmpfs_bytes; /* the most growth that the job's RSS does not show */
    int64_t machine_tmpfs_bytes;
    int64_t first_gpu_bytes;
    double gpu_busy_ns;
    struct cpu_rate cpu;
    struct trend rss;
    struct trend unique; /* RSS with shared pages counted once */
    struct trend lazy;   /* unused without --pss */

    int64_t last_gpu_util;
    int64_t last_gpu_t_ns;
};

void cpu_rate_add(struct cpu_rate *rate, int64_t cpu_ns, int64_t t_ns);

void memory_init(struct memory *memory);

/* The samples begin in the middle of the job, as with -p or --from. */
void memory_join_late(struct memory *memory);
void memory_run(struct memory *memory, const struct run_event *run);
void memory_process(struct memory *memory, const struct process_event *process, int64_t t_ns);
void memory_sample(struct memory *memory, const struct sample_event *sample, int64_t t_ns);
void memory_finish(struct memory *memory, const struct exit_event *exit, int64_t peak_bytes,
                   int64_t t_ns);

/* The mean utilisation of the busiest device, or ABSENT. */
int64_t memory_gpu_mean_percent(const struct memory *memory);

#endif
