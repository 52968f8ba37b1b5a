/* Where the job's threads are, as text and as JSON. */
#ifndef VIEWS_TEXT_THREADS_H
#define VIEWS_TEXT_THREADS_H

#include "analysis/threads.h"
#include "views/text/style.h"

/* Two lines for each of the first few groups. */
void threads_write(struct buffer *out, const struct threads *threads, const struct sites *sites,
                   const struct style *style);

/* The member "threads", with every thread and frame. It is left out if there are none. */
void threads_write_json(struct buffer *out, const struct threads *threads,
                        const struct sites *sites);

#endif
