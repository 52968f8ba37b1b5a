/* What the text views share: colour, and the words for a command and its end. */
#ifndef VIEWS_TEXT_STYLE_H
#define VIEWS_TEXT_STYLE_H

#include "analysis/runs.h"

/* Escape sequences, all empty without colour. */
struct style {
    const char *bold;
    const char *dim;
    const char *warning;
    const char *plain;
};

/* Colour on a terminal, unless NO_COLOR is set or TERM is dumb. -1 gives none. */
struct style style_for(int fd);

/* The command line, safe to show and cut to `width` characters. */
void put_command(struct buffer *out, const struct analysis *run, size_t width);

/* "exited 0", "was killed by SIGSEGV" and the like. */
void put_outcome(struct buffer *out, const struct analysis *run);

/* Such as "exited 0 after 3 s", or for a window, "from 1 s to 3 s (it ran on)". */
void put_outcome_and_time(struct buffer *out, const struct analysis *run);

/* What follows a call's size: " released", or nothing. */
static inline const char *bytes_word(const struct op *op)
{
    return op->bytes == BYTES_RELEASED ? " released" : "";
}

/* A line that starts with "!". The text is escaped. */
void put_warning(struct buffer *out, const struct style *style, const char *format, ...)
    PRINTF_LIKE(3);

/* One line for each finding, then for each note. */
void put_findings(struct buffer *out, const struct analysis *run, const struct style *style);

/* The summary's columns. A label starts a line, and further lines start with INDENT. */
#define INDENT "         "
#define ROW_NAME_WIDTH 32
void put_heading(struct buffer *out, const struct style *style, const char *heading, int width);
void put_label(struct buffer *out, const struct style *style, const char *label);
void put_row_name(struct buffer *out, struct text name);

/* Likewise, but a long name loses its middle: those of benchmarks often differ only at the end. */
void put_row_name_ends(struct buffer *out, struct text name);

#endif
