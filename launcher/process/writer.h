/* Bytes on their way to one of the launcher's own standard descriptors.
 *
 * A slow reader must not stall the launcher, yet O_NONBLOCK on an inherited descriptor would change
 * it for everyone who shares it. So writes block, and a timer interrupts them. */
#ifndef PROCESS_WRITER_H
#define PROCESS_WRITER_H

#include <signal.h>

#include "base/buffer.h"

#define WRITER_TIMER_SIGNAL SIGRTMAX

enum writer_kind { WRITER_FILE, WRITER_PIPE, WRITER_TERMINAL, WRITER_SOCKET };

struct writer {
    int fd; /* -1 throws the bytes away */
    enum writer_kind kind;
    struct buffer data;
    size_t sent;
    bool is_regular;
    bool discards;    /* it is /dev/null */
    bool whole_lines; /* others may write to the same pipe, so let no line be split */
    bool broken;      /* the reader has gone */
    int error;        /* the first other failure: bytes were lost */
    int timer;        /* a kernel timer id, or -1 before the first use */
};

void writer_init(struct writer *writer, int fd);

static inline size_t writer_pending(const struct writer *writer)
{
    return writer->data.size - writer->sent;
}

/* Writes what the reader takes within about two milliseconds. */
void writer_send(struct writer *writer);

/* Frees the room of what was sent. Moves `data`. */
void writer_compact(struct writer *writer);

#endif
