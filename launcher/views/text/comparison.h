/* --compare, as text. */
#ifndef VIEWS_TEXT_COMPARISON_H
#define VIEWS_TEXT_COMPARISON_H

#include "analysis/compare.h"
#include "views/text/style.h"

void comparison_write(struct buffer *out, const struct comparison *comparison,
                      const struct style *style);

/* How much of the change in wall time the timed calls account for, as sentences with no newline. */
void comparison_explain(struct buffer *out, const struct comparison *comparison);

#endif
