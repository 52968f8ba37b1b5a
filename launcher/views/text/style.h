/* What the text views share: colour, and the phrases for a command, its outcome and its peak. */
#ifndef VIEWS_TEXT_STYLE_H
#define VIEWS_TEXT_STYLE_H

#include "analysis/runs.h"

struct style {
    const char *bold; /* these four are escape sequences, all empty without colour */
    const char *dim;
    const char *warning;
    const char *plain;
    bool is_full; /* on the page, which shows the figures that say little as well */
    int width; /* of the terminal, at which lines wrap; 0 keeps them whole, so logs can be searched
                */
};

/* A terminal gets its width, and colour unless NO_COLOR is set or TERM is dumb. -1 is none. */
struct style style_for(int fd);

/* The command line, safe to show and cut to `width` characters. */
void put_command(struct buffer *out, const struct analysis *run, size_t width);

/* "exited 0", "was killed by SIGSEGV" and the like. */
void put_outcome(struct buffer *out, const struct analysis *run);

/* Such as "exited 0 after 3 s", or for a window, "from 1 s to 3 s (it ran on)". */
void put_outcome_and_time(struct buffer *out, const struct analysis *run);

/* Such as "300 MiB at 1.2 s". The offset is added to the time. Memory must have been measured. */
void put_peak_and_time(struct buffer *out, const struct analysis *run, int64_t offset_ns);

/* What follows a call's size: " released", or nothing. */
static inline const char *bytes_word(const struct op *op)
{
    return op->bytes == BYTES_RELEASED ? " released" : "";
}

/* A line that starts with "!". The text is escaped. If it ends in a command to try (see
 * FINDING_COMMAND), that goes on the next line, after COMMAND_INDENT. */
#define COMMAND_INDENT "    "
void put_warning(struct buffer *out, const struct style *style, const char *format, ...)
    PRINTF_LIKE(3);

/* The command, if this line of a document is one. Otherwise it is empty. */
struct text command_in_line(struct text line);

/* A line of the prefix and the text, which is escaped. */
void put_line_of(struct buffer *out, const char *prefix, struct text text);

/* The summary's columns. A label starts a line, and further lines start with INDENT. */
#define INDENT "         "
#define ROW_NAME_WIDTH 32
void put_label(struct buffer *out, const struct style *style, const char *label);

#endif
