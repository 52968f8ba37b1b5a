/* The lines that come after a run's limit on text: all are counted, and the latest are kept for the
 * end of the timeline. A zeroed struct is an empty tail. */
#ifndef SOURCES_OUTPUT_TAIL_H
#define SOURCES_OUTPUT_TAIL_H

#include "timeline/emitter.h"

#define TAIL_BYTES MIB

struct tail {
    int64_t lines;           /* taken in and not emitted */
    int64_t bytes;           /* of those */
    struct buffer halves[2]; /* [1] is the newer */
    int64_t newer_charge;
};

/* What a line counts for against a limit. A record costs about 60 bytes whatever its text, so `yes`
 * would otherwise fill the disk. */
static inline int64_t line_charge(size_t size)
{
    return max64((int64_t)size + 1, 16);
}

/* The line's source must last until tail_finish. */
void tail_add_line(struct tail *tail, const struct line_event *line, int64_t t_ns);

/* Takes several lines, with newlines between them, without splitting them. Returns their number. */
int64_t tail_add_unsplit(struct tail *tail, int stream, struct text source, struct text lines,
                         int64_t t_ns);

/* Emits the last TAIL_BYTES of lines, and frees the rest. The counts remain. */
void tail_finish(struct tail *tail, struct emitter *emitter, int64_t t_ns);

#endif
