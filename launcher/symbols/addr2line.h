/* Source lines, from binutils' addr2line if it is installed. */
#ifndef SYMBOLS_ADDR2LINE_H
#define SYMBOLS_ADDR2LINE_H

#include "base/buffer.h"

struct source_line {
    size_t index; /* of the address. One in inlined code has several lines, the innermost first */
    struct text function;
    struct text file; /* left out if it is not known */
    int64_t line;
};

/* Runs it on return addresses of one file, and kills it when the clock reaches `deadline`. Appends
 * a struct source_line to `lines` for each answer; their texts point into `output`. */
void addr2line_run(const char *path, const uint64_t *addresses, size_t count, int64_t deadline,
                   struct buffer *output, struct buffer *lines);

#endif
