/* A file that was cut or changed at its end is read on from there. One whose first bytes have
 * changed too has been written anew, and is read again from its start. */
#include "process/growing_file.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/fd.h"

#define READ_EVERY MILLISECOND
/* Closing a notifier takes several milliseconds, which a short run should not pay. */
#define NOTIFIER_AFTER_IDLE_READS 100
/* Writes through a mapping, or from another machine, cause no notification. */
#define READ_UNNOTIFIED_EVERY (100 * MILLISECOND)
#define SEARCH_BYTES 4096

/* Unlike fstat, this does not make an NFS client write the file's pages out. */
static int64_t size_of(int fd)
{
    struct statx status;
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_SIZE, &status) == 0
               ? (int64_t)status.stx_size
               : ABSENT;
}

/* The bytes that end at `end`. */
static struct excerpt excerpt_before(int fd, int64_t end)
{
    struct excerpt excerpt = {.offset = max64(end - EXCERPT_BYTES, 0)};
    ssize_t size = pread(fd, excerpt.bytes, (size_t)(end - excerpt.offset), excerpt.offset);
    excerpt.size = (size_t)max64(size, 0);
    return excerpt;
}

static bool is_unchanged(int fd, const struct excerpt *excerpt)
{
    char bytes[EXCERPT_BYTES];
    return pread(fd, bytes, excerpt->size, excerpt->offset) == (ssize_t)excerpt->size &&
           memcmp(bytes, excerpt->bytes, excerpt->size) == 0;
}

static void move_to(struct growing_file *file, int64_t offset)
{
    file->offset = offset;
    file->last = excerpt_before(file->fd, offset);
    if (file->first.size < EXCERPT_BYTES)
        file->first = excerpt_before(file->fd, min64(offset, EXCERPT_BYTES));
}

void growing_file_start(struct growing_file *file, int fd, int64_t offset)
{
    *file = NO_GROWING_FILE;
    file->fd = fd;
    file->size = file->length = offset;
    move_to(file, offset);
}

bool growing_file_open(struct growing_file *file, int writer)
{
    int fd = file_open(O_RDONLY | O_NONBLOCK, "/proc/self/fd/%d", writer);
    int64_t size = size_of(fd);
    if (size == ABSENT) {
        fd_close(&fd);
        return false;
    }
    fcntl(fd, F_SETFL, O_NOATIME); /* which only the file's owner may ask for */
    growing_file_start(file, fd, size);
    file->due = 0;
    /* A writer that stands past the end, as after a log was truncated, will leave a hole. */
    file->may_have_holes = lseek(writer, 0, SEEK_CUR) > size;
    return true;
}

bool growing_file_is_intact(const struct growing_file *file)
{
    return is_unchanged(file->fd, &file->last);
}

/* The kernel counts space that was set aside as a hole until it is read. The last byte is tried
 * first, since that takes none of the writer's locks. */
static bool ends_in_room(const struct growing_file *file, int64_t length)
{
    char last;
    if (length <= file->offset || pread(file->fd, &last, 1, length - 1) != 1 || last)
        return false;
    /* A file grows in steps during a fallocate, and the first step only fills up the last block.
     * A search takes the writer's lock, so the length after one is final. */
    lseek(file->fd, length, SEEK_HOLE);
    length = size_of(file->fd);
    int64_t hole = lseek(file->fd, file->offset, SEEK_HOLE);
    return hole >= 0 && hole < length;
}

/* The position of the first zero from `at` on, or of a place about a MiB further. */
static int64_t next_zero(int fd, int64_t at)
{
    char piece[SEARCH_BYTES];
    size_t text = sizeof piece;
    for (int64_t end = at + MIB; text == sizeof piece && at < end; at += (int64_t)text)
        text = strnlen(piece, (size_t)max64(pread(fd, piece, sizeof piece, at), 0));
    return at;
}

/* The position after the last byte that is no zero, or `at` if there is none from there on. */
static int64_t end_of_data(int fd, int64_t at)
{
    char piece[SEARCH_BYTES];
    int64_t end = at;
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM); /* reading ahead would turn the hole into data */
    for (ssize_t size;
         (at = lseek(fd, at, SEEK_DATA)) >= 0 && (size = pread(fd, piece, sizeof piece, at)) > 0;
         at += size) {
        ssize_t used = size;
        while (used && !piece[used - 1])
            used--;
        end = used ? at + used : end;
    }
    return end;
}

/* In a file with room, the output so far ends at the first zero. Binary output may have more after
 * that, which is found when the file is frozen. */
static int64_t size_of_output(struct growing_file *file)
{
    int64_t length = or_zero(size_of(file->fd));
    if (length != file->length)
        file->has_room = ends_in_room(file, length);
    file->length = length;
    return file->has_room && !file->frozen ? next_zero(file->fd, file->offset) : length;
}

static void look(struct growing_file *file)
{
    int64_t earlier_size = file->size;
    int64_t size = size_of_output(file);
    file->size = file->frozen ? min64(size, earlier_size) : size;
    if (file->size == earlier_size ||
        (file->size >= file->offset && is_unchanged(file->fd, &file->last)))
        return;
    bool same_start = file->first.size && is_unchanged(file->fd, &file->first);
    file->rewritten = file->may_have_holes = true;
    file->first.size = 0;
    move_to(file, same_start ? min64(file->offset, file->size) : 0);
}

/* The watch is set before one more read, so that a write between the two is not missed. */
void growing_file_plan(struct growing_file *file, bool found_any)
{
    int64_t now = clock_now();
    file->due = now + (growing_file_backlog(file) ? 0 : READ_EVERY);
    if (found_any)
        return;
    if (file->watching) {
        file->due = now + READ_UNNOTIFIED_EVERY;
        return;
    }
    if (file->idle_reads < NOTIFIER_AFTER_IDLE_READS &&
        ++file->idle_reads == NOTIFIER_AFTER_IDLE_READS)
        file->notifier = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (file->notifier >= 0) {
        file->watching = inotify_add_watch(file->notifier, path_of("/proc/self/fd/%d", file->fd).s,
                                           IN_MODIFY | IN_ONESHOT) >= 0;
        file->due = file->watching ? now : file->due;
    }
}

/* After a truncation, a writer that does not append goes on at its old offset. The hole before that
 * reads as zeros, which nobody has written. Returns the size of what is left. */
static size_t drop_leading_zeros(char *bytes, size_t size)
{
    size_t zeros = 0;
    while (zeros < size && !bytes[zeros])
        zeros++;
    memmove(bytes, bytes + zeros, size - zeros);
    return size - zeros;
}

size_t growing_file_read(struct growing_file *file, char *room, size_t limit)
{
    look(file);
    if (file->may_have_holes && growing_file_backlog(file))
        file->offset = max64(lseek(file->fd, file->offset, SEEK_DATA), file->offset);
    size_t wanted = min_size(limit, (size_t)growing_file_backlog(file));
    size_t size = wanted ? (size_t)max64(pread(file->fd, room, wanted, file->offset), 0) : 0;
    if (size)
        move_to(file, file->offset + (int64_t)size);
    else if (wanted) /* it has shrunk since the look, or cannot be read any more */
        file->size = file->offset;
    return file->may_have_holes ? drop_leading_zeros(room, size) : size;
}

void growing_file_skip(struct growing_file *file, int64_t size)
{
    move_to(file, file->offset + size);
}

int64_t growing_file_skip_lines(struct growing_file *file, int64_t kept)
{
    int64_t size = growing_file_backlog(file) - kept;
    if (size <= 0)
        return 0;
    char next[SEARCH_BYTES];
    ssize_t got = pread(file->fd, next, sizeof next, file->offset + size);
    const char *newline = memchr(next, '\n', (size_t)max64(got, 0));
    size += newline ? newline + 1 - next : 0;
    growing_file_skip(file, size);
    return size;
}

void growing_file_notified(struct growing_file *file)
{
    struct inotify_event events[4];
    while (read(file->notifier, events, sizeof events) > 0)
        continue;
    file->watching = false;
    file->due = 0;
}

void growing_file_freeze(struct growing_file *file)
{
    if (file->fd < 0)
        return;
    look(file);
    if (file->has_room && !file->frozen)
        file->size = end_of_data(file->fd, file->size);
    file->frozen = true;
    file->rewritten |=
        !is_unchanged(file->fd, &file->first) || !is_unchanged(file->fd, &file->last);
}

void growing_file_close(struct growing_file *file)
{
    fd_close(&file->fd);
    fd_close(&file->notifier);
    file->due = INT64_MAX;
}
