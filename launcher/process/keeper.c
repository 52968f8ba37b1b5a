/* The keeper process, and the requests that the launcher sends it over a socket. */
#include "process/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/move.h"
#include "base/proc.h"
#include "process/helper.h"
#include "process/limits.h"

#define ANSWER_WAIT_MS 2000
#define WATCH_EVERY_MS 100
#define PIDFD_OPEN 434 /* the same on every architecture, and missing from old headers */
#define FLUSH_READS 32 /* enough to empty the largest pipe */

enum request { ASK_SIGNAL, DROP_STREAM, WATCH_STOP, TAKE_OVER, FLUSH };

struct message {
    int request;
    int value;
    int question; /* repeated in the answer, so that a late one is not taken for the next */
};

struct keeper_process {
    int socket;
    pid_t launcher;
    pid_t command;
    struct relay *relay;
    struct workspace *workspace;
    const char *timeline;
    bool watching;
    bool relaying;
    bool is_first;
};

static void drop_stream(struct keeper_process *self, int index)
{
    fd_close(&self->relay->streams[index].source);
    fd_retire(STDOUT_FILENO + index);
}

static bool relay_once(struct keeper_process *self, int index)
{
    int source = self->relay->streams[index].source;
    if (source < 0)
        return false;
    static char chunk[64 * KIB]; /* the limit on the stack may be low */
    ssize_t size = read(source, chunk, sizeof chunk);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    /* After other failures the output is lost, but the writer lives on. */
    if (size <= 0 || (!fd_write_all(STDOUT_FILENO + index, chunk, (size_t)size) &&
                      (errno == EPIPE || errno == EIO)))
        drop_stream(self, index);
    return size > 0;
}

static void start_relaying(struct keeper_process *self)
{
    workspace_close(self->workspace);
    if (self->timeline)
        free(move_here(self->timeline, -1));
    self->timeline = NULL;
    self->relaying = true;
    self->watching = false;
}

static void serve(struct keeper_process *self)
{
    struct message message;
    if (recv(self->socket, &message, sizeof message, 0) != sizeof message) {
        fd_close(&self->socket);
        start_relaying(self);
        return;
    }
    if (message.request == ASK_SIGNAL) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, message.value);
        message.value = sigtimedwait(&one, NULL, &(struct timespec){0}) > 0;
    } else if (message.request == DROP_STREAM) {
        drop_stream(self, message.value);
    } else if (message.request == WATCH_STOP) {
        self->watching = message.value;
    } else if (message.request == TAKE_OVER) {
        start_relaying(self);
    } else {
        for (int i = 0; i < WIRE_STREAMS; i++)
            for (int reads = 0; reads < FLUSH_READS && relay_once(self, i); reads++)
                continue;
    }
    if (message.question)
        send(self->socket, &message, sizeof message, MSG_NOSIGNAL);
}

static bool is_stopped(pid_t pid)
{
    struct proc_stat stat;
    return proc_read_stat(pid, &stat) && (stat.state == 'T' || stat.state == 't');
}

/* LD_PRELOAD leads through the folder, so it stays while any process holds the event pipe. An exec
 * lets go of the pipe for a moment, hence the second look. */
static void outlast_survivors(const struct workspace *workspace)
{
    int pipe = workspace_open_pipe(workspace, O_RDONLY);
    for (int quiet = 0; pipe >= 0 && quiet < 2; poll(NULL, 0, 500)) {
        static char ignored[4096];
        quiet = read(pipe, ignored, sizeof ignored) == 0 ? quiet + 1 : 0;
    }
}

/* Under a limit on CPU time, a child goes on in its place, with a clock that starts at 0. */
static void renew(int64_t cpu_allowance)
{
    if (limits_cpu_is_spent(cpu_allowance) && fork() > 0)
        _exit(0);
}

static void keep(struct keeper_process *self)
{
    struct relay_stream *streams = self->relay->streams;
    int64_t cpu_allowance = limits_cpu_allowance();
    for (int i = 0; i < WIRE_STREAMS; i++)
        if (streams[i].source < 0)
            drop_stream(self, i);
    /* If a seccomp filter kills the keeper for this call, the next one must not repeat it. */
    int command = self->is_first ? (int)syscall(PIDFD_OPEN, self->command, 0) : -1;
    while (self->socket >= 0 || streams[0].source >= 0 || streams[1].source >= 0) {
        struct pollfd polled[] = {{self->relaying ? streams[0].source : -1, POLLIN, 0},
                                  {self->relaying ? streams[1].source : -1, POLLIN, 0},
                                  {self->socket, POLLIN, 0},
                                  {command, POLLIN, 0}};
        int ready = poll(polled, COUNT_OF(polled), self->watching ? WATCH_EVERY_MS : -1);
        if (polled[WIRE_STREAMS + 1].revents) {
            self->workspace->page->command_ended_ns = clock_now();
            fd_close(&command);
        }
        for (int i = 0; i < WIRE_STREAMS; i++)
            if (polled[i].revents)
                relay_once(self, i);
        if (polled[WIRE_STREAMS].revents)
            serve(self);
        renew(cpu_allowance);
        if (ready == 0 && is_stopped(self->launcher) && !is_stopped(self->command))
            kill(self->launcher, SIGCONT);
        if (self->socket < 0 && !self->workspace->shim_is_linked) {
            workspace_remove(self->workspace);
            self->workspace->folder[0] = '\0';
        }
    }
    if (self->workspace->shim_is_linked)
        outlast_survivors(self->workspace);
    workspace_remove(self->workspace);
}

void keeper_start(struct keeper *keeper, pid_t command, struct relay *relay,
                  struct workspace *workspace)
{
    bool is_first = !keeper->pid;
    keeper->pid = 0;
    keeper->socket = -1;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    struct keeper_process self = {ends[1], getpid(),  command,
                                  relay,   workspace, .is_first = is_first};
    self.timeline = keeper->timeline ? *keeper->timeline : NULL;
    int kept[] = {ends[1], relay->streams[0].source, relay->streams[1].source};
    pid_t pid = helper_fork(kept, COUNT_OF(kept));
    if (pid == 0) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        helper_rename("bl-keeper");
        keep(&self);
        _exit(0);
    }
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    else
        *keeper = (struct keeper){.pid = pid, .socket = ends[0], .timeline = keeper->timeline};
}

static void tell(struct keeper *keeper, enum request request, int value, int question)
{
    struct message message = {(int)request, value, question};
    if (keeper->socket >= 0)
        send(keeper->socket, &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static enum keeper_answer ask(struct keeper *keeper, enum request request, int value, int wait_ms)
{
    tell(keeper, request, value, ++keeper->last_question);
    struct pollfd answered = {.fd = keeper->socket, .events = POLLIN};
    struct message message;
    while (keeper->socket >= 0 && poll(&answered, 1, wait_ms) > 0 &&
           recv(keeper->socket, &message, sizeof message, 0) == sizeof message)
        if (message.question == keeper->last_question)
            return message.value ? KEEPER_YES : KEEPER_NO;
    return KEEPER_SILENT;
}

enum keeper_answer keeper_also_got(struct keeper *keeper, int signal)
{
    /* After a stop of the whole group, a SIGCONT for the launcher alone leaves the keeper stopped
     * and unable to answer. */
    if (signal == SIGCONT && keeper->socket >= 0 && is_stopped(keeper->pid)) {
        kill(keeper->pid, SIGCONT);
        ask(keeper, ASK_SIGNAL, SIGCONT, ANSWER_WAIT_MS);
        return KEEPER_NO;
    }
    return ask(keeper, ASK_SIGNAL, signal, ANSWER_WAIT_MS);
}

void keeper_drop_stream(struct keeper *keeper, int stream)
{
    tell(keeper, DROP_STREAM, stream, 0);
}

void keeper_watch_stop(struct keeper *keeper, bool on)
{
    tell(keeper, WATCH_STOP, on, 0);
}

void keeper_take_over(struct keeper *keeper)
{
    tell(keeper, TAKE_OVER, 0, 0);
}

void keeper_flush(struct keeper *keeper)
{
    ask(keeper, FLUSH, 0, -1);
}

void keeper_dismiss(struct keeper *keeper)
{
    if (keeper->socket >= 0)
        kill(keeper->pid, SIGKILL);
    fd_close(&keeper->socket);
}
