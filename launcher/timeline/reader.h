/* Streams a saved timeline, in memory that does not depend on its length. */
#ifndef TIMELINE_READER_H
#define TIMELINE_READER_H

#include "timeline/decode.h"

struct reader {
    int fd;
    struct buffer input;
    size_t at; /* how much of `input` has been used */
    bool ended;
    int64_t line;        /* of the byte at `at`, from 1 */
    int64_t record_line; /* where the latest record began */
    int64_t bytes_read;
    bool in_run;
    int64_t last_t_ns;
    struct buffer members;
    struct decoder decoder;
    char skipped[128]; /* the note on this run's unknown records, if it has any */
    char problem[256];
    int64_t problem_line; /* 0 when the problem is with the file as a whole */
};

enum read_result { READ_EVENT, READ_END, READ_ERROR };

/* The caller keeps the descriptor and closes it. */
void reader_init(struct reader *reader, int fd);

/* The first event is always a run. A later run starts another timeline, as after `cat a b`. Within
 * one, times never decrease. The event is valid until the next call. */
enum read_result reader_next(struct reader *reader, struct event *event);

/* After the last event: whether a benchline has not finished writing the file. */
bool reader_has_writer(const struct reader *reader);

void reader_free(struct reader *reader);

/* Whether the path is a regular file that starts as a timeline. Fills in `run` unless it is
 * NULL; only its numbers are valid. */
bool reader_peek(const char *path, struct run_event *run);

/* Such a file's start_unix_us. ABSENT for any other, or if `cwd` is given and is not the run's. */
int64_t reader_peek_start(const char *path, const char *cwd);

#endif
