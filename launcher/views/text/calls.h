/* The timed calls as text. */
#ifndef VIEWS_TEXT_CALLS_H
#define VIEWS_TEXT_CALLS_H

#include "views/text/style.h"

/* The summary's table, with the costliest sites under each op. */
void calls_write(struct buffer *out, const struct analysis *run, const struct style *style);

#endif
