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

/* One run of the program. A zeroed struct is none. */
struct addr2line {
    pid_t pid;
    int fd; /* its output; -1 once that has ended */
    size_t count;
    struct buffer output;
};

/* Starts it on return addresses of one file. If `pid` is then set, the caller must end and reap
 * that process. */
void addr2line_start(struct addr2line *run, const char *path, const uint64_t *addresses,
                     size_t count);

/* Takes in what has come, without waiting. Returns whether more may come. */
bool addr2line_read(struct addr2line *run);

/* Appends a struct source_line to `lines` for each whole answer. Their texts point into `output`,
 * which the caller frees. */
void addr2line_finish(struct addr2line *run, struct buffer *lines);

#endif
