/* The output lines that are kept of one run. A zeroed struct is empty. */
#ifndef VIEWS_CHART_LINES_H
#define VIEWS_CHART_LINES_H

#include "base/buffer.h"
#include "timeline/event.h"

/* The later ones are drawn over the earlier. */
enum line_kind { LINE_PLAIN, LINE_STDERR, LINE_ERROR, LINE_KINDS };

struct kept_line {
    int64_t t_ns;
    int64_t number; /* from 1 */
    uint32_t key;   /* those with the highest are dropped first */
    uint16_t cost;  /* its bytes in the page */
    uint16_t size;  /* of its text */
    enum line_kind kind;
};

#define ERROR_SHAPES 256

struct kept_lines {
    struct buffer items; /* struct kept_line */
    struct buffer texts; /* theirs, one after another, and safe to show */
    size_t cost;
    uint32_t keys_dropped; /* how many of the highest */
    int64_t seen;
    int64_t errors_seen;
    int64_t shortened;
    int64_t last_t_ns;

    uint8_t errors_by_shape[ERROR_SHAPES];
    uint32_t new_errors;   /* those that were among the first of their shape */
    int64_t context_until; /* the number of the last line that is kept as such an error's context */
};

/* Both keep `cost` within the budget. */
void kept_lines_add(struct kept_lines *lines, const struct line_event *line, int64_t t_ns,
                    bool starts_phase, size_t budget);
void kept_lines_thin(struct kept_lines *lines, size_t budget);
void kept_lines_free(struct kept_lines *lines);

/* line_text.c */

#define CHART_LINE_WIDTH 400

/* Appends the line as a terminal would have left it: no colour codes, tabs as spaces, and of a
 * progress bar only the last state. The result is safe to show. `is_cut` says that the recorded
 * text lacks its end. Returns whether it had to be shortened. */
bool line_show(struct buffer *out, struct text recorded, bool is_cut);

/* Whether it has a word such as "ERROR", "error:", "ValueError" or "panicked". */
bool line_looks_like_error(struct text line);

#endif
