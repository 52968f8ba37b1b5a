/* What the table of several timelines shares with the summary of repeats. */
#ifndef VIEWS_TEXT_RANKS_H
#define VIEWS_TEXT_RANKS_H

#include "views/text/style.h"

/* Each kind of finding once, with the runs that have it. */
void ranks_put_findings(struct buffer *out, struct runs runs, const struct style *style);

/* A note that --from or --to has cut the runs, if so. */
void ranks_put_window(struct buffer *out, const char *side, struct runs runs);

#endif
