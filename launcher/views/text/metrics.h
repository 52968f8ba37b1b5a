/* The metrics in the summary. */
#ifndef VIEWS_TEXT_METRICS_H
#define VIEWS_TEXT_METRICS_H

#include "views/text/style.h"

void metrics_write(struct buffer *out, const struct analysis *run, const struct style *style);

#endif
