/* A pipe does not tell who wrote to it, and a signal for the wrong process is worse than none. So a
 * process gets it only if the file is past its own limit, it holds the pipe, and it has written
 * since the last look, at which that was so already. A job of one process needs no second look. */
#include "modes/run/file_limit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fd.h"

#define LOOK_EVERY (20 * MILLISECOND)

/* Where the next byte goes, counting one that the launcher's own limit has refused. */
static int64_t file_end(const struct outlet *outlet)
{
    struct stat status;
    bool appends = fcntl(outlet->fd, F_GETFL) & O_APPEND && fstat(outlet->fd, &status) == 0;
    return (appends ? status.st_size : lseek(outlet->fd, 0, SEEK_CUR)) + (outlet->error == EFBIG);
}

static bool holds(pid_t pid, const struct wire_identity *channel)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        char link[64];
        struct stat status;
        snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, fd);
        if (stat(link, &status) == 0 && status.st_dev == channel->device &&
            status.st_ino == channel->inode)
            return true;
    }
    return false;
}

/* Thread by thread, since the figure for the process has its reaped children's too. */
static int64_t bytes_written(pid_t pid)
{
    int64_t bytes = 0;
    char text[512];
    DIR *threads = folder_open("/proc/%d/task", pid);
    for (pid_t tid; (tid = folder_next_number(threads)) >= 0;)
        if (file_read(text, sizeof text, "/proc/%d/task/%d/io", pid, tid))
            bytes = sum64(bytes, proc_field(text, "wchar"));
    folder_close(threads);
    return bytes;
}

void file_limit_tend(struct file_limit *limit, const struct lane *lane, struct tree *tree,
                     int64_t now)
{
    if (!lane->outlet.is_regular || lane->read == limit->read || now < limit->due)
        return;
    *limit = (struct file_limit){now + LOOK_EVERY, lane->read};
    int64_t end = file_end(&lane->outlet);
    map_each (struct member, member, &tree->members) {
        struct rlimit own;
        if (end <= 0 || !member->verified || member->gone_at ||
            prlimit(member->pid, RLIMIT_FSIZE, NULL, &own) != 0 || own.rlim_cur >= (rlim_t)end ||
            !holds(member->pid, &lane->shared->identity))
            continue;
        int64_t written = bytes_written(member->pid);
        bool alone = tree->members_ever == 1 && written >= lane->read;
        if (alone || (member->past_file_limit && written > member->written_bytes))
            kill(member->pid, SIGXFSZ);
        member->past_file_limit = true;
        member->written_bytes = written;
    }
}
