/* Buffered output files, locked against other benchlines. */
#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/move.h"

#define PIECE_BYTES ((size_t)(64 * KIB))
#define OPEN_ON_NFS "/.nfs" /* what NFS renames an open file to, in place of deleting it */

bool output_open(struct output *output, const char *path, enum output_mode mode)
{
    const int flags = O_CLOEXEC | O_NOCTTY | O_CREAT;
    mode_t permissions = mode == OUTPUT_EXPORT ? 0666 : 0600;
    int fd = open(path, flags | O_RDWR | O_EXCL, permissions);
    bool created = fd >= 0;
    if (fd < 0 && errno == EEXIST && mode != OUTPUT_NEW_TIMELINE)
        fd = open(path, flags | O_WRONLY, permissions);
    if (fd < 0)
        return false;

    struct stat status;
    bool regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    /* Other failures mean a file system without locks, which must not stop the run. */
    if (regular && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(fd);
        errno = EWOULDBLOCK;
        return false;
    }
    *output = (struct output){
        .path = text_copy(text_of(path)), .fd = fd, .created = created, .regular = regular};
    return true;
}

void output_complain(const char *path)
{
    if (errno == EWOULDBLOCK)
        complain(
            "%s is being written by another benchline; to give each rank its own file, put %%r "
            "(or %%p) in the name",
            path);
    else if (errno == EINTR)
        complain("cannot write %s: no reader has opened it in time", path);
    else
        complain("cannot write %s: %s", path, strerror(errno));
}

void output_use_stdout(struct output *output)
{
    *output = (struct output){.path = text_copy(text_of("standard output")), .fd = STDOUT_FILENO};
}

static bool is_file(const struct output *output, const struct stat *other)
{
    struct stat own;
    return output->path && output->regular && fstat(output->fd, &own) == 0 &&
           same_file(&own, other);
}

bool output_is_path(const struct output *output, const char *path)
{
    struct stat other;
    return output->regular && stat(path, &other) == 0 && is_file(output, &other);
}

bool output_is_fd(const struct output *output, int fd)
{
    struct stat other;
    return output->regular && fstat(fd, &other) == 0 && is_file(output, &other);
}

static void fail(struct output *output)
{
    output->error = errno;
    if (errno != EPIPE || output->fd != STDOUT_FILENO)
        complain("cannot write %s: %s; it ends here", output->path, strerror(errno));
}

void output_begin(struct output *output)
{
    if (output->path && output->regular && !output->created && ftruncate(output->fd, 0) != 0)
        fail(output);
}

void output_never_block(struct output *output, struct patience patience)
{
    /* Opened here, so the flag is nobody else's. */
    if (output->path && !output->regular && output->fd != STDOUT_FILENO &&
        fcntl(output->fd, F_SETFL, O_NONBLOCK) == 0)
        output->patience = patience;
}

bool output_flush(struct output *output)
{
    struct buffer *buffer = &output->buffer;
    size_t done = buffer->size;
    if (output->patience.wait && !output->error && buffer->size) {
        ssize_t written = write(output->fd, buffer->data, buffer->size);
        done = written > 0 ? (size_t)written : 0;
        if (written < 0 && errno != EAGAIN && errno != EINTR)
            fail(output);
    } else if (output->path && !output->error &&
               !fd_write_all(output->fd, buffer->data, buffer->size)) {
        fail(output);
    }
    buffer_drop_front(buffer, output->error ? buffer->size : done);
    output->left = buffer->size;
    return !output->error;
}

bool output_close(struct output *output)
{
    while (output_flush(output) && output->left) {
        if (!output->patience.wait(output->patience.context, output->fd)) {
            /* That may be the reader of stderr too. */
            if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) > 0)
                complain("the reader of %s is not reading; it ends here", output->path);
            output->error = EAGAIN;
        }
    }
    if (output->regular) /* a helper process may still have a copy of the descriptor */
        flock(output->fd, LOCK_UN);
    if (output->path && output->fd != STDOUT_FILENO && close(output->fd) != 0 && !output->error)
        fail(output);
    bool whole = !output->error;
    free(output->path);
    buffer_free(&output->buffer);
    *output = (struct output){0};
    return whole;
}

void output_discard(struct output *output)
{
    if (output->path && output->created)
        unlink(output->path);
    output->buffer.size = 0;
    output_close(output);
}

/* Moves the output to a new file with the same contents. A deleted file keeps those while it is
 * open, and /proc opens it once more for reading. False with errno set. */
static bool copy_to(struct output *output, const char *path)
{
    int from = file_open(O_RDONLY, "/proc/self/fd/%d", output->fd);
    bool copied = from >= 0 && copy_open_file(from, path, output->fd);
    fd_close(&from);
    return copied;
}

static void restore(struct output *output, struct buffer *story)
{
    struct path spare = path_of("%s.recovered", output->path);
    folder_make_parents(output->path);
    if (copy_to(output, output->path))
        buffer_printf(story, "%s was deleted during the run, and has been written again.",
                      output->path);
    else if (errno == EEXIST && copy_to(output, spare.s))
        buffer_printf(story, "%s was replaced during the run. This run's is %s.", output->path,
                      spare.s);
    else
        buffer_printf(story, "%s was deleted during the run, and could not be written again: %s.",
                      output->path, strerror(errno));
}

void output_recover(struct output *output, struct buffer *story)
{
    struct stat status;
    if (!output->regular || output_is_path(output, output->path) || fstat(output->fd, &status) != 0)
        return;
    char now[PATH_MAX] = "";
    bool has_name = readlink(path_of("/proc/self/fd/%d", output->fd).s, now, sizeof now - 1) > 0 &&
                    !strstr(now, OPEN_ON_NFS) && output_is_path(output, now);
    /* A path such as /dev/fd/3 names an inherited descriptor, which has been closed since. */
    if (starts_with(output->path, "/dev/fd/") || starts_with(output->path, "/proc/"))
        return;
    if (story->size)
        buffer_putc(story, ' ');
    if (has_name)
        buffer_printf(story, "%s was moved to %s during the run.", output->path, now);
    else
        restore(output, story);
}

int64_t output_keep_whole_lines(const struct output *output, int64_t size, struct text start)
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
