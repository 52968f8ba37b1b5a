/* Reads the whole tree, and decides which readings become samples. */
#ifndef SOURCES_WATCH_SAMPLES_H
#define SOURCES_WATCH_SAMPLES_H

#include "inspect/job/sharing.h"
#include "inspect/job/tmpfs.h"
#include "sources/watch/gpu.h"
#include "sources/watch/totals.h"
#include "timeline/emitter.h"

struct samples_setting {
    int64_t interval_ns; /* ABSENT for the default, which writes only what changed */
    bool pss;
    const struct gpu *gpu;
};

struct samples {
    struct emitter *emitter;
    struct tree *tree;
    struct samples_setting setting;
    int64_t ticks;
    int64_t read_at;
    int64_t last_reading_ns; /* how long the last full one took */
    int64_t next_fixed_at;
    int64_t extra_budget_ns; /* grows with time; each reading outside the schedule takes from it */

    int64_t written_count;
    struct event written; /* the latest sample in the timeline */
    double cpu_rate;      /* between the last two of them */
    struct event unwritten_extreme;
    struct share extreme_shares[SHARES_MAX];
    bool has_extreme;
    int64_t highest_rss;
    int64_t lowest_rss;
    int64_t highest_dropped_rss; /* its time is not known, but it counts for the peak */

    struct totals totals;
    struct sharing sharing;
    struct tmpfs tmpfs;
    int64_t surroundings_at;
    int64_t pss_due;

    struct {
        bool reached;
        int64_t cpu_ns;
        int64_t system_cpu_ns;
        int64_t faults;
        int64_t major_faults;
        int64_t peak_rss_bytes;
    } end;
};

void samples_init(struct samples *samples, struct emitter *emitter, struct tree *tree,
                  struct samples_setting setting);

/* A scheduled reading. Marks processes that have gone. */
void samples_tick(struct samples *samples, int64_t now);

/* A line or mark at `t_ns` may start a phase, whose figures should not come from before it. Takes a
 * reading now, unless the last is fresh, such readings have been frequent, or the launcher has
 * fallen behind and would attribute a later phase's memory to this moment. */
void samples_before_text(struct samples *samples, int64_t t_ns);

/* Writes a reading that was kept back. After the record of a trim, it would pass for memory that
 * had come back. */
void samples_before_release(struct samples *samples);

/* Reads every process without writing a sample. */
void samples_refresh(struct samples *samples, int64_t now);

/* Reads a process that has exited and is about to be reaped. */
void samples_final_reading(struct samples *samples, struct job_process *process, int64_t now);

/* Writes an unwritten extreme and fixes the run's totals at the latest reading, so that they leave
 * out what survivors do afterwards. */
void samples_stop(struct samples *samples);
int64_t samples_cpu_since_stop(struct samples *samples);

/* Stops, if that has not been done, and fills in the totals of the exit record. */
void samples_finish(struct samples *samples, struct exit_event *exit);

/* The RSS of the latest sample, or ABSENT. */
static inline int64_t samples_last_rss(const struct samples *samples)
{
    return samples->written.sample.rss_bytes;
}

#endif
