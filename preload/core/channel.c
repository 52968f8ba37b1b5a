/* Connects to the launcher's folder, and keeps a descriptor for the event pipe that the program
 * is free to close or overwrite at any time. */
#include "preload/core/channel.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "common/sys.h"
#include "preload/core/clock.h"
#include "preload/core/identity.h"
#include "preload/core/self.h"
#include "preload/core/shim.h"

static struct wire_page *_Atomic page;
static atomic_bool tried;
static atomic_int held_fd = -1;
static char folder[WIRE_FOLDER_MAX];
static char pipe_path[WIRE_FOLDER_MAX + sizeof WIRE_PIPE_NAME];

static void name_in_folder(char *path, size_t capacity, const char *name)
{
    size_t size = string_append(path, 0, capacity, folder);
    string_append(path, string_append(path, size, capacity, "/"), capacity, name);
}

int channel_open_page(int flags)
{
    const char *given = environment_get(environ, WIRE_ENV_FOLDER);
    if (!given)
        return -1;
    char path[WIRE_FOLDER_MAX + sizeof WIRE_PAGE_NAME];
    string_append(folder, 0, sizeof folder, given);
    name_in_folder(pipe_path, sizeof pipe_path, WIRE_PIPE_NAME);
    name_in_folder(path, sizeof path, WIRE_PAGE_NAME);
    /* For reading, with the loader's flags and no others. */
    return (int)sys_call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0);
}

static struct wire_page *map_page(void)
{
    int fd = channel_open_page(O_RDWR);
    if (fd < 0)
        return NULL;
    struct stat status;
    struct wire_page *mapped = NULL;
    if (sys_call(SYS_fstat, fd, &status) == 0 && status.st_size >= (off_t)sizeof *mapped)
        mapped = sys_map(WIRE_MAPPED_BYTES, MAP_SHARED, fd);
    sys_close(fd);
    return mapped && mapped->magic == WIRE_MAGIC ? mapped : NULL;
}

static int open_pipe(void)
{
    int fd = sys_open(pipe_path, O_RDWR | O_NONBLOCK);
    if (fd >= 0 && !sys_fd_is(fd, &page->pipe)) {
        sys_close(fd);
        return -1;
    }
    return fd;
}

/* Keeps a copy of `fd`, so that a later chroot or change of user does not cut the process off. */
static void hold(int fd, int stale)
{
    int copy = self_hold(fd, page->launcher_pid);
    if (copy >= 0 && !atomic_compare_exchange_strong(&held_fd, &stale, copy))
        sys_close(copy);
}

/* The event pipe, or -1. It is to be closed after use if `*opened` is set. */
static int find_pipe(bool may_hold, bool *opened)
{
    int held = held_fd;
    /* Inside another pid namespace the launcher cannot be made the owner, so fstat has to tell. */
    if (self_still_holds(held, page->launcher_pid) || (held >= 0 && sys_fd_is(held, &page->pipe)))
        return held;
    int fd = open_pipe();
    *opened = fd >= 0;
    if (fd >= 0 && may_hold)
        hold(fd, held);
    return fd;
}

/* A fork may be in another time namespace than its parent. Returns how far the clock was moved. */
static int64_t align_once(int32_t pid)
{
    static _Atomic int32_t aligned_for;
    return aligned_for == pid || atomic_exchange(&aligned_for, pid) == pid ? 0 : clock_align(page);
}

/* Sends the record with the launcher's ids in place of the program's own. */
static void post_as(const struct identity *identity, int fd, struct wire_record *record,
                    const char *text, size_t text_size)
{
    struct ids given = {record->pid, record->tid};
    if (record->kind == WIRE_SPAWN) {
        record->result = identity->outer.pid;
        record->flags |= identity->ppid ? WIRE_INNER_CHILD : 0;
    } else {
        record->pid = identity->outer.pid;
        record->tid = identity->outer.tid;
    }
    if (identity->ppid && (record->kind == WIRE_LOADED || record->kind == WIRE_EXEC))
        record->result = identity->ppid;
    if (identity->outer.pid)
        sender_post(page, fd, record, text, text_size);
    else
        sender_drop(page, record);
    record->pid = given.pid;
    record->tid = given.tid;
}

static void post(struct wire_record *record, const char *text, size_t text_size)
{
    /* An exec may come from a vfork child, which shares held_fd but not the descriptor table. */
    bool is_exec = record->kind == WIRE_EXEC || record->kind == WIRE_EXEC_FAILED;
    bool opened = false;
    int fd = find_pipe(!is_exec, &opened);
    struct ids own = {record->kind == WIRE_SPAWN ? (int32_t)record->result : record->pid,
                      record->tid};
    int64_t moved_ns = is_exec ? 0 : align_once(own.pid);
    record->start_ns += moved_ns;
    record->end_ns += moved_ns;
    struct identity identity = (is_exec ? identity_ask : identity_get)(page, fd, own);
    post_as(&identity, fd, record, text, text_size);
    if (opened)
        sys_close(fd);
}

struct ids channel_ids(void)
{
    int saved_errno = errno;
    bool opened = false;
    int fd = find_pipe(true, &opened);
    struct ids own = {sys_getpid(), sys_gettid()};
    align_once(own.pid);
    struct ids outer = identity_get(page, fd, own).outer;
    if (opened)
        sys_close(fd);
    errno = saved_errno;
    return outer.pid ? outer : own;
}

static bool leads_to_stream(int fd, int stream)
{
    const struct wire_stream *shared = &page->streams[stream];
    if (shared->channel == CHANNEL_FILE)
        return sender_position(page, stream, fd) != WIRE_UNKNOWN;
    return shared->channel == CHANNEL_PIPE && sys_fd_is(fd, &shared->identity);
}

/* Which descriptor leads to the stream: its own, or stderr when both share a channel. */
static int find_stream(int stream)
{
    for (int fd = STDOUT_FILENO + stream; fd <= STDERR_FILENO; fd++)
        if (leads_to_stream(fd, stream))
            return fd;
    return -1;
}

/* Which descriptors lead to the streams is checked only every SELF_TRUSTED_NS. One that is
 * redirected in between gives a wrong position. That does no harm, as this thread no longer writes
 * there. */
static void take_positions(struct wire_record *record)
{
    static PER_THREAD int fds[WIRE_STREAMS];
    static PER_THREAD int64_t checked_at;
    bool frequent =
        record->kind == WIRE_ENTER || record->kind == WIRE_CALL || record->kind == WIRE_MARK;
    bool trusted = frequent && record->end_ns - checked_at < SELF_TRUSTED_NS;
    if (!trusted)
        checked_at = frequent ? record->end_ns : 0;
    for (int stream = 0; stream < WIRE_STREAMS; stream++) {
        if (!trusted || fds[stream] != STDOUT_FILENO + stream)
            fds[stream] = find_stream(stream);
        record->position[stream] = sender_position(page, stream, fds[stream]);
    }
}

void channel_send_bytes(struct wire_record *record, const char *text, size_t size)
{
    int saved_errno = errno;
    if (record->position[0] == WIRE_UNKNOWN && wire_has_position(record))
        take_positions(record);
    post(record, text, size);
    errno = saved_errno;
}

void channel_send(struct wire_record *record, const char *text)
{
    size_t size = 0;
    while (text && size < WIRE_TEXT_MAX && text[size])
        size++;
    channel_send_bytes(record, text, size);
}

struct wire_record channel_record(enum wire_kind kind)
{
    struct wire_record record;
    sender_begin(&record, kind, sys_getpid(), sys_gettid());
    record.start_ns = record.end_ns = sys_now();
    return record;
}

void channel_quick_record(struct wire_record *record, enum wire_kind kind)
{
    int saved_errno = errno;
    int64_t now = sys_now();
    struct ids ids = self_ids(now);
    sender_begin(record, kind, ids.pid, ids.tid);
    record->start_ns = record->end_ns = now;
    errno = saved_errno;
}

static void send_load_record(void)
{
    char name[17] = "";
    sys_call(SYS_prctl, PR_GET_NAME, name, 0, 0, 0);
    struct wire_record record = channel_record(WIRE_LOADED);
    record.detail = COVER_PRELOAD;
    record.result = sys_call(SYS_getppid);
    channel_send(&record, name);
}

/* The filters of the first thread, which came through the exec. WIRE_UNKNOWN without /proc. */
static int64_t count_filters(void)
{
    static const char STATUS[] = "/proc/self/status";
    int64_t count = self_field(STATUS, "Seccomp_filters:");
    if (count >= 0)
        return count;
    int64_t mode = self_field(STATUS, "Seccomp:");
    return mode > 0 ? WIRE_MANY_FILTERS : mode;
}

/* Filters outlive an exec, and a program without the shim may have added one. So a new program
 * compares its own count with the page's before the shim makes any other system call, using only
 * those with which the loader has just loaded it. */
static void check_filters(void)
{
    int64_t count = count_filters();
    if (count == 0)
        return;
    struct wire_filters known = {.unsafe = 1}; /* with no page to tell, any filter is unsafe */
    int fd = channel_open_page(O_RDONLY);
    if (fd >= 0) {
        sys_call(SYS_read, fd, &known, sizeof known);
        sys_close(fd);
    }
    if (count > known.vetted || (known.unsafe && (count < 0 || count >= known.unsafe)))
        confined++;
}

/* Threads that race here each map the page; one mapping wins and the others stay unused. */
static __attribute__((noinline)) void connect_once(void)
{
    int saved_errno = errno;
    if (environ)
        check_filters();
    struct wire_page *none = NULL;
    struct wire_page *mapped = map_page();
    if (mapped && atomic_compare_exchange_strong(&page, &none, mapped) && !mapped->closed)
        send_load_record();
    tried = environ != NULL; /* libc has not started yet in a preinit function */
    errno = saved_errno;
}

struct wire_page *channel_page(void)
{
    if (!tried)
        connect_once();
    struct wire_page *current = page;
    return current && !current->closed && !confined ? current : NULL;
}

const struct wire_stream *channel_stream_of(int fd)
{
    if (!tried)
        connect_once();
    int saved_errno = errno;
    const struct wire_stream *found = NULL;
    for (int i = 0; page && i < WIRE_STREAMS && !found; i++)
        if (page->streams[i].channel != CHANNEL_NONE && sys_fd_is(fd, &page->streams[i].identity))
            found = &page->streams[i];
    errno = saved_errno;
    return found;
}

static __attribute__((noinline)) bool pipe_is_deleted(void)
{
    struct stat status;
    return held_fd >= 0 && sys_call(SYS_fstat, (int)held_fd, &status) == 0 && !status.st_nlink &&
           status.st_ino == page->pipe.inode && status.st_dev == page->pipe.device;
}

static __attribute__((noinline)) void ask_for_folder(void)
{
    struct wire_record record = channel_record(WIRE_NO_FOLDER);
    channel_send(&record, NULL);
}

void channel_check_folder(void)
{
    int saved_errno = errno;
    if (channel_page() && pipe_is_deleted() &&
        sys_call(SYS_faccessat, AT_FDCWD, pipe_path, F_OK) != 0)
        ask_for_folder();
    errno = saved_errno;
}

bool channel_survives(char *const *environment)
{
    const char *path = environment_get(environment, WIRE_ENV_FOLDER);
    if (!path || !string_equal(path, folder))
        return false;
    for (const char *c = environment_get(environment, "LD_PRELOAD"); c && *c; c++)
        if (string_after(c, WIRE_SHIM_NAME))
            return true;
    return false;
}
