/* The job's threads at one moment: which belong together, which matter most, and which wait for
 * each other. A zeroed struct is ready. */
#ifndef ANALYSIS_THREADS_H
#define ANALYSIS_THREADS_H

#include "analysis/calls/sites.h"
#include "analysis/intervals.h"
#include "timeline/event_copy.h"

struct job_thread {
    struct thread_event record;     /* its texts are terminated */
    const struct stack_frame *site; /* the user's first frame; may be NULL */
    bool deadlocked;                /* it is part of a cycle of endless waits */
    bool holds_up;                  /* another thread is stuck waiting for it */
    struct job_thread *next_alike;
};

/* Threads with the same state and stack. */
struct thread_group {
    struct job_thread *first;
    struct job_thread *last;
    int64_t count;
    size_t order;
};

struct threads {
    int64_t t_ns;
    int64_t blocked_since_ns; /* in a run; ABSENT if the job was not blocked then */
    struct map by_tid;        /* struct job_thread */
    struct buffer groups; /* struct thread_group, the most telling first; after threads_finish */
    struct pool pool;
};

void threads_add(struct threads *threads, const struct thread_event *thread, int64_t t_ns);

/* Once the frames have their lines. */
void threads_finish(struct threads *threads, const struct sites *sites);
void threads_free(struct threads *threads);

/* Appends "NAME (pid N)" for a process's first thread, and else "NAME (thread N)". */
void thread_put_name(struct buffer *out, const struct job_thread *thread);

bool threads_have_deadlock(const struct threads *threads);

/* Appends the first cycle of waits as a clause. False if there is none. */
bool threads_put_deadlock(struct buffer *out, const struct threads *threads);

/* A run may have the threads of many moments. Two are kept. A zeroed struct is ready. */
struct thread_history {
    struct threads latest; /* after thread_history_finish, the one that matters; it may be empty */
    struct threads of_longest_stall;
    bool at_timeout;
};

void thread_history_add(struct thread_history *history, const struct state_intervals *intervals,
                        const struct thread_event *thread, int64_t t_ns);

/* After intervals_finish. Keeps the threads of the timeout, of a deadlock, or of the longest stall.
 */
void thread_history_finish(struct thread_history *history, const struct state_intervals *intervals,
                           const struct sites *sites);

#endif
