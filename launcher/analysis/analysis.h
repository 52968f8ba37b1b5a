/* Everything that is concluded from one timeline.
 *
 * It sees events alone, never the clock or /proc, so a saved file gives the same results as the run
 * did. Memory is bounded whatever the length. Call analysis_new, analysis_accept for each event
 * starting with the run, then analysis_finish; the results are valid after that. */
#ifndef ANALYSIS_ANALYSIS_H
#define ANALYSIS_ANALYSIS_H

#include "analysis/calls/accounts.h"
#include "analysis/calls/functions.h"
#include "analysis/calls/kernels.h"
#include "analysis/calls/pins.h"
#include "analysis/calls/sites.h"
#include "analysis/calls/trims.h"
#include "analysis/calls/work.h"
#include "analysis/heap.h"
#include "analysis/intervals.h"
#include "analysis/memory.h"
#include "analysis/metrics/metrics.h"
#include "analysis/phases/line_phases.h"
#include "analysis/phases/phases.h"
#include "analysis/processes.h"
#include "analysis/spans.h"
#include "analysis/stacks/holders.h"
#include "analysis/stacks/profile.h"
#include "analysis/threads.h"
#include "timeline/event_copy.h"

enum run_coverage { RUN_COVERED_FULL, RUN_COVERED_PARTIAL, RUN_COVERED_NONE };

struct note {
    char *text; /* the latest with its code, which is the key */
};

struct finding {
    const char *code;
    const char *text;
    const char *waits; /* of `blocked`: a line for each, or NULL */
};

/* What the samples show of the run's peak RSS. */
struct peak {
    bool sampled;       /* else it fell between samples, and only a high-water mark shows it */
    int64_t t_ns;       /* of the sample that showed it, or else that followed it; or ABSENT */
    int64_t near_bytes; /* the least that counts as this peak */
    int64_t base_bytes; /* what the RSS of each process at the peak is a share of */
};

struct analysis {
    struct run_event run;       /* texts are copies, and secrets in argv are masked */
    struct text_list real_argv; /* to compare, and never to show */
    struct pool pool;           /* for those, and for the texts of findings */
    struct patterns patterns;   /* of --phase */
    struct patterns end_patterns;

    /* These are set only for a saved file. */
    int64_t from_ns;   /* where in the run the events begin */
    bool goes_on;      /* the run went on after them */
    bool failed_later; /* and then it failed */
    bool running;      /* the file is still being written */

    bool complete;
    struct exit_event exit;
    int64_t wall_ns;
    int64_t cpu_ns;
    int64_t peak_rss_bytes;
    struct peak peak;
    int64_t faults;
    int64_t major_faults;
    char allocator[PROCESS_NAME_MAX]; /* the first malloc that was not glibc's, or empty */
    enum run_coverage coverage;

    struct memory memory;
    struct accounts accounts;
    struct work work;
    struct pins pins;
    struct trims trims;
    struct sites sites;
    struct heap heap;
    struct holders holders;
    struct functions functions;
    struct profile profile;
    struct kernels kernels;
    struct failed_allocation {
        int64_t count;
        int64_t t_ns; /* these are of the last */
        int64_t bytes;
        int64_t stack;
    } failed_allocation; /* of device memory */
    struct processes processes;
    struct helpers helpers;
    struct phases phases;
    struct metrics metrics;
    struct state_intervals intervals;
    struct thread_history threads;
    struct spans spans;

    int64_t lines;
    int64_t stdout_lines;
    int64_t rescued_lines;
    struct line_phases line_phases;
    struct buffer last_rescued;
    struct map notes; /* struct note */

    /* findings_derive fills these in. */
    struct buffer findings;       /* struct finding, most important first */
    struct buffer minor_findings; /* likewise; these are in the JSON, but not shown as warnings */

    /* For views that follow the events: what the latest one meant. */
    const struct phase *line_started; /* the phase that a line started, or NULL */
    struct call call;                 /* of an entry or call record */
};

/* Each list of `rules` that is not empty replaces the run's own. They must be valid. */
struct analysis *analysis_new(struct line_rules rules, struct span_sink spans);
void analysis_accept(struct analysis *analysis, const struct event *event);

/* For --from and --to. analysis_carry takes a line or a pin from outside the window, for its
 * effects within. analysis_cut_short says that the run went on after the window. */
void analysis_carry(struct analysis *analysis, const struct event *event);
void analysis_open_window(struct analysis *analysis, int64_t from_ns);
void analysis_cut_short(struct analysis *analysis, bool failed_later);

/* The file is still being written, so a missing exit record does not mean that the run was lost. */
void analysis_still_running(struct analysis *analysis);

void analysis_finish(struct analysis *analysis);
void analysis_free(struct analysis *analysis); /* only after analysis_finish */

/* A note replaces an earlier one with the same code. */
void analysis_set_note(struct analysis *analysis, struct text code, struct text text);

/* Whether a count of 0 for this op would mean that there was no such call. */
bool analysis_sees(const struct analysis *analysis, const struct op *op);

/* The time that a comparison may attribute to one cause: its calls, with overlapping threads
 * counted once, and their later effects. ABSENT if the timeline cannot tell. */
int64_t analysis_cause_ns(const struct analysis *analysis, enum cause cause);

/* What faulting trimmed memory back in added to the wall time. Parallel threads share that cost. */
int64_t analysis_refault_wall_ns(const struct analysis *analysis);

/* Whether kernels ran, and every process had them timed. */
bool analysis_sees_kernels(const struct analysis *analysis);

/* The time in which none of the job's kernels ran, or ABSENT if that is not known. */
int64_t analysis_gpu_idle_ns(const struct analysis *analysis);

bool analysis_has_finding(const struct analysis *analysis, const char *code);

/* The text of the latest note with this code, or NULL. */
const char *analysis_note(const struct analysis *analysis, enum note_code code);

#endif
