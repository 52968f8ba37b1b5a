/* Where the user's output goes to a file, the job writes to a pipe instead. These hooks hide the
 * differences that would change what it writes, or report those that cannot be hidden.
 *
 * - O_NONBLOCK does nothing on a file. On a pipe it makes writes fail, for every process that
 * shares the pipe, and Node then loses what it has queued at its exit. So it is not set.
 * - A sync of a pipe fails.
 * - So does a seek or a truncation. The program may then write other bytes, which the user must
 * hear of. */
#include "preload/process/file.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/sys.h"
#include "preload/channel.h"
#include "preload/libc.h"
#include "preload/shim.h"

bool file_is_behind(int fd)
{
    const struct wire_stream *stream = channel_stream_of(fd);
    return stream && stream->stands_for_file;
}

#define DEFINE_FCNTL(name)                                                     \
    EXPORT int name(int fd, int command, ...)                                  \
    {                                                                          \
        va_list rest;                                                          \
        va_start(rest, command);                                               \
        long argument = va_arg(rest, long);                                    \
        va_end(rest);                                                          \
        if (command == F_SETFL && argument & O_NONBLOCK && file_is_behind(fd)) \
            argument &= ~(long)O_NONBLOCK;                                     \
        return NEXT(name)(fd, command, argument);                              \
    }

DEFINE_FCNTL(fcntl)
DEFINE_FCNTL(fcntl64)

#define DEFINE_SYNC(name)                                          \
    EXPORT int name(int fd)                                        \
    {                                                              \
        int saved_errno = errno;                                   \
        int result = NEXT(name)(fd);                               \
        if (result == 0 || errno != EINVAL || !file_is_behind(fd)) \
            return result;                                         \
        errno = saved_errno;                                       \
        return 0;                                                  \
    }

DEFINE_SYNC(fsync)
DEFINE_SYNC(fdatasync)

static int fd_of(FILE *file)
{
    int saved_errno = errno;
    int fd = fileno(file);
    errno = saved_errno;
    return fd;
}

static void report_failure(int fd)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (!channel_page() || !file_is_behind(fd) || atomic_flag_test_and_set(&reported))
        return;
    struct wire_record record = channel_record(WIRE_SEEK);
    record.detail = channel_stream_of(fd) != channel_page()->streams;
    channel_send(&record, program_invocation_short_name);
}

static void check_failed_seek(int fd)
{
    if (errno == ESPIPE)
        report_failure(fd);
}

/* Many runtimes ask for the position, only to learn whether there is one. */
#define MOVES (offset != 0 || whence == SEEK_SET)

#define DEFINE_SEEK(type, name, parameters, fd, moves, ...) \
    EXPORT type name parameters                             \
    {                                                       \
        type result = NEXT(name)(__VA_ARGS__);              \
        if (result < 0 && (moves))                          \
            check_failed_seek(fd);                          \
        return result;                                      \
    }

// clang-format off
DEFINE_SEEK(off_t, lseek, (int fd, off_t offset, int whence), fd, MOVES, fd, offset, whence)
DEFINE_SEEK(off_t, lseek64, (int fd, off_t offset, int whence), fd, MOVES, fd, offset, whence)
DEFINE_SEEK(int, fseek, (FILE *file, long offset, int whence), fd_of(file), MOVES, file, offset, whence)
DEFINE_SEEK(int, fseeko, (FILE *file, off_t offset, int whence), fd_of(file), MOVES, file, offset, whence)
DEFINE_SEEK(int, fseeko64, (FILE *file, off_t offset, int whence), fd_of(file), MOVES, file, offset, whence)
DEFINE_SEEK(ssize_t, pwrite, (int fd, const void *data, size_t size, off_t at), fd, true, fd, data, size, at)
DEFINE_SEEK(ssize_t, pwrite64, (int fd, const void *data, size_t size, off_t at), fd, true, fd, data, size, at)
// clang-format on

#define DEFINE_TRUNCATE(name)              \
    EXPORT int name(int fd, off_t size)    \
    {                                      \
        int result = NEXT(name)(fd, size); \
        if (result < 0 && errno == EINVAL) \
            report_failure(fd);            \
        return result;                     \
    }

DEFINE_TRUNCATE(ftruncate)
DEFINE_TRUNCATE(ftruncate64)

EXPORT void rewind(FILE *file)
{
    int saved_errno = errno;
    errno = 0;
    NEXT(rewind)(file);
    check_failed_seek(fd_of(file));
    errno = errno ? errno : saved_errno;
}
