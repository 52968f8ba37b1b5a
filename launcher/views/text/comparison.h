/* A comparison, as text. */
#ifndef VIEWS_TEXT_COMPARISON_H
#define VIEWS_TEXT_COMPARISON_H

#include "analysis/compare/compare.h"
#include "views/text/sheet.h"

/* Free the result. */
struct sheet comparison_sheet(const struct comparison *comparison, const struct style *style);

void comparison_write(struct buffer *out, const struct comparison *comparison,
                      const struct style *style);

/* The headline, with no newline: any failure, the commands, what changed most, and how much of the
 * change in wall time the timed calls account for. */
void comparison_explain(struct buffer *out, const struct comparison *comparison);

#endif
