/* Translates a process's pid by its lock, and other ids by the NSpid line of /proc's status, which
 * has a column for each namespace from the launcher's inwards. */
#include "sources/wire/namespaces.h"

#include <fcntl.h>

#include "base/fd.h"

#define LEVELS_MAX 33 /* as in the kernel */

struct nested_ids {
    int count;
    int64_t ids[LEVELS_MAX];
};

static struct nested_ids read_ids(pid_t tid)
{
    static const char KEY[] = "\nNSpid:";
    char status[PROC_FILE_MAX];
    struct nested_ids nested = {0};
    const char *line = proc_read_status(tid, status) ? strstr(status, KEY) : NULL;
    for (int64_t id; line && nested.count < LEVELS_MAX &&
                     (id = proc_column(line + strlen(KEY), nested.count)) != ABSENT;)
        nested.ids[nested.count++] = id;
    return nested;
}

/* Both ids rise from each thread to the next, so a search by halves is tried before all. */
static pid_t find_thread(pid_t pid, pid_t inner_tid)
{
    struct buffer list = {0};
    DIR *folder = folder_open("/proc/%d/task", pid);
    for (pid_t tid; (tid = folder_next_number(folder)) >= 0;)
        buffer_append(&list, &tid, sizeof tid);
    folder_close(folder);
    const pid_t *tids = BUFFER_ITEMS(&list, pid_t);
    size_t count = BUFFER_COUNT(&list, pid_t);
    pid_t found = 0;
    for (size_t low = 0, high = count, next = 0; !found && next < count;) {
        size_t at = low < high ? (low + high) / 2 : next++;
        struct nested_ids nested = read_ids(tids[at]);
        int64_t id = nested.count ? nested.ids[nested.count - 1] : ABSENT;
        found = id == inner_tid ? tids[at] : 0;
        if (low < high && id < inner_tid)
            low = at + 1;
        else if (low < high)
            high = at;
    }
    buffer_free(&list);
    return found ? found : inner_tid;
}

void namespaces_answer(const struct workspace *workspace, const struct wire_record *record)
{
    uint32_t question = (uint32_t)record->addr;
    struct flock lock = {.l_type = F_WRLCK, .l_start = question, .l_len = 1};
    if (fcntl(workspace->pipe_fd, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
        return;
    pid_t pid = lock.l_pid > 0 ? lock.l_pid : record->pid; /* it may be outside the launcher's */
    struct proc_stat stat;
    bool visible = lock.l_pid > 0 && proc_usable() && proc_read_stat(pid, &stat);
    pid_t tid = record->tid == record->pid ? pid
                : visible                  ? find_thread(pid, record->tid)
                                           : record->tid;
    struct wire_answer *answer = &workspace->page->answers[question % WIRE_ANSWERS];
    answer->question = 0;
    answer->pid = pid;
    answer->tid = tid;
    answer->ppid = visible && stat.ppid ? stat.ppid : WIRE_UNKNOWN;
    answer->question = question;
}

bool namespaces_find_child(struct tree *tree, struct wire_record *record)
{
    pid_t parent = (pid_t)record->result;
    int level = read_ids(parent).count - 1;
    tree_list(tree);
    map_each (const struct job_process, process, &tree->processes) {
        if (level < 0 || process->ppid != parent ||
            (process->tracking.recorded && !process->tracking.forked_only))
            continue;
        struct nested_ids nested = read_ids(process->pid);
        if (level < nested.count && nested.ids[level] == record->pid) {
            record->pid = process->pid;
            return true;
        }
    }
    return false;
}
