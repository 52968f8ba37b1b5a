/* /proc/locks has a line for each lock, followed by one with "->" for each process that waits:
 *
 *   1: FLOCK  ADVISORY  WRITE 812 08:01:4711 0 EOF
 *   1: -> FLOCK  ADVISORY  WRITE 815 08:01:4711 0 EOF */
#include "inspect/diagnose/locks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "base/fd.h"

struct lock {
    bool waits;
    bool writes;
    pid_t pid; /* that took it; -1 for a lock of an open file description */
    dev_t device;
    uint64_t inode;
    struct text words; /* from its kind on */
};

static const char *read_table(struct buffer *table)
{
    if (!table->data)
        file_read_whole("/proc/locks", table);
    return table->data;
}

static bool next_lock(const char **cursor, struct lock *lock)
{
    const char *end = strchr(*cursor, '\n');
    if (!end)
        return false;
    const char *at = *cursor + strspn(*cursor, "0123456789: ");
    *cursor = end + 1;
    *lock = (struct lock){.waits = *at == '-'};
    at += strspn(at, "-> ");
    lock->words = (struct text){at, (size_t)(end - at)};
    lock->writes = memmem(at, lock->words.size, " WRITE ", strlen(" WRITE "));
    char *rest;
    lock->pid = (pid_t)strtol(at + strcspn(at, "-0123456789\n"), &rest, 10);
    unsigned high = (unsigned)strtoul(rest, &rest, 16);
    unsigned low = (unsigned)strtoul(rest + (*rest == ':'), &rest, 16);
    lock->device = makedev(high, low);
    lock->inode = strtoull(rest + (*rest == ':'), NULL, 10);
    return true;
}

static bool has_lock_open(pid_t pid, const struct lock *lock)
{
    DIR *folder = folder_open("/proc/%d/fdinfo", pid);
    bool found = false;
    char text[PROC_FILE_MAX];
    for (int fd; !found && (fd = folder_next_number(folder)) >= 0;)
        found = file_read(text, sizeof text, "/proc/%d/fdinfo/%d", pid, fd) &&
                memmem(text, strlen(text), lock->words.data, lock->words.size);
    folder_close(folder);
    return found;
}

/* A lock can outlive the process that took it, in another that shares the descriptor. That is how
 * a shell script uses flock(1). */
static pid_t holder_of(const struct lock *lock, pid_t except)
{
    struct proc_stat stat;
    if (lock->pid > 0 && proc_read_stat(lock->pid, &stat) && stat.state != 'Z')
        return lock->pid;
    DIR *all = folder_open("/proc");
    pid_t pid = folder_next_number(all);
    while (pid >= 0 && (pid == except || !has_lock_open(pid, lock)))
        pid = folder_next_number(all);
    folder_close(all);
    return pid > 0 ? pid : 0;
}

pid_t locks_find_blocker(struct buffer *table, pid_t pid, int fd)
{
    uint64_t inode = proc_fd_status(pid, fd).stx_ino;
    struct lock held = {0};
    struct lock lock;
    for (const char *cursor = read_table(table); next_lock(&cursor, &lock);) {
        if (!lock.waits)
            held = lock;
        else if (held.words.size && lock.inode == inode && (lock.pid == pid || lock.pid < 0))
            return holder_of(&held, 0);
    }
    /* In a pid namespace, the table leaves out a lock whose taker has ended. */
    char words[32];
    snprintf(words, sizeof words, ":%" PRIu64 " ", inode);
    return holder_of(&(struct lock){.words = text_of(words)}, pid);
}

pid_t locks_find_rival(struct buffer *table, pid_t pid, int *fd)
{
    DIR *folder = *read_table(table) ? folder_open("/proc/%d/fd", pid) : NULL;
    pid_t rival = 0;
    while (!rival && (*fd = folder_next_number(folder)) >= 0) {
        struct statx file = proc_fd_status(pid, *fd);
        if (!S_ISREG(file.stx_mode)) /* the launcher has a lock on the event pipe */
            continue;
        struct lock lock;
        for (const char *cursor = table->data; !rival && next_lock(&cursor, &lock);)
            if (!lock.waits && lock.writes && lock.inode == file.stx_ino &&
                lock.device == makedev(file.stx_dev_major, file.stx_dev_minor) &&
                !has_lock_open(pid, &lock) && lock.pid != pid)
                rival = holder_of(&lock, 0);
    }
    folder_close(folder);
    return rival;
}
