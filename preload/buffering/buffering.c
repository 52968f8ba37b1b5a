/* Makes stdio's stdout line-buffered or unbuffered while it leads to something that benchline
 * records, and keeps it so.
 *
 * The job's own pipes and files are left alone. Writing each line at once would slow them, and it
 * changes what scripts do: `cmd | head -1` dies of SIGPIPE where one block would have got through.
 */
#include "preload/buffering/buffering.h"

#include <errno.h>
#include <stdio.h>

#include "common/sys.h"
#include "preload/buffering/recorded.h"
#include "preload/buffering/tee.h"
#include "preload/core/channel.h"
#include "preload/core/libc.h"
#include "preload/core/shim.h"

/* Once a stream has been written to, glibc changes to line buffering properly only with a new
 * buffer. This one is large so that long lines still leave in one write. */
static char line_buffer[1 << 16];

static atomic_bool everywhere;
static atomic_bool under_stdbuf;

static enum buffering read_asked(void)
{
    const char *mode = environment_get(environ, WIRE_ENV_BUFFER);
    if (!mode)
        return BUFFERING_KEEP;
    under_stdbuf = environment_get(environ, "_STDBUF_O") != NULL;
    everywhere = string_equal(mode, "all");
    if (everywhere || string_equal(mode, "line"))
        return BUFFERING_LINE;
    return string_equal(mode, "none") ? BUFFERING_NONE : BUFFERING_KEEP;
}

/* The environment is read once, at the start: later, another thread's setenv may free it. */
enum buffering buffering_asked(void)
{
    static atomic_int asked = -1;
    if (asked < 0 && environ)
        asked = (int)read_asked();
    return asked < 0 ? BUFFERING_KEEP : (enum buffering)asked;
}

bool buffering_reaches(int fd)
{
    return buffering_asked() != BUFFERING_KEEP &&
           destination_gets_lines(recorded_destination(fd), everywhere);
}

static enum buffering read_setting(void)
{
    return buffering_reaches(STDOUT_FILENO) && !under_stdbuf ? buffering_asked() : BUFFERING_KEEP;
}

static atomic_int setting = -1;

enum buffering buffering_wanted(void)
{
    if (setting < 0)
        setting = (int)read_setting();
    return (enum buffering)setting;
}

static int apply(enum buffering wanted)
{
    static FILE *buffer_owner; /* a program may assign another stream to `stdout`, and use both */
    if (wanted == BUFFERING_NONE)
        return NEXT(setvbuf)(stdout, NULL, _IONBF, 0);
    if (!buffer_owner)
        buffer_owner = stdout;
    char *buffer = stdout == buffer_owner ? line_buffer : NULL;
    return NEXT(setvbuf)(stdout, buffer, _IOLBF, sizeof line_buffer);
}

/* What the program has asked for itself. An unbuffered stdout holds nothing back and is left so. */
static atomic_int program_chose = _IOFBF;

/* The process whose stdout this is. The child of a vfork shares it, and must not change it. */
static int32_t own_pid;

/* If lines go missing, the launcher can then name this process. */
static void report_own_output(void)
{
    enum destination destination = recorded_destination(STDOUT_FILENO);
    if (!channel_page() ||
        (destination != DESTINATION_OWN_PIPE && destination != DESTINATION_OWN_FILE))
        return;
    struct wire_record record = channel_record(WIRE_OWN_OUTPUT);
    record.detail = (uint8_t)destination;
    channel_send(&record, program_invocation_short_name);
}

void buffering_start(void)
{
    if (buffering_asked() == BUFFERING_KEEP)
        return;
    own_pid = sys_getpid();
    recorded_start();
    tee_announce(program_invocation_name);
    if (!everywhere && !under_stdbuf)
        tee_await();
    enum buffering wanted = read_setting();
    setting = (int)wanted;
    if (wanted == BUFFERING_KEEP) {
        if (!under_stdbuf)
            report_own_output();
        return;
    }
    if (program_chose != _IONBF)
        apply(wanted);
    runtimes_start(wanted);
}

void buffering_restart(void)
{
    setting = (int)read_setting();
    program_chose = _IOFBF;
    if (setting != BUFFERING_KEEP)
        apply(buffering_wanted());
}

void buffering_after_fork(void)
{
    own_pid = own_pid ? sys_getpid() : 0;
}

/* Going back to blocks keeps the buffer and writes nothing. A terminal keeps its lines. If another
 * thread holds the stream, it stays as it is, because dup2 must not wait. */
static void follow_redirection(void)
{
    enum buffering wanted = read_setting();
    if (wanted == buffering_wanted() || ftrylockfile(stdout) != 0)
        return;
    setting = (int)wanted;
    if (program_chose == _IOFBF && fileno(stdout) == STDOUT_FILENO) {
        if (wanted != BUFFERING_KEEP)
            apply(wanted);
        else if (!NEXT(isatty)(STDOUT_FILENO))
            NEXT(setvbuf)(stdout, NULL, _IOFBF, 0);
    }
    funlockfile(stdout);
}

/* This is how `sort -o` and its like send their stdout to a file. */
EXPORT int dup2(int from, int to)
{
    int result = NEXT(dup2)(from, to);
    if (result == STDOUT_FILENO && own_pid) {
        int saved_errno = errno;
        if (own_pid == sys_getpid())
            follow_redirection();
        errno = saved_errno;
    }
    return result;
}

static bool overrules(FILE *stream, int mode)
{
    if (stream != stdout)
        return false;
    program_chose = mode;
    enum buffering wanted = buffering_wanted();
    return wanted != BUFFERING_KEEP &&
           (mode == _IOFBF || (mode == _IOLBF && wanted == BUFFERING_NONE));
}

EXPORT int setvbuf(FILE *stream, char *buffer, int mode, size_t size)
{
    if (overrules(stream, mode))
        return apply(buffering_wanted());
    if (mode == _IOFBF && logs_include(stream))
        return logs_apply(stream, buffer, size);
    return NEXT(setvbuf)(stream, buffer, mode, size);
}

EXPORT void setbuf(FILE *stream, char *buffer)
{
    if (overrules(stream, buffer ? _IOFBF : _IONBF))
        apply(buffering_wanted());
    else if (buffer && logs_include(stream))
        logs_apply(stream, buffer, BUFSIZ);
    else
        NEXT(setbuf)(stream, buffer);
}

EXPORT void setbuffer(FILE *stream, char *buffer, size_t size)
{
    if (overrules(stream, buffer ? _IOFBF : _IONBF))
        apply(buffering_wanted());
    else if (buffer && logs_include(stream))
        logs_apply(stream, buffer, size);
    else
        NEXT(setbuffer)(stream, buffer, size);
}
