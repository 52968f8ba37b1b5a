/* The processes of a run: how many, the largest, and which were not covered. A zeroed struct is
 * ready. */
#ifndef ANALYSIS_PROCESSES_H
#define ANALYSIS_PROCESSES_H

#include "base/map.h"
#include "timeline/event.h"

#define LARGEST_KEPT 3
#define PROCESS_NAME_MAX 64

struct process_figures {
    int64_t pid;
    char name[PROCESS_NAME_MAX];
    int64_t peak_rss_bytes;
    int64_t cpu_ns;
    int64_t started_ns;
    int64_t children;
};

/* Of the process with the most system time among those that spent much of their life there. */
struct kernel_time {
    struct process_figures process; /* pid 0 if there is none */
    int64_t system_ns;
    int64_t life_ns;
    int64_t faults;
};

struct uncovered {
    int64_t count;
    struct process_figures first;
};

/* Of the processes whose stdout benchline made write each line, as they counted at their exit. */
struct line_writers {
    int64_t writes;
    int64_t most;               /* by one of them, */
    struct process_figures top; /* namely this one */
    int64_t other_writes;       /* by processes that said the buffering was not the cause */
};

struct processes {
    struct map live; /* struct process_figures, by pid */
    int64_t count;
    int64_t covered_programs;
    int64_t uncovered_programs;
    int64_t traced_programs;
    struct uncovered uncovered[REASON_COUNT + 1]; /* the last is for reasons unknown here */
    struct process_figures largest[LARGEST_KEPT];
    size_t largest_count;
    struct process_figures busiest; /* with the most CPU time; pid 0 if none is known */
    struct kernel_time kernel_time;
    struct line_writers captured;
    struct line_writers redirected;
};

void processes_change(struct processes *processes, const struct process_event *process,
                      int64_t t_ns);
void processes_usage(struct processes *processes, const struct usage_event *usage);

/* Looks for the largest among those still alive too, and frees them. */
void processes_finish(struct processes *processes);

#endif
