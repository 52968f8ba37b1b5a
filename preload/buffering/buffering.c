/* Makes stdio's stdout line-buffered or unbuffered, and keeps it so. */
#include "preload/buffering/buffering.h"

#include <errno.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <wchar.h>

#include "common/sys.h"
#include "preload/buffering/filters.h"
#include "preload/channel.h"
#include "preload/libc.h"
#include "preload/process/confinement.h"
#include "preload/self.h"
#include "preload/shim.h"

#define DEV_NULL 0x103 /* device 1, 3 */
#define DEV_FULL 0x107
/* A process that ends sooner, or writes less often, has lost next to nothing. */
#define REPORTED_FROM_NS 1000000
#define REPORTED_FROM_WRITES 500
#define LINE_BYTES_AT_MOST 512 /* on average; larger writes are blocks */

/* Once a stream has been written to, glibc changes its mode properly only with a new buffer. This
 * one is large so that long lines still leave in one write; untouched pages cost nothing. */
static LARGE char line_buffer[1 << 16];

static bool stdout_is_discarded(void)
{
    int saved_errno = errno;
    struct stat status;
    bool discarded = sys_call(SYS_fstat, STDOUT_FILENO, &status) == 0 && S_ISCHR(status.st_mode) &&
                     status.st_rdev == DEV_NULL;
    errno = saved_errno;
    return discarded;
}

static enum buffering read_asked(void)
{
    const char *mode = environment_get(environ, WIRE_ENV_BUFFER);
    if (!mode)
        return BUFFERING_KEEP;
    if (string_equal(mode, "line") || string_equal(mode, "all"))
        return BUFFERING_LINE;
    return string_equal(mode, "none") ? BUFFERING_NONE : BUFFERING_KEEP;
}

static atomic_bool under_stdbuf;

/* The environment is read once, at the start: later, another thread's setenv may free it. */
enum buffering buffering_asked(void)
{
    static atomic_int asked = -1;
    if (asked < 0 && environ) {
        under_stdbuf = environment_get(environ, "_STDBUF_O") != NULL;
        asked = (int)read_asked();
    }
    return asked < 0 ? BUFFERING_KEEP : (enum buffering)asked;
}

static enum buffering read_setting(void)
{
    enum buffering asked = buffering_asked();
    return asked == BUFFERING_KEEP || under_stdbuf || stdout_is_discarded() ? BUFFERING_KEEP
                                                                            : asked;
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

static bool redirected; /* by the job: stdout is not what the command was given */
static bool may_use_blocks;
static bool has_runtime;
static bool in_blocks;
static int64_t started_at;

/* fflush would take a write error for itself and drop the bytes, and the program would go on as if
 * all were well. Here they stay in the buffer, so that its own next flush meets the error. */
static void write_pending(void)
{
#ifdef __GLIBC__
    if (fwide(stdout, 0) <= 0 && !confinement_applies()) {
        char *start = stdout->_IO_write_base;
        char *next = start;
        long size = 1;
        while (size > 0 && next < stdout->_IO_write_ptr) {
            struct iovec rest = {next, (size_t)(stdout->_IO_write_ptr - next)};
            size = sys_call(SYS_writev, STDOUT_FILENO, &rest, 1);
            next += size > 0 ? size : 0;
        }
        while (next < stdout->_IO_write_ptr)
            *start++ = *next++;
        stdout->_IO_write_ptr = start;
        stdout->_offset = -1; /* not known, as after fflush */
        /* With no reader, there is no point in filling the buffer first. */
        if (in_blocks)
            stdout->_IO_write_end = size < 0 && errno == EPIPE ? start : stdout->_IO_buf_end;
        return;
    }
#endif
    if (!ferror(stdout)) /* the flag stays set, and later errors are the program's */
        fflush(stdout);
}

static void flush_filter(void)
{
    if (!may_use_blocks && !in_blocks)
        return;
    flockfile(stdout);
    bool switches = !in_blocks && program_chose == _IOFBF && __flbf(stdout);
    if ((in_blocks || switches) && fileno(stdout) == STDOUT_FILENO) {
        if (__fpending(stdout))
            write_pending();
        if (switches && !__fpending(stdout))
            in_blocks = NEXT(setvbuf)(stdout, line_buffer, _IOFBF, sizeof line_buffer) == 0;
    }
    funlockfile(stdout);
}

/* A stdout that has been closed, as coreutils does at exit, counts as what it was before. */
static void locate_stdout(void)
{
    const struct wire_page *page = channel_page();
    struct stat status;
    if (sys_call(SYS_fstat, STDOUT_FILENO, &status) != 0)
        return;
    bool is_device = S_ISCHR(status.st_mode);
    redirected = !is_device; /* a terminal gets its lines one by one in any case */
    /* With no page, as after the launcher has left, nobody stamps the lines. */
    for (int i = 0; page && i < WIRE_STREAMS; i++)
        if (status.st_dev == page->streams[i].identity.device &&
            status.st_ino == page->streams[i].identity.inode)
            redirected = false;
    may_use_blocks = redirected || (page && page->streams[0].discarded) ||
                     (is_device && (status.st_rdev == DEV_NULL || status.st_rdev == DEV_FULL));
}

void buffering_start(void)
{
    enum buffering wanted = buffering_wanted();
    logs_start();
    started_at = channel_page() && buffering_asked() != BUFFERING_KEEP ? sys_now() : 0;
    if (wanted == BUFFERING_KEEP)
        return;
    locate_stdout();
    enum filter_kind filter = wanted == BUFFERING_LINE ? filters_identify() : NO_FILTER;
    if (filter == FILTER_NEVER_WAITS && may_use_blocks) {
        setting = BUFFERING_KEEP;
        return;
    }
    if (program_chose != _IONBF)
        apply(wanted);
    if (filter == FILTER_READS)
        filters_hook(flush_filter, locate_stdout);
    else
        has_runtime = runtimes_start(wanted);
}

void buffering_restart(void)
{
    setting = (int)read_setting();
    program_chose = _IOFBF;
    in_blocks = false;
    if (setting == BUFFERING_KEEP)
        return;
    locate_stdout();
    apply(buffering_wanted());
}

static bool remedy_was_used(void)
{
    return program_chose == _IOFBF && (has_runtime || runtimes_found_late() ||
                                       setting == BUFFERING_NONE || (line_buffer[0] && !in_blocks));
}

#define NO_FILE (-1)

/* The size of stdout, if it is a regular file. */
static int64_t stdout_file_bytes(void)
{
    struct stat status;
    return sys_call(SYS_fstat, STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode)
               ? status.st_size
               : NO_FILE;
}

/* A program may redirect its own stdout, and close or restore it before it exits. So stdout is
 * looked at just before it is given up. */
static bool was_replaced;
static int64_t earlier_file_bytes; /* in the largest file that stdout has been */
static bool was_closed;            /* descriptor 1 may be some other file's by now */
static int64_t closed_file_bytes;

EXPORT int dup2(int from, int to)
{
    int saved_errno = errno;
    int64_t bytes =
        to == STDOUT_FILENO && started_at && remedy_was_used() ? stdout_file_bytes() : NO_FILE;
    if (bytes > earlier_file_bytes)
        earlier_file_bytes = bytes;
    was_replaced |= to == STDOUT_FILENO;
    errno = saved_errno;
    return NEXT(dup2)(from, to);
}

EXPORT int fclose(FILE *stream)
{
    if (stream == stdout && started_at && !was_closed && remedy_was_used()) {
        int saved_errno = errno;
        closed_file_bytes = stdout_file_bytes();
        locate_stdout();
        was_closed = true;
        errno = saved_errno;
    }
    return NEXT(fclose)(stream);
}

/* What that many writes, with that many bytes in all, most likely were. */
static enum wire_writes judge_writes(int64_t writes, int64_t bytes)
{
    if (!remedy_was_used() || bytes / writes > LINE_BYTES_AT_MOST)
        return WRITES_OWN;
    if (earlier_file_bytes > bytes / 2 ||
        (was_replaced && !was_closed && sys_call(SYS_fcntl, STDOUT_FILENO, F_GETFD) < 0))
        return WRITES_REDIRECTED;
    int64_t file_bytes = was_closed ? closed_file_bytes : stdout_file_bytes();
    if (file_bytes != NO_FILE && file_bytes < writes)
        return WRITES_OWN;
    if (!was_closed)
        locate_stdout();
    return redirected ? WRITES_REDIRECTED : WRITES_CAPTURED;
}

void buffering_stop(void)
{
    if (!started_at || !channel_page() || sys_now() - started_at < REPORTED_FROM_NS)
        return;
    /* The kernel counts a process's writes, but adds those of the children that it has reaped. */
    struct rusage children;
    bool has_reaped =
        sys_call(SYS_getrusage, RUSAGE_CHILDREN, &children) != 0 || children.ru_maxrss;
    const char *path = has_reaped ? "/proc/thread-self/io" : "/proc/self/io";
    int64_t writes = self_field(path, "syscw:");
    if (writes < REPORTED_FROM_WRITES)
        return;
    struct wire_record record = channel_record(WIRE_LINE_WRITES);
    record.result = writes;
    record.detail = (uint8_t)judge_writes(writes, self_field(path, "wchar:"));
    channel_send(&record, NULL);
}

/* These skip the destructor. A shell's subshell, which has no use for stdio, does not pay. */
#define DEFINE_EXIT(name)        \
    EXPORT void name(int status) \
    {                            \
        if (remedy_was_used())   \
            buffering_stop();    \
        NEXT(name)(status);      \
        __builtin_unreachable(); \
    }

DEFINE_EXIT(_exit)
DEFINE_EXIT(_Exit)

static bool overrules(FILE *stream, int mode)
{
    if (stream != stdout)
        return false;
    program_chose = mode;
    in_blocks = false;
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
