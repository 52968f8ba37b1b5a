/* Makes stdio's stdout line-buffered or unbuffered, and keeps it so. */
#include "preload/buffering/buffering.h"

#include <errno.h>
#include <stdio.h>

#include "common/sys.h"
#include "preload/libc.h"
#include "preload/shim.h"

/* Once a stream has been written to, glibc changes its mode properly only with a new buffer. This
 * one is large so that long lines still leave in one write; untouched pages cost nothing. */
static char line_buffer[1 << 16];

static bool stdout_is_discarded(void)
{
    int saved_errno = errno;
    struct stat status;
    bool discarded = syscall(SYS_fstat, STDOUT_FILENO, &status) == 0 && S_ISCHR(status.st_mode) &&
                     status.st_rdev == 0x103; /* /dev/null is device 1, 3 */
    errno = saved_errno;
    return discarded;
}

static enum buffering read_setting(void)
{
    const char *mode = environment_get(environ, WIRE_ENV_BUFFER);
    if (!mode || environment_get(environ, "_STDBUF_O") || stdout_is_discarded())
        return BUFFERING_KEEP;
    if (string_equal(mode, "line"))
        return BUFFERING_LINE;
    return string_equal(mode, "none") ? BUFFERING_NONE : BUFFERING_KEEP;
}

enum buffering buffering_wanted(void)
{
    static atomic_int setting = -1;
    if (setting < 0)
        setting = (int)read_setting();
    return (enum buffering)setting;
}

static int apply(enum buffering wanted)
{
    if (wanted == BUFFERING_NONE)
        return NEXT(setvbuf)(stdout, NULL, _IONBF, 0);
    return NEXT(setvbuf)(stdout, line_buffer, _IOLBF, sizeof line_buffer);
}

/* The program has asked for an unbuffered stdout, which holds nothing back and is left so. */
static atomic_bool program_chose_none;

void buffering_start(void)
{
    enum buffering wanted = buffering_wanted();
    if (wanted == BUFFERING_KEEP)
        return;
    if (!program_chose_none)
        apply(wanted);
    runtimes_start(wanted);
}

static bool overrules(FILE *stream, int mode)
{
    if (stream != stdout)
        return false;
    program_chose_none = mode == _IONBF;
    enum buffering wanted = buffering_wanted();
    return wanted != BUFFERING_KEEP &&
           (mode == _IOFBF || (mode == _IOLBF && wanted == BUFFERING_NONE));
}

EXPORT int setvbuf(FILE *stream, char *buffer, int mode, size_t size)
{
    if (overrules(stream, mode))
        return apply(buffering_wanted());
    return NEXT(setvbuf)(stream, buffer, mode, size);
}

EXPORT void setbuf(FILE *stream, char *buffer)
{
    if (overrules(stream, buffer ? _IOFBF : _IONBF))
        apply(buffering_wanted());
    else
        NEXT(setbuf)(stream, buffer);
}

EXPORT void setbuffer(FILE *stream, char *buffer, size_t size)
{
    if (overrules(stream, buffer ? _IOFBF : _IONBF))
        apply(buffering_wanted());
    else
        NEXT(setbuffer)(stream, buffer, size);
}
