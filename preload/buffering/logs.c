/* The streams that a program opens itself. Those that lead to a file of --follow are line-buffered,
 * and so are stdout and stderr after freopen, which resets their buffering. */
#include <errno.h>
#include <limits.h>

#include "common/sys.h"
#include "preload/buffering/buffering.h"
#include "preload/libc.h"
#include "preload/shim.h"

/* With O_PATH, closing the file again releases none of the program's locks on it. */
static bool path_leads_to(const char *path, int fd)
{
    int named = sys_open(path, O_PATH);
    if (named < 0)
        return false;
    struct stat status;
    bool same = sys_call(SYS_fstat, named, &status) == 0 &&
                sys_fd_is(fd, &(struct wire_identity){status.st_dev, status.st_ino});
    sys_close(named);
    return same;
}

static __attribute__((noinline)) bool list_has_file(const char *list, int fd)
{
    char path[PATH_MAX];
    size_t size = 0;
    for (; *list; list++) {
        if (*list != '\n') {
            path[size] = *list;
            size += size + 1 < sizeof path;
            continue;
        }
        path[size] = '\0';
        size = 0;
        if (path_leads_to(path, fd))
            return true;
    }
    return false;
}

/* A copy, as another thread's setenv may free the environment, and a server may write its title
 * over it. */
static const char *_Atomic followed;

void logs_start(void)
{
    static atomic_bool started;
    if (started || !environ)
        return;
    started = true;
    const char *list = environment_get(environ, WIRE_ENV_FOLLOW);
    if (!list || buffering_asked() == BUFFERING_KEEP)
        return;
    size_t size = 0;
    while (list[size++])
        continue;
    char *copy = sys_map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (copy)
        string_append(copy, 0, size, list);
    followed = copy;
}

bool logs_include(FILE *stream)
{
    int saved_errno = errno;
    logs_start(); /* a library's constructor may run before the shim's */
    bool found = followed && list_has_file(followed, fileno(stream));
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
    else if (stream == stderr && buffering_asked() != BUFFERING_KEEP)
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

/* Newer versions of musl lack these two names, and their loader gives the plain ones instead. */
#undef fopen64
#undef freopen64
EXPORT FILE *fopen64(const char *path, const char *mode);
EXPORT FILE *freopen64(const char *path, const char *mode, FILE *stream);

FILE *fopen64(const char *path, const char *mode)
{
    return opened((NEXT(fopen64) ? NEXT(fopen64) : NEXT(fopen))(path, mode), mode);
}

FILE *freopen64(const char *path, const char *mode, FILE *stream)
{
    return reopened((NEXT(freopen64) ? NEXT(freopen64) : NEXT(freopen))(path, mode, stream), mode);
}
