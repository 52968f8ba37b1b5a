/* Phases, grouped by name. A phase is an interval of time: its figures are those of the whole job
 * while at least one range of that name is open. A zeroed struct is ready. */
#ifndef ANALYSIS_PHASES_PHASES_H
#define ANALYSIS_PHASES_PHASES_H

#include "analysis/calls/accounts.h"
#include "analysis/calls/kernels.h"
#include "base/weights.h"

#define PHASES_MAX 11000
#define PHASE_NAME_MAX 256

struct phase {
    int64_t count;
    int64_t wall_ns; /* ranges that overlap count once */
    int64_t cpu_ns;
    int64_t rss_start_bytes; /* when it first began */
    int64_t peak_rss_bytes;
    int64_t rss_last_start_bytes;
    int64_t rss_end_bytes;    /* when it last ended */
    int64_t rss_growth_bytes; /* the end less the start, summed over the repeats */
    struct map calls;         /* struct call_totals, by the name of the op */
    struct map kernels;       /* struct kernel */
    struct weights stacks;    /* the CPU time of --profile */
    char *top_function;       /* by that, after profile_finish; or NULL */
    double top_share;
    int64_t peak_gpu_bytes; /* the job's own device memory */
    int64_t gpu_busy_ns;    /* by the utilisation of the busiest device */
    int64_t unended;        /* ranges that were still open at the end */

    int64_t open;
    int64_t began_ns;
    int64_t since_ns;
    bool listed;          /* in the active list */
    int64_t unsampled_ns; /* time open since the last sample, whose CPU is not known yet */
};

struct phases {
    struct map by_name;      /* struct phase */
    struct buffer active;    /* struct phase *: open now, or at some time since the last sample */
    struct phase *from_line; /* the open phase that an output line started */
    int64_t left_out;        /* starts of phases past the limit on names */
    struct phase unnamed;    /* with --phase-end: the time since the latest matching line */
    struct buffer ended;     /* the latest intervals of phases, since kernels are reported late */
    struct buffer name;
    bool sampled;
    int64_t sample_t_ns;
    int64_t sample_cpu_ns;
    int64_t rss_bytes;
    int64_t hwm_bytes;
    struct gpu_reading {
        bool is_taken;
        int64_t bytes;
        int64_t percent;
    } gpu; /* of the latest sample */
};

/* A line ends the phase that the last matching line started. Returns the new one, if it is kept. */
const struct phase *phases_line(struct phases *phases, struct text name, int64_t t_ns);

/* For --phase-end. Forgets the time since the last call, and starts anew. */
void phases_begin_unnamed(struct phases *phases, int64_t t_ns);

/* Attributes that time to this name. Returns its phase, if it is kept. */
const struct phase *phases_name_unnamed(struct phases *phases, struct text name, int64_t t_ns);

void phases_end_from_line(struct phases *phases, int64_t t_ns);
bool phases_is_from_line(struct phases *phases, struct text name);
void phases_mark(struct phases *phases, const struct mark_event *mark, int64_t t_ns);
void phases_call(struct phases *phases, const struct call *call);

/* For kernels of one name that ran within these times. */
void phases_kernels(struct phases *phases, struct text name, struct kernel sum, int64_t start_ns,
                    int64_t end_ns);

/* For the stacks that were sampled from `start_ns` until now. */
void phases_profile(struct phases *phases, const struct weights *stacks, int64_t start_ns);

void phases_sample(struct phases *phases, const struct sample_event *sample, int64_t t_ns);

/* The name of the phase that began last and was open at the latest sample; `data` is NULL if none
 * was. */
struct text phases_latest(const struct phases *phases);

/* Ends all that are open. `cpu_ns` is the total at that time. */
void phases_finish(struct phases *phases, int64_t t_ns, int64_t cpu_ns);
void phases_free(struct phases *phases);

#endif
