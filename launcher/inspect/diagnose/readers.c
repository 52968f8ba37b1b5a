/* Goes through the descriptors of other processes. The mode of each link shows how it was opened.
 */
#include "inspect/diagnose/readers.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/map.h"

static bool reads_pipe(pid_t pid, const char *pipe)
{
    DIR *folder = folder_open("/proc/%d/fd", pid);
    bool found = false;
    for (int fd; !found && (fd = folder_next_number(folder)) >= 0;) {
        char target[PATH_MAX];
        struct stat status;
        found = proc_read_link(pid, path_of("fd/%d", fd).s, target, sizeof target) &&
                !strcmp(target, pipe) &&
                fstatat(dirfd(folder), path_of("%d", fd).s, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                status.st_mode & S_IRUSR;
    }
    folder_close(folder);
    return found;
}

static void consider(struct buffer *readers, struct reader reader, const char *pipe,
                     bool only_collectors)
{
    struct proc_stat stat;
    if (!reads_pipe(reader.pid, pipe) || !proc_read_stat(reader.pid, &stat))
        return;
    memcpy(reader.name, stat.name, sizeof reader.name);
    reader.is_benchline = proc_is_benchline(stat.name);
    /* benchline's helpers hold the pipe too, for when the launcher has left. */
    if (!reader.is_benchline || (!only_collectors && !readers->size))
        buffer_append(readers, &reader, sizeof reader);
}

void readers_find(struct buffer *readers, pid_t writer, const char *pipe, bool only_collectors)
{
    struct map seen = {0};
    struct proc_stat stat;
    map_add(&seen, KEY_OF(writer), 0);
    for (pid_t pid = writer; proc_read_stat(pid, &stat) && !map_find(&seen, KEY_OF(stat.ppid));) {
        pid = stat.ppid;
        map_add(&seen, KEY_OF(pid), 0);
        consider(readers, (struct reader){pid, .is_ancestor = true}, pipe, only_collectors);
    }
    DIR *all = only_collectors ? NULL : folder_open("/proc");
    for (pid_t pid; (pid = folder_next_number(all)) >= 0;)
        if (pid != getpid() && !map_find(&seen, KEY_OF(pid)))
            consider(readers, (struct reader){.pid = pid}, pipe, false);
    folder_close(all);
    map_free(&seen);
}
