/* Where the job's threads are, as a table and as JSON. */
#ifndef VIEWS_TEXT_THREADS_H
#define VIEWS_TEXT_THREADS_H

#include "analysis/threads.h"
#include "views/table.h"

/* A row for each group, with its stack below it. */
void threads_table(struct table *table, const struct threads *threads, const struct sites *sites);

/* A note for each way to see more of the stacks. */
void threads_add_advice(struct table *table, const struct threads *threads);

/* The threads that a run's views show, or NULL: those of its timeout, or of a finding. */
const struct threads *threads_to_report(const struct analysis *run);
void run_threads_table(struct table *table, const struct analysis *run);

/* The member "threads", with every thread and frame. It is left out for NULL. */
void threads_write_json(struct buffer *out, const struct threads *threads,
                        const struct sites *sites);

#endif
