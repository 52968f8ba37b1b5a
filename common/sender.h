/* The sending end of the event pipe, shared by the shim and the tracer. Async-signal-safe; may
 * change errno. */
#ifndef COMMON_SENDER_H
#define COMMON_SENDER_H

#include <stdbool.h>
#include <stddef.h>

#include "common/wire.h"

/* Makes it a record of this kind, with every reading unknown. */
void sender_begin(struct wire_record *record, enum wire_kind kind, int32_t pid, int32_t tid);

/* How many bytes have been written to a stream so far, given `fd`, which is its file or either end
 * of its pipe. WIRE_UNKNOWN if `fd` is negative. */
int64_t sender_position(struct wire_page *page, int stream, int fd);

/* Writes one record to `fd`, the event pipe opened O_RDWR | O_NONBLOCK: being a reader too, a
 * sender never gets SIGPIPE. A full pipe is waited for only while the launcher runs; otherwise,
 * or when `fd` is negative, the record is counted as dropped. */
void sender_post(struct wire_page *page, int fd, struct wire_record *record, const char *text,
                 size_t text_size);

/* Counts a record that cannot be sent. */
void sender_drop(struct wire_page *page, const struct wire_record *record);

#endif
