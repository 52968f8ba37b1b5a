/* Decides on tracing, and starts the tracer process. */
#include "sources/ptrace/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "process/helper.h"
#include "sources/ptrace/follow.h"

bool tracer_is_wanted(enum ptrace_mode mode, const struct program *program, int *reason)
{
    *reason = REASON_STATIC;
    if (mode == PTRACE_NEVER || program->kind == PROGRAM_PRIVILEGED ||
        program->kind == PROGRAM_FOREIGN)
        return false;
    if (mode == PTRACE_ALWAYS || program->kind != PROGRAM_STATIC)
        return mode == PTRACE_ALWAYS;
    struct image image;
    image_inspect(&image, program->image);
    if (image.cover == COVER_RELEASED)
        *reason = REASON_NO_LIBC;
    return image.cover != COVER_RELEASED;
}

static struct launcher_link make_link(const struct workspace *workspace, const struct relay *relay)
{
    struct launcher_link link = {workspace->page, workspace->pipe_fd, {-1, -1}, {-1, -1}};
    for (int i = 0; i < WIRE_STREAMS; i++) {
        int source = relay->streams[i].source;
        uint32_t channel = relay->streams[i].shared->channel;
        if (channel == CHANNEL_PIPE || channel == CHANNEL_FILE)
            link.streams[i] = file_open(O_PATH, "/proc/self/fd/%d",
                                        channel == CHANNEL_FILE ? STDOUT_FILENO + i : source);
        fd_close(&source);
    }
    return link;
}

static _Noreturn void trace(pid_t command, int channel, struct launcher_link link,
                            struct follow_setting setting)
{
    /* In a group of its own, so that a SIGSTOP or SIGKILL for the job's group leaves it working. */
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    helper_rename("bl-tracer");
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_retire(fd);
    int error = 0;
    if (read(channel, &error, sizeof error) == sizeof error) {
        error = follow_seize(command);
        fd_write_all(channel, &error, sizeof error);
        follow_run(command, &link, setting);
    }
    _exit(0);
}

pid_t tracer_start(struct spawn *spawn, const struct workspace *workspace,
                   const struct relay *relay, enum ptrace_mode mode, enum buffer_mode buffer,
                   int *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        *error = errno;
        return 0;
    }
    int kept[] = {ends[1], workspace->pipe_fd, relay->streams[0].source, relay->streams[1].source};
    pid_t pid = helper_fork(kept, COUNT_OF(kept));
    if (pid == 0)
        trace(spawn->pid, ends[1], make_link(workspace, relay),
              (struct follow_setting){mode == PTRACE_ALWAYS, buffer});
    close(ends[1]);
    *error = EAGAIN;
    if (pid > 0) {
        spawn_allow_tracer(spawn, pid);
        send(ends[0], error, sizeof *error, MSG_NOSIGNAL);
        recv(ends[0], error, sizeof *error, MSG_WAITALL);
    }
    close(ends[0]);
    return pid > 0 ? pid : 0;
}
