/* A deleted file keeps its contents while it is open, and /proc opens it once more for reading. */
#include "base/recover.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/move.h"

#define PIECE_BYTES ((size_t)(64 * KIB))
#define OPEN_ON_NFS "/.nfs" /* what NFS renames an open file to, in place of deleting it */

/* Moves the output to a new file with the same contents. False with errno set. */
static bool copy_to(struct output *output, const char *path)
{
    int from = file_open(O_RDONLY, "/proc/self/fd/%d", output->fd);
    bool copied = from >= 0 && copy_open_file(from, path, output->fd);
    fd_close(&from);
    return copied;
}

static void restore(struct output *output, struct buffer *story)
{
    struct buffer spare = {0};
    buffer_printf(&spare, "%s.recovered", output->path);
    folder_make_parents(output->path);
    if (copy_to(output, output->path))
        buffer_printf(story, "%s was deleted during the run, and has been written again.",
                      output->path);
    else if (errno == EEXIST && copy_to(output, buffer_string(&spare)))
        buffer_printf(story, "%s was replaced during the run. This run's is %s.", output->path,
                      buffer_string(&spare));
    else
        buffer_printf(story, "%s was deleted during the run, and could not be written again: %s.",
                      output->path, strerror(errno));
    buffer_free(&spare);
}

void recover_path(struct output *output, struct buffer *story)
{
    struct stat status;
    if (!output->regular || output_is_path(output, output->path) || fstat(output->fd, &status) != 0)
        return;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", output->fd);
    char now[PATH_MAX] = "";
    bool has_name = readlink(link, now, sizeof now - 1) > 0 && !strstr(now, OPEN_ON_NFS) &&
                    output_is_path(output, now);
    /* A path such as /dev/fd/3 names an inherited descriptor, which has been closed since. */
    if (!strncmp(output->path, "/dev/fd/", strlen("/dev/fd/")) ||
        !strncmp(output->path, "/proc/", strlen("/proc/")))
        return;
    if (story->size)
        buffer_putc(story, ' ');
    if (has_name)
        buffer_printf(story, "%s was moved to %s during the run.", output->path, now);
    else
        restore(output, story);
}

int64_t recover_whole_lines(const struct output *output, int64_t size, struct text start)
{
    int reader = file_open(O_RDONLY, "/proc/self/fd/%d", output->fd);
    char *piece = allocate(PIECE_BYTES);
    const char *newline = NULL;
    size_t compared = min_size(start.size, PIECE_BYTES);
    bool has_start = pread(reader, piece, compared, 0) == (ssize_t)compared &&
                     !memcmp(piece, start.data, compared);
    int64_t from = has_start ? size : 0;
    while (!newline && from > 0) {
        int64_t to = from;
        from = max64(to - (int64_t)PIECE_BYTES, 0);
        ssize_t got = pread(reader, piece, (size_t)(to - from), from);
        newline = got > 0 ? memrchr(piece, '\n', (size_t)got) : NULL;
    }
    int64_t kept = newline ? from + (newline - piece) + 1 : 0;
    free(piece);
    fd_close(&reader);
    return ftruncate(output->fd, kept) == 0 ? kept : size;
}
