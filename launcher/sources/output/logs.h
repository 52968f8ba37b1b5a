/* --follow: the lines that are added to log files. A zeroed struct follows none. */
#ifndef SOURCES_OUTPUT_LOGS_H
#define SOURCES_OUTPUT_LOGS_H

#include <sys/stat.h>

#include "sources/output/lines.h"
#include "sources/watch/samples.h"

struct logs {
    struct buffer files; /* struct log */
    struct buffer chunk;
    int64_t looked_at; /* the clock */
    bool behind;       /* the last look left bytes unread */
};

/* Follows a file from its present end, or from its start if it does not exist yet. Complains and
 * returns false if it is there but cannot be followed. The path must outlive the struct. */
bool logs_add(struct logs *logs, const char *path);

/* The path of a log that is the same file as this descriptor, or NULL. */
const char *logs_find(const struct logs *logs, int fd);

/* The clock at which logs_tend must next be called, or INT64_MAX. */
int64_t logs_due(const struct logs *logs);

/* Records what has been added, unless it has looked a moment ago. */
void logs_tend(struct logs *logs, struct lines *lines, struct samples *samples, int64_t now);

/* Records the rest, and notes the logs that could not be read, or not whole. */
void logs_finish(struct logs *logs, struct lines *lines);

/* The path of a log that exists and has given nothing, or only blocks; or NULL. */
const char *logs_unflushed(const struct logs *logs);

void logs_free(struct logs *logs);

#endif
