/* The receiving end of the event pipe. What arrives is input like any other: any process of the
 * job can write there. */
#ifndef SOURCES_WIRE_INBOX_H
#define SOURCES_WIRE_INBOX_H

#include "base/buffer.h"
#include "common/wire.h"

struct message {
    struct wire_record record;
    struct text text;
};

/* Starts zeroed. */
struct inbox {
    struct buffer bytes;
    size_t parsed;
    size_t capacity;
    struct buffer messages; /* struct message: the batch received last */
    int64_t garbage_bytes;
};

/* Reads all that the pipe holds, as a new batch. */
void inbox_receive(struct inbox *inbox, int fd);

/* Makes a new batch from `bytes`, keeping an unfinished record for the next. */
void inbox_parse(struct inbox *inbox);

/* Enlarges the pipe, once. */
void inbox_grow(struct inbox *inbox, int fd);

void inbox_free(struct inbox *inbox);

#endif
