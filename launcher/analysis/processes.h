/* The processes of a run: how many, the largest, who held the peak, and which were not covered. A
 * zeroed struct is ready. */
#ifndef ANALYSIS_PROCESSES_H
#define ANALYSIS_PROCESSES_H

#include "base/map.h"
#include "timeline/event.h"

#define LARGEST_KEPT 3
#define PROCESS_NAME_MAX 64
#define PROCESS_LABEL_MAX 96

struct process_figures {
    int64_t pid;
    char name[PROCESS_NAME_MAX];
    char label[PROCESS_LABEL_MAX]; /* the name, with its script or source file if that is known */
    int64_t peak_rss_bytes;
    int64_t cpu_ns;
    int64_t started_ns;
    int64_t children;
};

/* A process that was alive at the peak. Its name and label are those of that moment, and are empty
 * if it has no process record. Its other figures are of its whole life. */
struct holder {
    struct process_figures process;
    int64_t rss_bytes;
    bool renamed; /* it has run another program since */
    bool ended;
};

/* Of the process with the most system time among those that spent much of their CPU time there. */
struct kernel_time {
    struct process_figures process; /* pid 0 if there is none */
    int64_t system_ns;
    int64_t cpu_ns;
    int64_t faults;
};

struct uncovered {
    int64_t count;
    struct process_figures first;
};

struct processes {
    struct map live; /* struct process_figures, by pid */
    int64_t count;   /* the command included. A fork that ends between two samples is not seen */
    int64_t covered_programs;
    int64_t uncovered_programs;
    int64_t traced_programs;
    struct uncovered uncovered[REASON_COUNT + 1]; /* the last is for reasons unknown here */
    struct process_figures largest[LARGEST_KEPT];
    size_t largest_count;
    struct holder at_peak[SHARES_MAX]; /* the largest first; none if that is not known */
    size_t at_peak_count;
    int64_t peak_t_ns;
    struct process_figures busiest; /* with the most CPU time; pid 0 if none is known */
    struct kernel_time kernel_time;
    int64_t most_arenas; /* of glibc's malloc in one process; 0 if not known */
};

/* For how long programs that were not covered ran. A short helper, such as the ldconfig that many
 * Python packages start, is not worth a warning. */
struct helpers {
    struct map running; /* when each began, by pid */
    int64_t total_ns;
    int64_t longest_ns;
    bool are_slight;       /* there were some, and all were short */
    bool unknown_did_work; /* one that gave no reason used CPU time to speak of, or did not end */
};

void processes_change(struct processes *processes, const struct process_event *process,
                      int64_t t_ns);
void processes_usage(struct processes *processes, const struct usage_event *usage);

/* For a sample that is the highest so far. */
void processes_new_peak(struct processes *processes, struct share_list shares, int64_t t_ns);

/* After processes_finish, if no sample shows the peak. It was then one process's high-water mark,
 * which must be at least `least_bytes`. */
void processes_peak_between_samples(struct processes *processes, int64_t least_bytes);

/* Counts those that are still alive among the largest, and frees them. */
void processes_finish(struct processes *processes);

void helpers_change(struct helpers *helpers, const struct process_event *process, int64_t t_ns);
void helpers_finish(struct helpers *helpers, int64_t wall_ns);

#endif
