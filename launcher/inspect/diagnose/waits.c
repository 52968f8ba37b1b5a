/* Reads a thread's present system call and its arguments, or failing that its wait channel. */
#include "inspect/diagnose/waits.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/units.h"

#define THREADS_DESCRIBED 512
#define POLLED_SHOWN 3
#define POLLED_READ 64

/* Opened for writing, as the process has it: one more reader could hold back a SIGPIPE. Returns
 * whether the pipe has no reader. */
static bool inspect_pipe(struct descriptor *descriptor, const char *link)
{
    struct stat own;
    if (lstat(link, &own) != 0 || !(own.st_mode & S_IWUSR))
        return false;
    struct pollfd pipe = {.fd = open(link, O_WRONLY | O_NONBLOCK | O_CLOEXEC), .events = POLLOUT};
    bool no_reader = pipe.fd < 0 && errno == ENXIO;
    int queued;
    if (pipe.fd >= 0 && poll(&pipe, 1, 0) >= 0 && ioctl(pipe.fd, FIONREAD, &queued) == 0) {
        descriptor->queued_bytes = queued;
        descriptor->full = !(pipe.revents & POLLOUT);
        no_reader = pipe.revents & POLLERR;
    }
    fd_close(&pipe.fd);
    return no_reader;
}

void descriptor_inspect(struct descriptor *descriptor, pid_t pid, int fd)
{
    *descriptor = (struct descriptor){.kind = "a device", .queued_bytes = ABSENT};
    char link[64];
    int folder_size = snprintf(link, sizeof link, "/proc/%d/", pid);
    snprintf(link + folder_size, sizeof link - (size_t)folder_size, "fd/%d", fd);
    const char *target = descriptor->target;
    if (!proc_read_link(pid, link + folder_size, descriptor->target, sizeof descriptor->target)) {
        descriptor->kind = errno == ENOENT ? "closed" : "hidden";
        snprintf(descriptor->words, sizeof descriptor->words, "%s", descriptor->kind);
        return;
    }
    /* From the cache only: the job may be stuck on a file server that would hold this up too. */
    struct statx status = {0};
    statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &status);
    char state[96] = "";
    if (S_ISFIFO(status.stx_mode)) {
        descriptor->kind = "a pipe";
        if (inspect_pipe(descriptor, link))
            snprintf(state, sizeof state, " with no reader");
        else if (descriptor->queued_bytes != ABSENT)
            snprintf(state, sizeof state,
                     descriptor->full ? ", full with %s: its reader is not reading"
                                      : " with room, %s unread",
                     label_bytes(descriptor->queued_bytes).s);
    } else if (S_ISSOCK(status.stx_mode)) {
        descriptor->kind = "a socket";
    } else if (!strncmp(target, "/dev/pts/", 9) || !strncmp(target, "/dev/tty", 8)) {
        descriptor->kind = "a terminal";
    } else if (target[0] == '/' && !S_ISCHR(status.stx_mode)) {
        descriptor->kind = "a file";
    }
    snprintf(descriptor->words, sizeof descriptor->words, "%s (%s%s)", descriptor->target,
             descriptor->kind, state);
}

static void put_fd(struct buffer *out, pid_t pid, int fd)
{
    static const char *const STANDARD[] = {"stdin", "stdout", "stderr"};
    struct descriptor descriptor;
    descriptor_inspect(&descriptor, pid, fd);
    if (fd >= 0 && fd <= STDERR_FILENO)
        buffer_printf(out, "%s, ", STANDARD[fd]);
    else
        buffer_printf(out, "fd %d, ", fd);
    buffer_puts(out, descriptor.words);
}

enum detail { PLAIN, WITH_FD, WITH_POLLED, WITH_COUNT, WITH_FUTEX };

static const struct {
    long number;
    const char *words;
    enum detail detail;
    enum wait_kind kind;
} CALLS[] = {
    {SYS_read, "a read of ", WITH_FD, WAIT_READ},
    {SYS_readv, "a read of ", WITH_FD, WAIT_READ},
    {SYS_pread64, "a read of ", WITH_FD, WAIT_READ},
    {SYS_recvfrom, "a read of ", WITH_FD, WAIT_READ},
    {SYS_recvmsg, "a read of ", WITH_FD, WAIT_READ},
    {SYS_write, "a write to ", WITH_FD, WAIT_STUCK},
    {SYS_writev, "a write to ", WITH_FD, WAIT_STUCK},
    {SYS_pwrite64, "a write to ", WITH_FD, WAIT_STUCK},
    {SYS_sendto, "a write to ", WITH_FD, WAIT_STUCK},
    {SYS_sendmsg, "a write to ", WITH_FD, WAIT_STUCK},
    {SYS_accept, "a connection to ", WITH_FD, WAIT_EVENTS},
    {SYS_accept4, "a connection to ", WITH_FD, WAIT_EVENTS},
    {SYS_connect, "a connection from ", WITH_FD, WAIT_STUCK},
    {SYS_fsync, "a sync of ", WITH_FD, WAIT_STUCK},
    {SYS_fdatasync, "a sync of ", WITH_FD, WAIT_STUCK},
    {SYS_flock, "a file lock on ", WITH_FD, WAIT_STUCK},
    {SYS_fcntl, "a file lock on ", WITH_FD, WAIT_STUCK},
    {SYS_ioctl, "a request to ", WITH_FD, WAIT_STUCK},
    {SYS_openat, "a file to open (a FIFO, or a slow file system)", PLAIN, WAIT_STUCK},
    {SYS_futex, "", WITH_FUTEX, WAIT_FUTEX},
    {SYS_semtimedop, "a semaphore lock", PLAIN, WAIT_STUCK},
    {SYS_wait4, "a child to end", PLAIN, WAIT_OTHERS},
    {SYS_waitid, "a child to end", PLAIN, WAIT_OTHERS},
    {SYS_nanosleep, "a sleep to end", PLAIN, WAIT_SLEEP},
    {SYS_clock_nanosleep, "a sleep to end", PLAIN, WAIT_SLEEP},
    {SYS_restart_syscall, "a sleep or other timed wait to end", PLAIN, WAIT_SLEEP},
    {SYS_rt_sigsuspend, "a signal or a child", PLAIN, WAIT_OTHERS},
    {SYS_rt_sigtimedwait, "a signal", PLAIN, WAIT_OTHERS},
    {SYS_ppoll, "", WITH_POLLED, WAIT_EVENTS},
    {SYS_pselect6, "input, or a sleep to end (select)", WITH_COUNT, WAIT_EVENTS},
    {SYS_epoll_pwait, "events (epoll)", PLAIN, WAIT_EVENTS},
#ifdef SYS_epoll_pwait2
    {SYS_epoll_pwait2, "events (epoll)", PLAIN, WAIT_EVENTS},
#endif
#ifdef SYS_poll
    {SYS_poll, "", WITH_POLLED, WAIT_EVENTS},
    {SYS_select, "input, or a sleep to end (select)", WITH_COUNT, WAIT_EVENTS},
    {SYS_epoll_wait, "events (epoll)", PLAIN, WAIT_EVENTS},
    {SYS_pause, "a signal (pause)", PLAIN, WAIT_OTHERS},
#endif
};

static void put_polled(struct buffer *out, pid_t pid, uint64_t address, uint64_t count)
{
    struct pollfd polled[POLLED_READ];
    size_t known = min_size(count, POLLED_READ);
    bool readable = !count || proc_read_memory(pid, address, polled, known * sizeof *polled);
    size_t in_use = 0;
    for (size_t i = 0; readable && i < known; i++) {
        if (polled[i].fd < 0 || in_use++ >= POLLED_SHOWN) /* the kernel skips a negative one */
            continue;
        buffer_puts(out, in_use > 1 ? " or " : "a poll of ");
        put_fd(out, pid, polled[i].fd);
    }
    if (!in_use)
        buffer_puts(out, readable && count == known ? "a sleep to end" : "input (poll)");
    else if (in_use > POLLED_SHOWN || count > known)
        buffer_puts(out, " or others");
}

/* glibc's mutex names its owner in its third word, and a join waits on a word that holds a tid. */
static enum wait_kind put_futex(struct buffer *out, const struct snapshot *snapshot, pid_t pid,
                                uint64_t address, uint64_t operation)
{
    pid_t words[3] = {0};
    proc_read_memory(pid, address, words, sizeof words);
    const struct thread_reading *joined = map_find(&snapshot->threads, KEY_OF(words[0]));
    if (words[0] == 2 && map_find(&snapshot->threads, KEY_OF(words[2]))) {
        buffer_printf(out, "a lock held by thread %d", words[2]);
        return WAIT_STUCK;
    }
    if (joined && joined->pid == pid) {
        buffer_printf(out, "thread %d to end", words[0]);
        return WAIT_OTHERS;
    }
    buffer_puts(out, "a lock, a condition or another thread (futex)");
    /* That is how Go parks a thread for which it has no work, the first one too. */
    return operation == FUTEX_WAIT_PRIVATE && !words[0] ? WAIT_OTHERS : WAIT_FUTEX;
}

static enum wait_kind put_system_call(struct buffer *out, const struct snapshot *snapshot,
                                      const struct thread_reading *thread, const char *line)
{
    char *rest;
    long number = strtol(line, &rest, 10);
    if (rest == line) /* hidden */
        return WAIT_UNKNOWN;
    uint64_t first = strtoull(rest, &rest, 16);
    uint64_t second = strtoull(rest, &rest, 16);
    for (size_t i = 0; i < COUNT_OF(CALLS); i++) {
        if (CALLS[i].number != number)
            continue;
        buffer_puts(out, CALLS[i].words);
        if (CALLS[i].detail == WITH_FUTEX)
            return put_futex(out, snapshot, thread->pid, first, (uint32_t)second);
        if (CALLS[i].detail == WITH_FD)
            put_fd(out, thread->tid, (int)first);
        else if (CALLS[i].detail == WITH_POLLED)
            put_polled(out, thread->tid, first, (uint32_t)second);
        bool has_nothing_to_watch = CALLS[i].detail == WITH_POLLED
                                        ? !(uint32_t)second
                                        : CALLS[i].detail == WITH_COUNT && !(uint32_t)first;
        return has_nothing_to_watch ? WAIT_SLEEP : CALLS[i].kind;
    }
    return WAIT_UNKNOWN;
}

static void put_wait_channel(struct buffer *out, const struct thread_reading *thread)
{
    static const char *const CHANNELS[][2] = {
        {"pipe_read", "a read of a pipe"},
        {"pipe_write", "a write to a full pipe"},
        {"futex", "a lock, a condition or another thread (futex)"},
        {"do_wait", "a child to end"},
        {"nanosleep", "a sleep to end"},
    };
    char channel[128];
    file_read(channel, sizeof channel, "/proc/%d/task/%d/wchan", thread->pid, thread->tid);
    for (size_t i = 0; i < COUNT_OF(CHANNELS); i++) {
        if (strstr(channel, CHANNELS[i][0])) {
            buffer_puts(out, CHANNELS[i][1]);
            return;
        }
    }
    buffer_puts(out, thread->state == 'D' ? "a disk or a driver" : "something that cannot be seen");
    if (channel[0] && channel[0] != '0')
        buffer_printf(out, " (in the kernel's %s)", channel);
}

/* Appends nothing for a thread that has woken since the snapshot. */
static enum wait_kind put_wait(struct buffer *out, struct waits *waits,
                               const struct snapshot *snapshot, const struct thread_reading *thread)
{
    char line[256];
    if (!file_read(line, sizeof line, "/proc/%d/task/%d/syscall", thread->pid, thread->tid))
        waits->refused |= errno == EPERM || errno == EACCES;
    if (!thread->gpu_call && !strncmp(line, "running", strlen("running")))
        return WAIT_UNKNOWN;
    buffer_printf(out, "%s (pid %d) waits for ", thread->name, thread->pid);
    if (thread->gpu_call) {
        buffer_printf(out, "the GPU, in %s", thread->gpu_call);
        return WAIT_STUCK;
    }
    enum wait_kind kind = put_system_call(out, snapshot, thread, line);
    if (kind == WAIT_UNKNOWN)
        put_wait_channel(out, thread);
    return thread->state == 'D' ? WAIT_STUCK : kind;
}

/* Other threads than the first mostly belong to pools, which wait in a healthy job too. */
static int rank_of(enum wait_kind kind, const struct thread_reading *thread)
{
    bool leads = kind == WAIT_STUCK || (thread->tid == thread->pid && kind != WAIT_OTHERS);
    return (int)kind + (leads ? WAIT_STUCK : 0);
}

static void note_kind(struct waits *waits, const struct thread_reading *thread, enum wait_kind kind)
{
    struct process_waits *process =
        map_obtain(&waits->processes, KEY_OF(thread->pid), sizeof *process, SIZE_MAX);
    process->pid = thread->pid;
    process->all |= 1U << kind;
    if (thread->tid == thread->pid)
        process->main = kind;
}

static void collect(struct waits *waits, const struct snapshot *snapshot, bool of_benchline)
{
    struct tally {
        int64_t threads;
        int rank;
    };
    struct map tallies = {0}; /* by description */
    struct buffer text = {0};
    size_t described = 0;
    map_each (const struct thread_reading, thread, &snapshot->threads) {
        waits->missed |=
            thread->state == 'R' && !thread->gpu_call && !proc_is_benchline(thread->name);
        if ((thread->state != 'S' && thread->state != 'D' && !thread->gpu_call) ||
            proc_is_benchline(thread->name) != of_benchline || described++ >= THREADS_DESCRIBED)
            continue;
        text.size = 0;
        enum wait_kind kind = put_wait(&text, waits, snapshot, thread);
        waits->missed |= !text.size && !of_benchline;
        if (!text.size)
            continue;
        if (!of_benchline)
            note_kind(waits, thread, kind);
        struct tally *tally = map_obtain(&tallies, buffer_text(&text), sizeof *tally, SIZE_MAX);
        tally->threads++;
        tally->rank = (int)max64(tally->rank, rank_of(kind, thread));
    }
    /* Parents come first and mostly wait for their children, so of equals the last is taken. */
    int64_t highest = waits->telling.data ? INT64_MAX : 0;
    map_each (const struct tally, tally, &tallies) {
        text.size = 0;
        buffer_put(&text, map_key(tally));
        if (tally->threads > 1)
            buffer_printf(&text, ", in %" PRId64 " threads", tally->threads);
        const void *added = map_add(&waits->kinds, buffer_text(&text), 0);
        if (tally->rank >= highest) {
            highest = tally->rank;
            waits->telling = map_key(added);
        }
    }
    map_free(&tallies);
    buffer_free(&text);
}

/* The tree may hold a benchline in front of the job. Its waits matter least, so they come last. */
void waits_collect(struct waits *waits, const struct snapshot *snapshot)
{
    collect(waits, snapshot, false);
    collect(waits, snapshot, true);
}

void waits_free(struct waits *waits)
{
    map_free(&waits->kinds);
    map_free(&waits->processes);
    *waits = (struct waits){0};
}
