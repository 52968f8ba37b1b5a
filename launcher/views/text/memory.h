/* The summary's lines on memory: how much, of what kind, and whose. */
#ifndef VIEWS_TEXT_MEMORY_H
#define VIEWS_TEXT_MEMORY_H

#include "views/text/style.h"

void memory_write(struct buffer *out, const struct analysis *run, const struct style *style);

/* The table of the processes that held the peak, or else of the largest. */
void memory_write_processes(struct buffer *out, const struct analysis *run,
                            const struct style *style);

#endif
