/* Makes stdio's stdout line-buffered or unbuffered, and keeps it so. */
#include "preload/buffering/buffering.h"

#include <errno.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/resource.h>

#include "common/sys.h"
#include "preload/buffering/filters.h"
#include "preload/channel.h"
#include "preload/libc.h"
#include "preload/self.h"
#include "preload/shim.h"

#define DEV_NULL 0x103 /* device 1, 3 */
/* A process that ends sooner, or writes less often, has lost next to nothing. */
#define REPORTED_FROM_NS 1000000
#define REPORTED_FROM_WRITES 500
#define LINE_BYTES_AT_MOST 512 /* on average; larger writes are blocks */

/* Once a stream has been written to, glibc changes its mode properly only with a new buffer. This
 * one is large so that long lines still leave in one write; untouched pages cost nothing. */
static char line_buffer[1 << 16];

static bool stdout_is_discarded(void)
{
    int saved_errno = errno;
    struct stat status;
    bool discarded = sys_call(SYS_fstat, STDOUT_FILENO, &status) == 0 && S_ISCHR(status.st_mode) &&
                     status.st_rdev == DEV_NULL;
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

static atomic_int setting = -1;

enum buffering buffering_wanted(void)
{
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

/* What the program has asked for itself. An unbuffered stdout holds nothing back and is left so. */
static atomic_int program_chose = _IOFBF;

static bool redirected; /* by the job: stdout is not what the command was given */
static bool has_runtime;
static bool in_blocks;
static int64_t started_at;

static void flush_filter(void)
{
    if (!in_blocks && program_chose == _IOFBF && __flbf(stdout) && fileno(stdout) == STDOUT_FILENO)
        in_blocks = NEXT(setvbuf)(stdout, line_buffer, _IOFBF, sizeof line_buffer) == 0;
    if (in_blocks && __fpending(stdout))
        fflush(stdout);
}

static bool stdout_is_redirected(const struct wire_page *page)
{
    struct stat status;
    if (sys_call(SYS_fstat, STDOUT_FILENO, &status) != 0 || S_ISCHR(status.st_mode))
        return false; /* a terminal gets its lines one by one in any case */
    for (int i = 0; i < WIRE_STREAMS; i++)
        if (status.st_dev == page->streams[i].identity.device &&
            status.st_ino == page->streams[i].identity.inode)
            return false;
    return true;
}

void buffering_start(void)
{
    enum buffering wanted = buffering_wanted();
    if (wanted == BUFFERING_KEEP)
        return;
    const struct wire_page *page = channel_page();
    redirected = page && stdout_is_redirected(page);
    started_at = page ? sys_now() : 0;
    bool may_use_blocks = redirected || (page && page->streams[0].discarded);
    enum filter_kind filter =
        may_use_blocks && wanted == BUFFERING_LINE ? filters_identify() : NO_FILTER;
    if (filter == FILTER_NEVER_WAITS) {
        setting = BUFFERING_KEEP;
        return;
    }
    if (program_chose != _IONBF)
        apply(wanted);
    if (filter == FILTER_READS)
        filters_hook(flush_filter);
    else
        has_runtime = runtimes_start(wanted);
}

/* The kernel counts a process's writes, but adds those of the children that it has reaped. */
static int64_t count_small_writes(void)
{
    struct rusage children;
    bool has_reaped =
        sys_call(SYS_getrusage, RUSAGE_CHILDREN, &children) != 0 || children.ru_maxrss;
    const char *path = has_reaped ? "/proc/thread-self/io" : "/proc/self/io";
    int64_t writes = self_field(path, "syscw:");
    if (writes < REPORTED_FROM_WRITES || self_field(path, "wchar:") / writes > LINE_BYTES_AT_MOST)
        return 0;
    struct stat status;
    bool is_file = sys_call(SYS_fstat, STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
    return is_file && status.st_size < writes ? 0 : writes; /* then they went elsewhere */
}

void buffering_stop(void)
{
    bool remedy_used = has_runtime || setting == BUFFERING_NONE || (line_buffer[0] && !in_blocks);
    if (!started_at || !remedy_used || program_chose != _IOFBF || !channel_page() ||
        sys_now() - started_at < REPORTED_FROM_NS)
        return;
    struct wire_record record = channel_record(WIRE_LINE_WRITES);
    record.result = count_small_writes();
    record.detail = redirected;
    if (record.result)
        channel_send(&record, NULL);
}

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
