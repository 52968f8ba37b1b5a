/* The job's threads at one moment: which belong together, which matter most, and which wait for
 * each other. A zeroed struct is ready. */
#ifndef ANALYSIS_THREADS_H
#define ANALYSIS_THREADS_H

#include "analysis/calls/sites.h"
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
    struct map by_tid;    /* struct job_thread */
    struct buffer groups; /* struct thread_group, the most telling first; after threads_finish */
    struct pool pool;
};

void threads_add(struct threads *threads, const struct thread_event *thread);

/* Once the frames have their lines. */
void threads_finish(struct threads *threads, const struct sites *sites);
void threads_free(struct threads *threads);

/* Appends "NAME (pid N)" for a process's first thread, and else "NAME (thread N)". */
void thread_put_name(struct buffer *out, const struct job_thread *thread);

/* Appends the first cycle of waits as a clause. False if there is none. */
bool threads_put_deadlock(struct buffer *out, const struct threads *threads);

#endif
