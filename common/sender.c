/* Sends records without ever hanging the program on a launcher that is stopped or gone. */
#include "common/sender.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "common/run_state.h"
#include "common/sys.h"

#define WAIT_STEP_NS 10000000
/* For a launcher that looks alive but does not turn its loop: stuck on a dead file server, frozen,
 * or out of sight in another pid namespace. */
#define PATIENCE_NS 3000000000LL

/* One wait for the launcher. Starts zeroed. */
struct patience {
    uint64_t heartbeat;
    int64_t since_ns;
};

void sender_begin(struct wire_record *record, enum wire_kind kind, int32_t pid, int32_t tid)
{
    static const struct wire_record BLANK = {
        .magic = WIRE_MAGIC,
        .position = {WIRE_UNKNOWN, WIRE_UNKNOWN},
        .bytes = WIRE_UNKNOWN,
        .rss_before = WIRE_UNKNOWN,
        .rss_after = WIRE_UNKNOWN,
        .faults = WIRE_UNKNOWN,
        .faults_before = WIRE_UNKNOWN,
        .copied_bytes = WIRE_UNKNOWN,
        .copies = WIRE_UNKNOWN,
        .cpu_ns = WIRE_UNKNOWN,
        .system_ns = WIRE_UNKNOWN,
        .data_before = WIRE_UNKNOWN,
    };
    __builtin_memcpy(record, &BLANK, sizeof BLANK);
    record->kind = (uint8_t)kind;
    record->pid = pid;
    record->tid = tid;
}

static bool is_stopped(int32_t pid)
{
    char state = run_state_of(pid).letter;
    return state == 'T' || state == 't' || state == 'Z';
}

static bool given_up(struct wire_page *page)
{
    return page->closed || page->stuck_at == page->heartbeat;
}

/* Called between steps of a wait. One sender's verdict serves all the others until the heartbeat
 * moves again. */
static bool worth_waiting(struct wire_page *page, struct patience *patience)
{
    if (given_up(page))
        return false;
    uint64_t heartbeat = page->heartbeat;
    int64_t now = sys_now();
    if (heartbeat != patience->heartbeat) {
        *patience = (struct patience){heartbeat, now};
        return true;
    }
    int64_t waited = now - patience->since_ns;
    if (waited < WAIT_STEP_NS || (waited < PATIENCE_NS && !is_stopped(page->launcher_pid)))
        return true;
    page->stuck_at = heartbeat;
    return false;
}

/* Unlike fstat, this does not make an NFS client write the file's pages out. */
static __attribute__((noinline)) int64_t file_size(int fd, const struct wire_identity *identity)
{
    struct statx status;
    bool is_that_file = sys_call(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                                 STATX_INO | STATX_SIZE, &status) == 0 &&
                        sys_statx_is(identity, &status);
    return is_that_file ? (int64_t)status.stx_size : WIRE_UNKNOWN;
}

int64_t sender_position(struct wire_page *page, int stream, int fd)
{
    struct wire_stream *shared = &page->streams[stream];
    if (fd < 0)
        return WIRE_UNKNOWN;
    if (shared->channel == CHANNEL_FILE)
        return file_size(fd, &shared->identity);

    struct patience patience = {0};
    for (int attempt = 0;; attempt++) {
        uint32_t sequence = shared->sequence;
        int64_t consumed = shared->consumed;
        int queued = 0;
        if (sys_call(SYS_ioctl, fd, FIONREAD, &queued) != 0)
            return WIRE_UNKNOWN;
        if (sequence % 2 == 0 && sequence == shared->sequence)
            return consumed + queued;
        if (!worth_waiting(page, &patience))
            return WIRE_UNKNOWN;
        if (attempt > 16) /* the launcher lost its CPU in the middle of a read */
            sys_call(SYS_nanosleep, &(struct timespec){.tv_nsec = 20000}, NULL);
    }
}

static bool write_record(struct wire_page *page, int fd, const struct iovec parts[2])
{
    struct patience patience = {0};
    while ((parts[1].iov_len ? sys_call(SYS_writev, fd, parts, 2)
                             : sys_call(SYS_write, fd, parts[0].iov_base, parts[0].iov_len)) < 0) {
        if ((errno != EAGAIN && errno != EINTR) || !worth_waiting(page, &patience))
            return false;
        struct pollfd room = {.fd = fd, .events = POLLOUT};
        sys_call(SYS_ppoll, &room, 1, &(struct timespec){.tv_nsec = WAIT_STEP_NS}, NULL, 0);
    }
    return true;
}

static void await_ack(struct wire_page *page, uint32_t ticket)
{
    _Atomic uint32_t *ack = &page->acks[ticket % WIRE_ACKS];
    struct patience patience = {0};
    for (uint32_t seen = *ack; (int32_t)(seen - ticket) < 0; seen = *ack) {
        if (!worth_waiting(page, &patience))
            return;
        sys_call(SYS_futex, ack, FUTEX_WAIT, seen, &(struct timespec){.tv_nsec = WAIT_STEP_NS});
    }
}

/* A pty hands bytes over late and cannot say how many are on their way. There, order holds only
 * if the sender waits until the launcher has read it dry. */
static bool needs_ack(struct wire_page *page, const struct wire_record *record)
{
    bool on_pty =
        page->streams[0].channel == CHANNEL_PTY || page->streams[1].channel == CHANNEL_PTY;
    bool is_ordered =
        record->kind == WIRE_CALL || record->kind == WIRE_MARK || record->kind == WIRE_SYNC;
    bool must_wait = record->kind == WIRE_ASK_PLAN || record->kind == WIRE_WHO ||
                     record->kind == WIRE_NO_FOLDER || record->kind == WIRE_HEAP_PEAK ||
                     record->flags & (WIRE_WAITING | WIRE_FIRST_STACK | WIRE_INNER_CHILD);
    return !given_up(page) && ((on_pty && is_ordered) || must_wait);
}

void sender_drop(struct wire_page *page, const struct wire_record *record)
{
    /* An entry is repeated by its call, which is what counts. */
    if (record->kind != WIRE_ENTER && record->kind != WIRE_SYNC && record->kind != WIRE_WHO)
        page->dropped++;
    if (record->caller.stack_size)
        page->slots_taken[record->caller.slot] = false;
}

void sender_post(struct wire_page *page, int fd, struct wire_record *record, const char *text,
                 size_t text_size)
{
    if (text_size > WIRE_TEXT_MAX)
        text_size = WIRE_TEXT_MAX;
    record->size = (uint16_t)(sizeof *record + text_size);
    if (needs_ack(page, record)) {
        record->flags |= WIRE_WAITING;
        record->ticket = ++page->tickets;
    }
    const struct iovec parts[2] = {{record, sizeof *record}, {(void *)text, text_size}};
    if (fd < 0 || !write_record(page, fd, parts)) {
        sender_drop(page, record);
    } else if (record->flags & WIRE_WAITING) {
        await_ack(page, record->ticket);
    }
}
