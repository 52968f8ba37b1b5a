/* Has the kernel translate pids, by way of record locks: whoever tests a lock is told its holder's
 * pid in their own namespace, or 0 if the holder is outside it.
 *
 * The launcher holds a lock on byte 0 of the event pipe, so one test shows whether this process is
 * in its namespace. If not, the thread locks a byte of its own, and waits while the launcher tests
 * that and puts the answer into the page. */
#include "preload/core/identity.h"

#include "common/sender.h"
#include "common/sys.h"
#include "preload/core/shim.h"

/* Another thread drops the lock if it closes a descriptor of the pipe, and an answer may be
 * overwritten before it is read. */
#define TRIES 8

static PER_THREAD struct identity known;

static long lock_byte(int pipe, int command, struct flock *lock)
{
    lock->l_len = 1;
    return sys_call(SYS_fcntl, pipe, command, lock);
}

static bool is_in_other_namespace(const struct wire_page *page, int pipe)
{
    struct flock lock = {.l_type = F_WRLCK};
    return lock_byte(pipe, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
           lock.l_pid != page->launcher_pid;
}

/* Returns false if the launcher is not listening. */
static __attribute__((noinline)) bool ask_launcher(struct wire_page *page, int pipe,
                                                   struct identity *identity)
{
    if (page->stuck_at == page->heartbeat)
        return false;
    uint32_t question = ++page->tickets;
    /* Not on the stack, which may be a signal handler's. */
    static PER_THREAD struct wire_record record;
    record.magic = WIRE_MAGIC;
    record.kind = WIRE_WHO;
    record.flags = 0;
    record.pid = identity->own.pid;
    record.tid = identity->own.tid;
    record.addr = question;
    lock_byte(pipe, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = question});
    sender_post(page, pipe, &record, NULL, 0);
    lock_byte(pipe, F_SETLK, &(struct flock){.l_type = F_UNLCK, .l_start = question});

    const struct wire_answer *answer = &page->answers[question % WIRE_ANSWERS];
    bool is_ours = answer->question == question;
    struct identity answered = {identity->own, {answer->pid, answer->tid}, answer->ppid};
    if (is_ours && answer->question == question)
        *identity = answered;
    return record.flags & WIRE_WAITING;
}

struct identity identity_ask(struct wire_page *page, int pipe, struct ids own)
{
    if (!is_in_other_namespace(page, pipe))
        return (struct identity){own, own, 0};
    struct identity identity = {.own = own};
    for (int i = 0; i < TRIES && !identity.outer.pid && ask_launcher(page, pipe, &identity); i++)
        continue;
    return identity;
}

struct identity identity_get(struct wire_page *page, int pipe, struct ids own)
{
    if (known.own.pid == own.pid && known.own.tid == own.tid && known.outer.pid)
        return known;
    struct identity identity = identity_ask(page, pipe, own);
    if (pipe >= 0)
        known = identity;
    return identity;
}

void identity_forget(void)
{
    known.outer.pid = 0;
}
