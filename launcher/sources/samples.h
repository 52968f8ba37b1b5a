/* Reads the whole tree, and decides which readings become samples. */
#ifndef SOURCES_SAMPLES_H
#define SOURCES_SAMPLES_H

#include "sources/gpu.h"
#include "sources/totals.h"
#include "timeline/merge.h"

struct samples_setting {
    int64_t interval_ns; /* ABSENT for the default, which writes only what changed */
    bool pss;
    const struct gpu *gpu;
};

struct samples {
    struct merge *merge;
    struct tree *tree;
    struct samples_setting setting;
    int64_t ticks;
    int64_t read_at;
    int64_t usual_reading_ns; /* rises only gradually, so that one hold-up does not count */
    int64_t next_fixed_at;
    int64_t extra_credit_ns; /* pays for readings outside the schedule */

    int64_t written_count;
    struct event written; /* the latest sample in the timeline */
    double cpu_rate;      /* between the last two of them */
    struct event unwritten_extreme;
    bool has_extreme;
    int64_t highest_rss;
    int64_t lowest_rss;

    struct totals totals;
    int64_t pressure_at;
    int64_t pss_due;
    bool saw_stopped; /* at the latest reading, some process was stopped */
};

void samples_init(struct samples *samples, struct merge *merge, struct tree *tree,
                  struct samples_setting setting);

/* A scheduled reading. Marks members that have gone. */
void samples_tick(struct samples *samples, int64_t now);

/* A line or mark at `t_ns` may start a phase, whose figures should not come from before it. Takes a
 * reading now, unless the last is fresh, such readings have been frequent, or the launcher has
 * fallen behind and would book a later phase's memory to this moment. */
void samples_before_text(struct samples *samples, int64_t t_ns);

/* Reads every member without writing a sample. */
void samples_refresh(struct samples *samples, int64_t now);

/* Reads a member that has exited and is about to be reaped. */
void samples_last_look(struct samples *samples, struct member *member, int64_t now);

/* The run's clock has stopped, so CPU time that survivors use after the latest reading is left out.
 */
void samples_stop_cpu(struct samples *samples);

/* Writes what is held back, and fills in the totals of the exit record. */
void samples_finish(struct samples *samples, struct exit_event *exit);

#endif
