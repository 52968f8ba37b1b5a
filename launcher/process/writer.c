/* Blocking writes that a timer interrupts after 2 ms. */
#include "process/writer.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define PATIENCE_NS (2 * MILLISECOND)

void outlet_init(struct outlet *outlet, int fd)
{
    *outlet = (struct outlet){.fd = fd, .whole_lines = true, .timer = -1};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return;
    if (S_ISFIFO(status.st_mode))
        outlet->kind = OUTLET_PIPE;
    else if (S_ISSOCK(status.st_mode))
        outlet->kind = OUTLET_SOCKET;
    else if (S_ISCHR(status.st_mode) && isatty(fd))
        outlet->kind = OUTLET_TERMINAL;
    outlet->is_regular = S_ISREG(status.st_mode);
    outlet->discards = S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
}

/* The timer repeats, in case it first fires just before the write. Raw system calls, because
 * glibc before 2.34 keeps the wrappers in librt. */
static void set_timer(struct outlet *outlet, long period_ns)
{
    if (outlet->kind == OUTLET_FILE)
        return;
    if (outlet->timer < 0) {
        struct sigevent how = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = OUTLET_TIMER_SIGNAL};
        syscall(SYS_timer_create, CLOCK_MONOTONIC, &how, &outlet->timer);
    }
    struct itimerspec setting = {{0, period_ns}, {0, period_ns}};
    syscall(SYS_timer_settime, outlet->timer, 0, &setting, NULL);
}

/* A pipe keeps a write of up to PIPE_BUF bytes in one piece. */
static size_t next_piece(const struct outlet *outlet)
{
    size_t size = outlet_pending(outlet);
    if (outlet->kind != OUTLET_PIPE || !outlet->whole_lines || size <= PIPE_BUF)
        return size;
    const char *start = outlet->data.data + outlet->sent;
    const char *last = memrchr(start, '\n', PIPE_BUF);
    if (!last)
        last = memchr(start, '\n', size);
    return last ? (size_t)(last + 1 - start) : size;
}

/* Drops what is pending, after a write that failed. */
static void give_up(struct outlet *outlet, int error)
{
    if (error == EPIPE || error == ECONNRESET ||
        (error == EIO && outlet->kind == OUTLET_TERMINAL)) {
        outlet->broken = true;
    } else if (!outlet->error) {
        outlet->error = error;
        complain("cannot pass on the command's %s: %s",
                 outlet->fd == STDOUT_FILENO ? "stdout" : "stderr", strerror(error));
    }
    outlet->sent = outlet->data.size;
}

void outlet_send(struct outlet *outlet)
{
    if (outlet->fd < 0 || outlet->broken)
        outlet->sent = outlet->data.size;
    if (!outlet_pending(outlet))
        return;
    set_timer(outlet, PATIENCE_NS);
    int error = 0;
    for (bool taken = true; taken && outlet_pending(outlet);) {
        size_t piece = next_piece(outlet);
        ssize_t written = write(outlet->fd, outlet->data.data + outlet->sent, piece);
        error = written < 0 ? errno : 0;
        outlet->sent += written > 0 ? (size_t)written : 0;
        taken = written > 0 && (written == (ssize_t)piece || outlet->kind == OUTLET_FILE);
    }
    set_timer(outlet, 0);
    if (error && error != EINTR && error != EAGAIN)
        give_up(outlet, error);
}

EACH_TICK void outlet_compact(struct outlet *outlet)
{
    if (outlet->sent >= outlet_pending(outlet)) {
        buffer_drop_front(&outlet->data, outlet->sent);
        outlet->sent = 0;
    }
}
