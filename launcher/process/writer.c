/* Blocking writes that a timer interrupts after 2 ms. */
#include "process/writer.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define PATIENCE_NS (2 * MILLISECOND)

void writer_init(struct writer *writer, int fd)
{
    *writer = (struct writer){.fd = fd, .whole_lines = true, .timer = -1};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return;
    if (S_ISFIFO(status.st_mode))
        writer->kind = WRITER_PIPE;
    else if (S_ISSOCK(status.st_mode))
        writer->kind = WRITER_SOCKET;
    else if (S_ISCHR(status.st_mode) && isatty(fd))
        writer->kind = WRITER_TERMINAL;
    writer->is_regular = S_ISREG(status.st_mode);
    writer->discards = S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
}

/* The timer repeats, in case it first fires just before the write. Raw system calls, because
 * glibc before 2.34 keeps the wrappers in librt. */
static void set_timer(struct writer *writer, long period_ns)
{
    if (writer->kind == WRITER_FILE)
        return;
    if (writer->timer < 0) {
        struct sigevent how = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = WRITER_TIMER_SIGNAL};
        syscall(SYS_timer_create, CLOCK_MONOTONIC, &how, &writer->timer);
    }
    struct itimerspec setting = {{0, period_ns}, {0, period_ns}};
    syscall(SYS_timer_settime, writer->timer, 0, &setting, NULL);
}

/* A pipe keeps a write of up to PIPE_BUF bytes in one piece. */
static size_t next_piece(const struct writer *writer)
{
    size_t size = writer_pending(writer);
    if (writer->kind != WRITER_PIPE || !writer->whole_lines || size <= PIPE_BUF)
        return size;
    const char *start = writer->data.data + writer->sent;
    const char *last = memrchr(start, '\n', PIPE_BUF);
    if (!last)
        last = memchr(start, '\n', size);
    return last ? (size_t)(last + 1 - start) : size;
}

/* Drops what is pending, after a write that failed. */
static void give_up(struct writer *writer, int error)
{
    if (error == EPIPE || error == ECONNRESET ||
        (error == EIO && writer->kind == WRITER_TERMINAL)) {
        writer->broken = true;
    } else if (!writer->error) {
        writer->error = error;
        complain("cannot pass on the command's %s: %s",
                 writer->fd == STDOUT_FILENO ? "stdout" : "stderr", strerror(error));
    }
    writer->sent = writer->data.size;
}

void writer_send(struct writer *writer)
{
    if (writer->fd < 0 || writer->broken)
        writer->sent = writer->data.size;
    if (!writer_pending(writer))
        return;
    set_timer(writer, PATIENCE_NS);
    int error = 0;
    for (bool taken = true; taken && writer_pending(writer);) {
        size_t piece = next_piece(writer);
        ssize_t written = write(writer->fd, writer->data.data + writer->sent, piece);
        error = written < 0 ? errno : 0;
        writer->sent += written > 0 ? (size_t)written : 0;
        taken = written > 0 && (written == (ssize_t)piece || writer->kind == WRITER_FILE);
    }
    set_timer(writer, 0);
    if (error && error != EINTR && error != EAGAIN)
        give_up(writer, error);
}

void writer_compact(struct writer *writer)
{
    if (writer->sent >= writer_pending(writer)) {
        buffer_drop_front(&writer->data, writer->sent);
        writer->sent = 0;
    }
}
