/* glibc's streams in another process: their buffering and what they have not flushed. Only reads.
 */
#ifndef INSPECT_DIAGNOSE_STDIO_PEEK_H
#define INSPECT_DIAGNOSE_STDIO_PEEK_H

#include <limits.h>
#include <sys/types.h>

#include "base/buffer.h"

#define GLIBC_UNBUFFERED 0x2
#define GLIBC_LINE_BUFFERED 0x200

enum peek_result { PEEK_FULL, PEEK_LINE, PEEK_NONE, PEEK_UNUSED, PEEK_NOT_FOUND, PEEK_REFUSED };

/* Of stdout. Replaces the content of `pending` with at most the last MiB; `*pending_bytes` is the
 * whole size.
 */
enum peek_result stdio_peek(pid_t pid, struct buffer *pending, int64_t *pending_bytes);

struct pending_file {
    char path[PATH_MAX];
    int64_t pending_bytes;
    struct buffer pending; /* as above */
};

/* Appends a struct pending_file for each other stream that holds text. */
void stdio_peek_files(pid_t pid, struct buffer *files);

#endif
