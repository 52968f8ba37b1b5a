/* The streams that a program opens itself. Those that lead to a file of --follow are line-buffered.
 * freopen resets the buffering of stdout and stderr, so it is chosen anew for them. */
#include <errno.h>

#include "preload/buffering/buffering.h"
#include "preload/buffering/recorded.h"
#include "preload/core/libc.h"
#include "preload/core/shim.h"

bool logs_include(FILE *stream)
{
    int saved_errno = errno;
    bool found = buffering_asked() != BUFFERING_KEEP && recorded_is_log(fileno(stream));
    errno = saved_errno;
    return found;
}

int logs_apply(FILE *stream, char *buffer, size_t size)
{
    if (buffering_asked() == BUFFERING_NONE)
        return NEXT(setvbuf)(stream, NULL, _IONBF, 0);
    return NEXT(setvbuf)(stream, buffer, _IOLBF, size);
}

static bool writes(const char *mode)
{
    return mode[0] != 'r' || mode[1] == '+' || (mode[1] && mode[2] == '+');
}

static FILE *opened(FILE *stream, const char *mode)
{
    if (stream && writes(mode) && logs_include(stream))
        logs_apply(stream, NULL, 0);
    return stream;
}

static FILE *reopened(FILE *stream, const char *mode)
{
    int saved_errno = errno;
    if (stream == stdout)
        buffering_restart();
    else if (stream == stderr && buffering_reaches(fileno(stream)))
        logs_apply(stream, NULL, 0);
    else
        opened(stream, mode);
    errno = saved_errno;
    return stream;
}

EXPORT FILE *fopen(const char *path, const char *mode)
{
    return opened(NEXT(fopen)(path, mode), mode);
}

EXPORT FILE *fdopen(int fd, const char *mode)
{
    return opened(NEXT(fdopen)(fd, mode), mode);
}

EXPORT FILE *freopen(const char *path, const char *mode, FILE *stream)
{
    return reopened(NEXT(freopen)(path, mode, stream), mode);
}

#undef fopen64
#undef freopen64
EXPORT FILE *fopen64(const char *path, const char *mode);
EXPORT FILE *freopen64(const char *path, const char *mode, FILE *stream);

FILE *fopen64(const char *path, const char *mode)
{
    return opened(NEXT(fopen64)(path, mode), mode);
}

FILE *freopen64(const char *path, const char *mode, FILE *stream)
{
    return reopened(NEXT(freopen64)(path, mode, stream), mode);
}
