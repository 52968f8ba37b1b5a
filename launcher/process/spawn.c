/* The command's environment, the fork and the exec. A user's own variables keep their effect. */
#include "process/spawn.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "common/sys.h"

void spawn_save_inheritance(struct inheritance *inheritance)
{
    sigprocmask(SIG_BLOCK, NULL, &inheritance->mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->child_action);
    limits_lift(&inheritance->limits);
    for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++)
        setitimer((__itimer_which_t)which, &(struct itimerval){0}, &inheritance->timers[which]);
}

static void restore(const struct inheritance *inheritance)
{
    limits_restore(&inheritance->limits);
    sigaction(SIGCHLD, &inheritance->child_action, NULL);
    for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++)
        if (timerisset(&inheritance->timers[which].it_value))
            setitimer((__itimer_which_t)which, &inheritance->timers[which], NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
}

/* The shim goes first, so that it also times a preloaded allocator's malloc_trim. An outer
 * benchline's shim is left out, or each call would be recorded twice. */
static void set_preload(const char *shim)
{
    struct buffer list = {0};
    buffer_puts(&list, shim);
    const char *own = getenv("LD_PRELOAD");
    for (size_t size; own && *own; own += size + (own[size] != '\0')) {
        size = strcspn(own, " :");
        if (size && !memmem(own, size, WIRE_SHIM_NAME, strlen(WIRE_SHIM_NAME)))
            buffer_printf(&list, ":%.*s", (int)size, own);
    }
    setenv("LD_PRELOAD", buffer_string(&list), 1);
    buffer_free(&list);
}

/* gcc's AddressSanitizer aborts when another library is loaded before it. */
static void allow_asan(void)
{
    const char *own = getenv("ASAN_OPTIONS");
    struct buffer options = {0};
    buffer_printf(&options, "verify_asan_link_order=0%s%s", own ? ":" : "", own ? own : "");
    setenv("ASAN_OPTIONS", buffer_string(&options), 1);
    buffer_free(&options);
}

static void name_streams(const struct wire_page *page)
{
    struct buffer list = {0};
    for (int i = 0; i < WIRE_STREAMS; i++)
        buffer_printf(&list, "%s%" PRIu64 ":%" PRIu64, i ? "," : "",
                      page->streams[i].identity.device, page->streams[i].identity.inode);
    setenv(WIRE_ENV_STREAMS, buffer_string(&list), 1);
    buffer_free(&list);
}

void spawn_set_environment(const struct workspace *workspace, const char *buffer, bool preload)
{
    if (strcmp(buffer, "keep") != 0 && sys_fd_is_regular(STDOUT_FILENO) &&
        sys_fd_is(STDOUT_FILENO, &workspace->page->streams[0].identity) &&
        !sys_fd_is_regular(STDIN_FILENO))
        setenv(WIRE_ENV_FORTRAN, WIRE_FORTRAN_VALUE, 0);
    if (!preload || !workspace->shim[0])
        return;
    setenv(WIRE_ENV_BUFFER, buffer, 1);
    name_streams(workspace->page);
    if (workspace->folder[0])
        setenv(WIRE_ENV_FOLDER, workspace->folder, 1);
    else
        unsetenv(WIRE_ENV_FOLDER);
    set_preload(workspace->shim);
    allow_asan();

    /* NVTX has room for one tool, and a profiler that the user chose keeps it. */
    const char *tool = getenv("NVTX_INJECTION64_PATH");
    if (!tool || strstr(tool, WIRE_SHIM_NAME))
        setenv("NVTX_INJECTION64_PATH", workspace->shim, 1);
}

/* Under Yama, only an ancestor may trace a process unless it names another. */
static void wait_at_gate(int channel)
{
    pid_t tracer;
    while (read(channel, &tracer, sizeof tracer) == sizeof tracer) {
        prctl(PR_SET_PTRACER, tracer);
        fd_write_all(channel, &tracer, sizeof tracer);
    }
}

void spawn_prepare(struct spawn *spawn)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        ends[0] = ends[1] = -1;
    *spawn = (struct spawn){.launcher = getpid(), .channel = ends[0], .child_end = ends[1]};
}

/* After a vfork this runs in the launcher's memory, so it changes nothing there. It returns only
 * if the command cannot be started. */
static __attribute__((noinline)) void become_command(const struct spawn *spawn, char *const *argv,
                                                     const struct inheritance *inheritance,
                                                     const struct relay *relay, bool gated)
{
    /* benchline stands for the command: whoever sends it SIGKILL means the command. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != spawn->launcher)
        return;
    close(spawn->channel);
    if (gated)
        wait_at_gate(spawn->child_end);
    relay_connect(relay);
    restore(inheritance);
    execvp(argv[0], argv);
    int error = errno;
    fd_write_all(spawn->child_end, &error, sizeof error);
}

bool spawn_start(struct spawn *spawn, char *const *argv, const struct inheritance *inheritance,
                 const struct relay *relay, bool gated)
{
    if (spawn->channel < 0) {
        errno = EMFILE;
        return false;
    }
    /* vfork saves a tenth of the start-up. No signal has a handler yet. */
    // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t pid = gated ? fork() : vfork();
    if (pid == 0) {
        become_command(spawn, argv, inheritance, relay, gated); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(127);
    }
    spawn->pid = pid;
    int saved_errno = errno;
    fd_close(&spawn->child_end);
    if (spawn->pid < 0)
        fd_close(&spawn->channel);
    errno = saved_errno;
    return spawn->pid > 0;
}

void spawn_allow_tracer(struct spawn *spawn, pid_t tracer)
{
    if (send(spawn->channel, &tracer, sizeof tracer, MSG_NOSIGNAL) == sizeof tracer)
        recv(spawn->channel, &tracer, sizeof tracer, MSG_WAITALL);
}

int spawn_finish(struct spawn *spawn)
{
    shutdown(spawn->channel, SHUT_WR);
    int error = 0;
    while (recv(spawn->channel, &error, sizeof error, MSG_WAITALL) < 0 && errno == EINTR)
        continue;
    fd_close(&spawn->channel);
    return error;
}
