/* Reads what is added to a regular file that the job writes itself: its stdout, or a log.
 *
 * The launcher has a read-only descriptor of its own, so the job's offset, locks and errors are
 * those of a bare run. */
#ifndef PROCESS_GROWING_FILE_H
#define PROCESS_GROWING_FILE_H

#include "base/core.h"

#define EXCERPT_BYTES 256

/* Bytes that the file had when they were read. If they change, it has been rewritten. */
struct excerpt {
    int64_t offset;
    size_t size;
    char bytes[EXCERPT_BYTES];
};

struct growing_file {
    int fd;         /* -1 if there is no such file */
    int notifier;   /* an inotify descriptor, or -1 */
    bool watching;  /* the notifier will report the next write */
    int idle_reads; /* how many reads have found nothing */
    int64_t due;    /* the clock at which to read without a notification */
    int64_t offset; /* of the next byte to read */
    int64_t size;   /* of the output, at the latest look */
    int64_t length; /* of the file */
    bool has_room;  /* it ends in space that was set aside, as by fallocate, and not yet written */
    bool frozen;    /* what is added after `size` is no part of the run */
    bool rewritten; /* it has shrunk, or bytes that were read have changed */
    bool may_have_holes;
    struct excerpt first;
    struct excerpt last;
};

#define NO_GROWING_FILE ((struct growing_file){.fd = -1, .notifier = -1, .due = INT64_MAX})

/* Takes a descriptor for reading, and starts at that offset. */
void growing_file_start(struct growing_file *file, int fd, int64_t offset);

/* Starts at the end of the file that `writer` leads to. False if the file cannot be read. */
bool growing_file_open(struct growing_file *file, int writer);

/* Reads up to `limit` new bytes into `room`, and returns their number. */
size_t growing_file_read(struct growing_file *file, char *room, size_t limit);

/* Sets `due`, after a read. While the file grows it is read once a millisecond, since a
 * notification for each write would slow the writer. While it is quiet, `notifier` is set up. */
void growing_file_plan(struct growing_file *file, bool found_any);

/* Whether the last bytes that were read are still there. */
bool growing_file_is_intact(const struct growing_file *file);

/* How many bytes were still to be read at the latest look. */
static inline int64_t growing_file_backlog(const struct growing_file *file)
{
    return max64(file->size - file->offset, 0);
}

/* Passes over that many bytes of the backlog. */
void growing_file_skip(struct growing_file *file, int64_t size);

/* Passes over all of the backlog but the whole lines in its last `kept` bytes. Returns how much. */
int64_t growing_file_skip_lines(struct growing_file *file, int64_t kept);

/* To be called when the notifier is readable. */
void growing_file_notified(struct growing_file *file);

/* Takes the present end of the file as the end of the output. */
void growing_file_freeze(struct growing_file *file);

void growing_file_close(struct growing_file *file);

#endif
