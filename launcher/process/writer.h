/* Bytes on their way to one of the launcher's own standard descriptors.
 *
 * A slow reader must not stall the launcher, yet O_NONBLOCK on an inherited descriptor would change
 * it for everyone who shares it. So writes block, and a timer interrupts them. */
#ifndef PROCESS_WRITER_H
#define PROCESS_WRITER_H

#include <signal.h>

#include "base/buffer.h"

#define OUTLET_TIMER_SIGNAL SIGRTMAX

enum outlet_kind { OUTLET_FILE, OUTLET_PIPE, OUTLET_TERMINAL, OUTLET_SOCKET };

struct outlet {
    int fd; /* -1 throws the bytes away */
    enum outlet_kind kind;
    struct buffer data;
    size_t sent;
    bool is_regular;
    bool discards;    /* it is /dev/null */
    bool whole_lines; /* others may write to the same pipe, so let no line be split */
    bool broken;      /* the reader has gone */
    int error;        /* the first other failure: bytes were lost */
    int timer;        /* a kernel timer id, or -1 before the first use */
};

void outlet_init(struct outlet *outlet, int fd);

static inline size_t outlet_pending(const struct outlet *outlet)
{
    return outlet->data.size - outlet->sent;
}

/* Writes what the reader takes within about two milliseconds. */
void outlet_send(struct outlet *outlet);

/* Frees the room of what was sent. Moves `data`. */
void outlet_compact(struct outlet *outlet);

#endif
