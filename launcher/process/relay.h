/* Gets the command's stdout and stderr to where the launcher's own lead, and a copy to the
 * launcher.
 *
 * Each has a stream. Mostly that is a pipe or pty from the command, and a writer: bytes are passed
 * on as soon as they are read. A regular file is left to the job instead, and the stream reads what
 * is added to it. Either way, recording looks at the bytes afterwards, with relay_take. When both
 * streams have one destination they share stream 0, since two would lose their order. */
#ifndef PROCESS_RELAY_H
#define PROCESS_RELAY_H

#include <poll.h>

#include "common/wire.h"
#include "process/growing_file.h"
#include "process/writer.h"

/* A read holds the pipe's lock, and a longer one would keep the writer waiting. */
#define RELAY_READ_MAX ((size_t)(64 * KIB))
#define RELAY_SKIM_LEAVES 4096

struct relay_stream {
    int source;      /* the pipe or pty; -1 if unused or closed */
    int command_end; /* kept after the start for a real terminal, whose pty may be reopened */
    struct growing_file file; /* in place of those two */
    struct wire_stream *shared;
    struct writer writer;
    int terminal;  /* the real terminal's descriptor, or -1 */
    int64_t read;  /* bytes, in all */
    int64_t taken; /* of those, by relay_take */
    bool tried_growing;
    bool grown;
    bool retired;
    bool is_device; /* which is left to the job, and not recorded */
};

struct relay {
    struct relay_stream streams[WIRE_STREAMS];
    bool merged;
    struct writer view; /* for --live, which then is all that is shown */
};

struct relay_setting {
    bool capture;
    bool pty;
    bool live;
    bool files_are_shared; /* others are known to write to them, as the ranks of an MPI job do */
};

static inline bool stream_is_open(const struct relay_stream *stream)
{
    return stream->source >= 0 || stream->file.fd >= 0;
}

/* Returns false if a stream had to be left uncaptured, with errno set. */
bool relay_open(struct relay *relay, struct wire_page *page, struct relay_setting setting);

/* In the child, before exec. */
void relay_connect(const struct relay *relay);

/* In the launcher, once the child has its ends. */
void relay_started(struct relay *relay);

/* When the command has ended, so that the streams can come to their end. What is added to a file
 * from now on is not read. */
void relay_ended(struct relay *relay);

/* Whether the stream may be read in the ordinary way: its earlier bytes have been delivered. */
bool relay_wants_input(const struct relay *relay, const struct relay_stream *stream);

/* Whether it has room to be read ahead of a slow reader, to keep lines and calls in order. */
bool relay_has_room(const struct relay_stream *stream);

/* Reads at most `limit` bytes and passes them on. Returns how many; closes the stream at its end.
 */
size_t relay_read(struct relay_stream *stream, size_t limit);

/* Passes over all but the last RELAY_SKIM_LEAVES bytes of the next MiB that is waiting, without
 * copying them, where the destination allows that. Returns how many bytes relay_take will therefore
 * never see. */
size_t relay_skim(struct relay_stream *stream);

/* The place in the stream that a record's position stands for. */
int64_t relay_locate(const struct relay_stream *stream, int64_t position);

/* Reads all that the command has written so far; of a file, only the next MiB. */
void relay_read_dry(struct relay_stream *stream);

/* The bytes read and not yet taken, up to a position in the stream. Valid until the next read. */
struct text relay_take(struct relay_stream *stream, int64_t position);

/* Enlarges the pipe, once. Not done from the start, as large pipes count against a quota.
 * Returns whether the stream now holds much, as a file does too. */
bool relay_grow(struct relay_stream *stream);

/* Gives the ptys their terminals' present size. Returns whether one changed. */
bool relay_copy_sizes(const struct relay *relay);

bool relay_uses_pty(const struct relay *relay);

/* Where in its part of a poll set the relay has what. */
enum { RELAY_POLL_WRITERS = WIRE_STREAMS, RELAY_POLL_VIEW = 2 * WIRE_STREAMS, RELAY_POLLED };

/* Fills that part. Without `reading`, it waits for the writers alone. */
void relay_poll(const struct relay *relay, struct pollfd *polled, bool reading);

/* The clock at which a file is next to be read, or INT64_MAX. */
int64_t relay_due(const struct relay *relay);

/* Writes to the writers that are ready. Returns whether a stream may have input. */
bool relay_serve(struct relay *relay, const struct pollfd *polled);

/* Returns true once: when the stream has ended and all its bytes are delivered. The reader then
 * sees the end. */
bool relay_retire(struct relay *relay, int index);

/* Whether some process can still write to a stream. */
bool relay_has_writers(const struct relay *relay);
bool relay_lost_output(const struct relay *relay);
void relay_free(struct relay *relay);

#endif
