/* Looks at each log about as often as memory is sampled. That works on any file system, and costs
 * the job nothing, whereas a watch on the file would slow each write.
 *
 * A log may start again in three ways. It is rotated: the path leads to another file, which is
 * taken up once it has text, as the writer may go on with the old one until then; files that
 * came and went meanwhile are read first. It is truncated. Or it is truncated and has grown again
 * since the last look: then the last bytes read are no longer there. */
#include "sources/output/logs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "process/growing_file.h"
#include "sources/output/rotation.h"

/* A sampling tick falls between these two, so that a look needs no wake-up of its own. */
#define LOOK_FROM (5 * MILLISECOND)
#define LOOK_BY (12 * MILLISECOND)
#define CHUNK_BYTES ((size_t)(256 * KIB))

struct log {
    const char *path;
    struct splitter splitter;
    struct rotation rotation;
    struct growing_file file;
    int error; /* why the path could not be opened at the last try */
    struct stat as_opened;
    struct timespec modified; /* as of the last look */
    bool only_old_text;       /* nothing has been added since before the run */
    bool seemed_rewritten;    /* at the last look */
    bool saw_small_write;     /* so not everything has come in blocks */
};

static const char *problem(int error)
{
    return error == ENOENT   ? "it never appeared"
           : error == ESPIPE ? "it is not a regular file"
                             : strerror(error);
}

/* Only a regular file: reading a pipe or a terminal would take the text from its real reader. */
static int open_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return -1;
    errno = ESPIPE;
    return S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
}

bool logs_add(struct logs *logs, const char *path)
{
    struct log log = {.path = path};
    int fd = open_regular(path);
    log.error = fd < 0 || fstat(fd, &log.as_opened) != 0 ? errno : 0;
    if (fd < 0 && (log.error != ENOENT || !path[0])) {
        complain("cannot follow %s: %s", path, path[0] ? problem(log.error) : "the name is empty");
        return false;
    }
    bool is_repeated = fd >= 0 && logs_find(logs, fd);
    buffer_each (const struct log, other, &logs->files)
        is_repeated |= !strcmp(other->path, path);
    if (is_repeated) {
        fd_close(&fd);
        return true;
    }
    growing_file_start(&log.file, fd, log.as_opened.st_size);
    log.only_old_text = log.file.offset;
    log.modified = log.as_opened.st_mtim;
    log.splitter = (struct splitter){.stream = UNKNOWN_CHOICE, .source = text_of(path)};
    rotation_update(&log.rotation, path);
    buffer_append(&logs->files, &log, sizeof log);
    return true;
}

static struct log *find_file(const struct logs *logs, const struct stat *status)
{
    buffer_each (struct log, log, &logs->files)
        if (log->file.fd >= 0 && same_file(&log->as_opened, status))
            return log;
    return NULL;
}

const char *logs_find(const struct logs *logs, int fd)
{
    struct stat status;
    const struct log *log = fstat(fd, &status) == 0 ? find_file(logs, &status) : NULL;
    return log ? log->path : NULL;
}

static void start_again(struct log *log, int fd, struct lines *lines)
{
    splitter_flush(lines, &log->splitter, emitter_now(lines->emitter));
    growing_file_start(&log->file, fd, 0);
    log->file.may_have_holes = true;
    log->only_old_text = false;
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* A short job may replace the last run's log with the same bytes, and only its time shows that. But
 * touch changes that too, along with the time of access; and an append changes it just before the
 * size, so it must be seen twice. */
static bool was_rewritten(struct log *log, const struct stat *status, bool final)
{
    bool was_suspected = log->seemed_rewritten;
    bool changed = !same_time(status->st_mtim, log->modified);
    log->seemed_rewritten =
        log->only_old_text && status->st_size == log->file.offset &&
        (changed ? !same_time(status->st_mtim, status->st_atim) : was_suspected);
    return log->seemed_rewritten && (!changed || final);
}

static bool was_truncated(struct log *log, const struct stat *status, bool final)
{
    bool changed =
        status->st_size != log->file.offset || !same_time(status->st_mtim, log->modified);
    bool truncated = was_rewritten(log, status, final) || status->st_size < log->file.offset ||
                     (changed && !growing_file_is_intact(&log->file));
    log->modified = status->st_mtim;
    return truncated;
}

/* What one look needs. `samples` is NULL for the last. */
struct look {
    struct logs *logs;
    struct lines *lines;
    struct samples *samples;
};

static void read_chunk(struct log *log, const struct look *look)
{
    char *room = buffer_reserve(&look->logs->chunk, CHUNK_BYTES);
    struct text bytes = {room, growing_file_read(&log->file, room, CHUNK_BYTES)};
    if (!bytes.size)
        return;
    log->only_old_text = false;
    log->saw_small_write |= bytes.size < BLOCK_FROM_BYTES;
    int64_t t_ns = emitter_now(look->lines->emitter);
    if (look->samples)
        samples_before_text(look->samples, t_ns);
    splitter_feed(look->lines, &log->splitter, bytes, t_ns);
}

/* Reads one chunk, or at the last look all that is there. Returns whether that was everything. */
static bool read_on(struct log *log, const struct look *look)
{
    struct stat status;
    if (log->file.fd < 0 || fstat(log->file.fd, &status) != 0)
        return true;
    if (was_truncated(log, &status, !look->samples))
        start_again(log, log->file.fd, look->lines);
    while (log->file.offset < status.st_size) {
        read_chunk(log, look);
        if (!growing_file_backlog(&log->file))
            break;
        if (look->samples)
            return log->file.offset >= status.st_size;
    }
    return true;
}

/* Whether there is a file to go on with, once the present one has been read. */
static bool has_successor(struct log *log, const struct logs *logs)
{
    struct stat named;
    rotation_update(&log->rotation, log->path);
    if (rotation_has_passed(&log->rotation, log->path))
        return true;
    if (stat(log->path, &named) != 0)
        return false;
    if (!find_file(logs, &named))
        return log->file.fd < 0 || named.st_size;
    rotation_skip(&log->rotation);
    return false;
}

static void open_successor(struct log *log, const struct look *look)
{
    struct stat status;
    int fd = rotation_open_next(&log->rotation, log->path, open_regular);
    log->error = fd < 0 ? errno : 0;
    if (fd < 0 || fstat(fd, &status) != 0 || find_file(look->logs, &status) ||
        (log->file.fd >= 0 && !status.st_size)) {
        fd_close(&fd);
        return;
    }
    fd_close(&log->file.fd);
    log->as_opened = status;
    start_again(log, fd, look->lines);
}

static void look_at(struct log *log, const struct look *look)
{
    /* First, so that all which went to the old file before the new one got text is read below. */
    bool goes_on = has_successor(log, look->logs);
    bool done = read_on(log, look);
    if (done && goes_on) {
        open_successor(log, look);
        done = read_on(log, look) && !rotation_count(&log->rotation);
    }
    look->logs->behind |= !done;
}

/* A survivor may go on rotating, so only the files that are there by now are read. */
static void look_at_last(struct log *log, const struct look *look)
{
    rotation_update(&log->rotation, log->path);
    for (size_t left = rotation_count(&log->rotation) + 1; left; left--)
        look_at(log, look);
}

int64_t logs_due(const struct logs *logs)
{
    return !logs->files.size ? INT64_MAX : logs->looked_at + (logs->behind ? 0 : LOOK_BY);
}

void logs_tend(struct logs *logs, struct lines *lines, struct samples *samples, int64_t now)
{
    if (!logs->behind && now - logs->looked_at < LOOK_FROM)
        return;
    logs->looked_at = now;
    logs->behind = false;
    buffer_each (struct log, log, &logs->files)
        look_at(log, &(struct look){logs, lines, samples});
}

void logs_finish(struct logs *logs, struct lines *lines)
{
    struct buffer problems = {0};
    buffer_each (struct log, log, &logs->files) {
        look_at_last(log, &(struct look){logs, lines, NULL});
        splitter_flush(lines, &log->splitter, emitter_now(lines->emitter));
        /* A second name for a file that is followed is never opened. */
        if (log->error &&
            (log->error != ENOENT || (log->file.fd < 0 && access(log->path, F_OK) != 0)))
            buffer_printf(&problems, "%s--follow could not read %s: %s.", problems.size ? " " : "",
                          log->path, problem(log->error));
        if (log->rotation.lost_some)
            buffer_printf(&problems,
                          "%s--follow may have missed lines of %s: it was rotated, and a file was "
                          "gone before it could be read.",
                          problems.size ? " " : "", log->path);
    }
    if (problems.size)
        emit_note(lines->emitter, NOTE_NO_LOG, "%s", buffer_string(&problems));
    buffer_free(&problems);
}

const char *logs_unflushed(const struct logs *logs)
{
    buffer_each (const struct log, log, &logs->files)
        if (log->file.fd >= 0 && !log->saw_small_write)
            return log->path;
    return NULL;
}

void logs_free(struct logs *logs)
{
    buffer_each (struct log, log, &logs->files) {
        fd_close(&log->file.fd);
        rotation_free(&log->rotation);
        buffer_free(&log->splitter.start);
    }
    buffer_free(&logs->files);
    buffer_free(&logs->chunk);
}
