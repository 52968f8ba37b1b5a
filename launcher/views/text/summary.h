/* The summary of one run, and the table of several. */
#ifndef VIEWS_TEXT_SUMMARY_H
#define VIEWS_TEXT_SUMMARY_H

#include "views/text/style.h"

void summary_write(struct buffer *out, const struct analysis *run, const struct style *style);

/* A row for each rank, or for each run when they are not the ranks of one job. */
void ranks_write(struct buffer *out, struct runs runs, const struct style *style);

#endif
