/* What an output line looks like to its reader. */
#ifndef VIEWS_CHART_LINE_TEXT_H
#define VIEWS_CHART_LINE_TEXT_H

#include "base/buffer.h"

#define CHART_LINE_WIDTH 400

/* Appends the line as a terminal would have left it: no colour codes, tabs as spaces, and of a
 * progress bar only the last state. The result is safe to show. `is_cut` says that the recorded
 * text lacks its end. Returns whether it had to be shortened. */
bool line_show(struct buffer *out, struct text recorded, bool is_cut);

/* Whether it has a word such as "ERROR", "error:", "ValueError" or "panicked". */
bool line_looks_like_error(struct text line);

#endif
