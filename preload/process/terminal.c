/* On a terminal, the command writes to a pty that carries output only. Modes, size and job control
 * belong to the real terminal, so calls about them that name the pty are sent there. Without that,
 * pagers, curses programs and interactive shells hang. */

#include <errno.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "common/sys.h"
#include "preload/core/channel.h"
#include "preload/core/libc.h"
#include "preload/core/shim.h"
#include "preload/process/process.h"

/* struct termios2 cannot be declared beside <termios.h>. Its flags lie where those of termios do.
 */
#define TERMIOS2_SIZE 44
#define GET_MODES2 _IOC(_IOC_READ, 'T', 0x2a, TERMIOS2_SIZE)
#define SET_MODES2(when) _IOC(_IOC_WRITE, 'T', 0x2b + (when), TERMIOS2_SIZE)

/* The stream whose pty stderr was, while stderr is lent to the real terminal. */
static const struct wire_stream *_Atomic lent_stderr;

static bool on_terminal(const struct wire_page *page)
{
    return page && (page->streams[0].terminal[0] || page->streams[1].terminal[0]);
}

static const struct wire_stream *stream_of(int fd)
{
    const struct wire_stream *stream = on_terminal(channel_page()) ? channel_stream_of(fd) : NULL;
    return stream && stream->terminal[0] ? stream : NULL;
}

/* The descriptor to act on in place of `fd`. Pass both to release(). */
static int borrow(int fd)
{
    const struct wire_stream *stream = stream_of(fd);
    if (!stream)
        return fd;
    int saved_errno = errno;
    int real = sys_open(stream->terminal, O_RDWR);
    if (real < 0) /* after su, the terminal belongs to another user */
        real = sys_open("/dev/tty", O_RDWR);
    errno = saved_errno;
    return real < 0 ? fd : real;
}

static int release(int fd, int borrowed, int result)
{
    int saved_errno = errno;
    if (borrowed != fd)
        sys_close(borrowed);
    errno = saved_errno;
    return result;
}

/* Output written under the old modes must reach the terminal before they change. */
static void pass_output_on(void)
{
    if (on_terminal(channel_page())) {
        struct wire_record record = channel_record(WIRE_SYNC);
        channel_send(&record, NULL);
    }
}

static void replace_fd(int fd, const char *path)
{
    int saved_errno = errno;
    int opened = sys_open(path, O_RDWR);
    if (opened >= 0) {
        sys_call(SYS_dup3, opened, fd, 0);
        sys_close(opened);
    }
    errno = saved_errno;
}

void terminal_start(void)
{
    const struct wire_stream *stream = stream_of(STDIN_FILENO);
    if (stream)
        replace_fd(STDIN_FILENO, stream->terminal);
}

/* Some programs read keys from stderr (more), or from a copy of it (vim with piped input). Asking
 * for single keys there gives them the real terminal, until they go back to reading lines. */
static void lend_for_keys(int fd, const struct termios *modes)
{
    const struct wire_stream *stream = stream_of(fd);
    bool wants_keys = !(modes->c_lflag & ICANON);
    if (stream && (fd == STDIN_FILENO || (fd == STDERR_FILENO && wants_keys))) {
        replace_fd(fd, stream->terminal);
        if (fd == STDERR_FILENO)
            lent_stderr = stream;
    } else if (fd == STDERR_FILENO && !wants_keys && lent_stderr) {
        replace_fd(fd, lent_stderr->pty);
        lent_stderr = NULL;
    }
}

EXPORT int tcsetattr(int fd, int when, const struct termios *modes)
{
    pass_output_on();
    int real = borrow(fd);
    int result = release(fd, real, NEXT(tcsetattr)(real, when, modes));
    if (result == 0)
        lend_for_keys(fd, modes);
    return result;
}

#define REDIRECT(name, parameters, ...)                    \
    EXPORT int name parameters                             \
    {                                                      \
        int real = borrow(fd);                             \
        return release(fd, real, NEXT(name)(__VA_ARGS__)); \
    }

REDIRECT(tcgetattr, (int fd, struct termios *modes), real, modes)
REDIRECT(tcgetpgrp, (int fd), real)
REDIRECT(tcsetpgrp, (int fd, pid_t group), real, group)
REDIRECT(tcgetsid, (int fd), real)
REDIRECT(tcflush, (int fd, int queue), real, queue)
REDIRECT(ttyname_r, (int fd, char *name, size_t size), real, name, size)

EXPORT char *ttyname(int fd)
{
    int real = borrow(fd);
    char *name = NEXT(ttyname)(real);
    release(fd, real, 0);
    return name;
}

/* Non-blocking mode does nothing to a file, so Node sets it on a pipe only, and then loses what it
 * has queued at its exit. A pipe that benchline has put in the place of a file stays blocking. */
static bool stands_for_file(int fd)
{
    const struct wire_stream *stream = channel_stream_of(fd);
    return stream && stream->stands_for_file;
}

EXPORT int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);

    unsigned code = (unsigned)request;
    if (code == FIONBIO && stands_for_file(fd))
        return 0;
    bool sets_termios = (code >= TCSETS && code <= TCSETSF) ||
                        (code >= SET_MODES2(TCSANOW) && code <= SET_MODES2(TCSAFLUSH));
    bool sets_modes = sets_termios || (code >= TCSETA && code <= TCSETAF);
    bool is_control = sets_modes || code == TCGETS || code == GET_MODES2 || code == TCGETA ||
                      code == TCFLSH || code == TIOCGWINSZ || code == TIOCSWINSZ ||
                      code == TIOCGPGRP || code == TIOCSPGRP || code == TIOCGSID;
    if (!is_control)
        return NEXT(ioctl)(fd, request, argument);
    if (sets_modes)
        pass_output_on();
    int real = borrow(fd);
    int result = release(fd, real, NEXT(ioctl)(real, request, argument));
    if (sets_termios && result == 0)
        lend_for_keys(fd, argument);
    return result;
}
