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
#include "inspect/diagnose/locks.h"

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
    const char *target = descriptor->target;
    if (!proc_read_link(pid, path_of("fd/%d", fd).s, descriptor->target,
                        sizeof descriptor->target)) {
        descriptor->kind = errno == ENOENT ? "closed" : "hidden";
        snprintf(descriptor->words, sizeof descriptor->words, "%s", descriptor->kind);
        return;
    }
    struct statx status = proc_fd_status(pid, fd);
    char state[96] = "";
    if (S_ISFIFO(status.stx_mode)) {
        descriptor->kind = "a pipe";
        if (inspect_pipe(descriptor, path_of("/proc/%d/fd/%d", pid, fd).s))
            snprintf(state, sizeof state, " with no reader");
        else if (descriptor->queued_bytes != ABSENT)
            snprintf(state, sizeof state,
                     descriptor->full ? ", full with %s: its reader is not reading"
                                      : " with room, %s unread",
                     label_bytes(descriptor->queued_bytes).s);
    } else if (S_ISSOCK(status.stx_mode)) {
        descriptor->kind = "a socket";
    } else if (starts_with(target, "/dev/pts/") || starts_with(target, "/dev/tty")) {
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

enum detail { PLAIN, WITH_FD, WITH_POLLED, WITH_COUNT, WITH_FUTEX, WITH_FILE_LOCK, WITH_CHILD };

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
    {SYS_flock, "a file lock on ", WITH_FILE_LOCK, WAIT_STUCK},
    {SYS_fcntl, "a file lock on ", WITH_FILE_LOCK, WAIT_STUCK},
    {SYS_ioctl, "a request to ", WITH_FD, WAIT_STUCK},
    {SYS_openat, "a file to open (a FIFO, or a slow file system)", PLAIN, WAIT_STUCK},
    {SYS_futex, "", WITH_FUTEX, WAIT_FUTEX},
    {SYS_semtimedop, "a semaphore lock", PLAIN, WAIT_STUCK},
    {SYS_wait4, "a child to end", WITH_CHILD, WAIT_OTHERS},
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

/* One thread's present system call. */
struct call {
    struct snapshot *snapshot;
    const struct thread_reading *thread;
    long number;
    uint64_t arguments[6];
};

/* The start of glibc's pthread_mutex_t. */
struct mutex {
    uint32_t lock;
    uint32_t count;
    pid_t owner;
    uint32_t users;
    uint32_t kind;
};

/* The id of the owner if the futex is such a mutex, and else 0. */
static pid_t mutex_owner(const struct call *call)
{
    enum { CONTENDED = 2, KINDS = 0x3ff, USERS_MAX = 1 << 16, TID_MAX = 1 << 22 };
    struct mutex mutex = {0};
    proc_read_memory(call->thread->tid, call->arguments[0], &mutex, sizeof mutex);
    /* A robust mutex, and one with priority inheritance, have the owner in the first word too. */
    bool is_locked = mutex.lock == CONTENDED || (pid_t)(mutex.lock & FUTEX_TID_MASK) == mutex.owner;
    /* Rust's mutexes, which name no owner, always wait with a bit set. glibc's do with a limit. */
    bool is_rusts =
        (call->arguments[1] & (uint32_t)FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET && !call->arguments[3];
    return is_locked && !is_rusts && mutex.users - 1 < USERS_MAX && mutex.kind <= KINDS &&
                   mutex.owner > 0 && mutex.owner <= TID_MAX
               ? mutex.owner
               : 0;
}

/* A join waits on a word in the other thread's descriptor: its id, or from glibc 2.43 on its state.
 * On x86-64, a descriptor starts with its own address. */
static const struct thread_reading *joined_thread(const struct call *call, pid_t value)
{
    /* Less than the smallest descriptor: a shared semaphore may be mapped right after one. */
    enum { ALIGNMENT = 64, DESCRIPTOR_BYTES = 2048 };
    const struct thread_reading *thread = snapshot_find(call->snapshot, call->thread, value);
    uint64_t words[DESCRIPTOR_BYTES / sizeof(uint64_t) + 1];
    uint64_t lowest = call->arguments[0] / ALIGNMENT * ALIGNMENT - DESCRIPTOR_BYTES;
    if (call->arguments[1] & FUTEX_PRIVATE_FLAG) /* the kernel's wake-up at an exit is not */
        return NULL;
    if (proc_read_memory(call->thread->tid, lowest, words, sizeof words))
        for (size_t at = 0; at <= DESCRIPTOR_BYTES; at += ALIGNMENT)
            if (words[at / sizeof *words] == lowest + at)
                return snapshot_find_pthread(call->snapshot, call->thread, lowest + at);
    return thread && thread != call->thread && thread->pid == call->thread->pid ? thread : NULL;
}

static void put_thread(struct buffer *out, struct wait *wait, const struct thread_reading *thread)
{
    buffer_printf(out, "thread %d (%s)", thread->tid, thread->thread_name);
    wait->for_tid = thread->tid;
}

static void put_futex(struct buffer *out, struct wait *wait, const struct call *call)
{
    pid_t value = (pid_t)call->arguments[2];
    const struct thread_reading *joined = joined_thread(call, value);
    pid_t owner_id = joined ? 0 : mutex_owner(call);
    const struct thread_reading *owner = snapshot_find(call->snapshot, call->thread, owner_id);
    bool is_private = call->arguments[1] & FUTEX_PRIVATE_FLAG;
    wait->timed = call->arguments[3];
    wait->kind = owner_id ? WAIT_STUCK : joined ? WAIT_OTHERS : WAIT_FUTEX;
    if (joined) {
        put_thread(out, wait, joined);
        buffer_puts(out, " to end");
    } else if (owner && (owner->pid == call->thread->pid || !is_private)) {
        buffer_puts(out, "a lock held by ");
        put_thread(out, wait, owner);
    } else if (owner_id) {
        struct path task = path_of("/proc/%d/task/%d", call->thread->pid, owner_id);
        buffer_printf(out, "a lock held by thread %d%s", owner_id,
                      is_private && access(task.s, F_OK) != 0
                          ? ", which has ended or took it before a fork"
                          : "");
    } else {
        buffer_puts(out, "a lock, a condition or another thread (futex)");
        /* That is how Go parks a thread for which it has no work, the first one too. */
        if ((uint32_t)call->arguments[1] == FUTEX_WAIT_PRIVATE && !value)
            wait->kind = WAIT_OTHERS;
    }
}

/* Any thread of another process could end a wait for it, so only a single one can be named. */
static void note_process(struct wait *wait, pid_t pid, struct proc_stat *stat)
{
    *stat = (struct proc_stat){0};
    if (proc_read_stat(pid, stat) && stat->threads == 1)
        wait->for_tid = pid;
}

static void put_file_lock(struct buffer *out, struct wait *wait, const struct call *call)
{
    int fd = (int)call->arguments[0];
    pid_t holder = locks_find_blocker(&call->snapshot->file_locks, call->thread->pid, fd);
    struct proc_stat stat;
    put_fd(out, call->thread->tid, fd);
    note_process(wait, holder, &stat);
    if (holder)
        buffer_printf(out, ", held by %s (pid %d)", stat.name, holder);
}

static void put_system_call(struct buffer *out, struct wait *wait, const struct call *call)
{
    size_t row = 0;
    while (row < COUNT_OF(CALLS) && CALLS[row].number != call->number)
        row++;
    if (row == COUNT_OF(CALLS))
        return;
    int first = (int)call->arguments[0];
    uint32_t second = (uint32_t)call->arguments[1];
    const struct thread_reading *child;
    buffer_puts(out, CALLS[row].words);
    wait->kind = CALLS[row].kind;
    switch (CALLS[row].detail) {
    case PLAIN:
        break;
    case WITH_FD:
        put_fd(out, call->thread->tid, first);
        break;
    case WITH_POLLED:
        put_polled(out, call->thread->tid, call->arguments[0], second);
        wait->kind = second ? wait->kind : WAIT_SLEEP;
        break;
    case WITH_COUNT:
        wait->kind = first ? wait->kind : WAIT_SLEEP;
        break;
    case WITH_FUTEX:
        put_futex(out, wait, call);
        break;
    case WITH_FILE_LOCK:
        put_file_lock(out, wait, call);
        break;
    case WITH_CHILD:
        if ((child = snapshot_find(call->snapshot, call->thread, first)))
            note_process(wait, child->pid, &(struct proc_stat){0});
        break;
    }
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

/* The file has the call's number, its arguments, sp and pc. Outside a call it has -1, sp and pc. */
struct wait wait_read(struct buffer *out, struct snapshot *snapshot,
                      const struct thread_reading *thread)
{
    struct wait wait = {0};
    struct call call = {snapshot, thread, .number = -1};
    char line[256];
    if (!file_read(line, sizeof line, "/proc/%d/task/%d/syscall", thread->pid, thread->tid))
        wait.refused = errno == EPERM || errno == EACCES;
    wait.awake = starts_with(line, "running");
    if (line[0] && !wait.awake) {
        char *rest;
        call.number = strtol(line, &rest, 10);
        for (size_t i = 0; call.number >= 0 && i < COUNT_OF(call.arguments); i++)
            call.arguments[i] = strtoull(rest, &rest, 16);
        wait.sp = strtoull(rest, &rest, 16);
        wait.pc = strtoull(rest, &rest, 16);
    }
    if (thread->gpu_call) {
        buffer_printf(out, "the GPU, in %s", thread->gpu_call);
    } else if (!wait.awake) {
        put_system_call(out, &wait, &call);
        if (wait.kind == WAIT_UNKNOWN)
            put_wait_channel(out, thread);
    }
    if (thread->gpu_call || thread->state == 'D')
        wait.kind = WAIT_STUCK;
    return wait;
}

/* Threads other than the first mostly belong to pools, which wait in a healthy job too. */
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

static void collect(struct waits *waits, struct snapshot *snapshot, bool of_benchline)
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
        buffer_printf(&text, "%s (pid %d) waits for ", thread->name, thread->pid);
        struct wait wait = wait_read(&text, snapshot, thread);
        bool has_woken = wait.awake && !thread->gpu_call;
        waits->refused |= wait.refused;
        waits->missed |= has_woken && !of_benchline;
        if (has_woken)
            continue;
        if (!of_benchline)
            note_kind(waits, thread, wait.kind);
        struct tally *tally = map_obtain(&tallies, buffer_text(&text), sizeof *tally, SIZE_MAX);
        tally->threads++;
        tally->rank = (int)max64(tally->rank, rank_of(wait.kind, thread));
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
void waits_collect(struct waits *waits, struct snapshot *snapshot)
{
    collect(waits, snapshot, false);
    collect(waits, snapshot, true);
}

const char *waits_permission_needed(pid_t pid)
{
    char text[PROC_FILE_MAX];
    if (geteuid() == 0)
        return "Root needs CAP_SYS_PTRACE, which docker run --cap-add SYS_PTRACE gives";
    if (proc_read_status(pid, text) && proc_field(text, "Uid") != geteuid())
        return "It belongs to another user: run benchline with sudo";
    if (file_read(text, sizeof text, "/proc/sys/kernel/yama/ptrace_scope") && text[0] == '1')
        return "Run benchline with sudo, set kernel.yama.ptrace_scope=0, or start the job under "
               "benchline --timeout";
    return "Run benchline with sudo, or with CAP_SYS_PTRACE";
}

void waits_free(struct waits *waits)
{
    map_free(&waits->kinds);
    map_free(&waits->processes);
    *waits = (struct waits){0};
}
