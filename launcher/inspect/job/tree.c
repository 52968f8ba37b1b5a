/* Discovery of descendants.
 *
 * Pids are handed out in rising order, so only those past the last one seen need a look. That costs
 * nothing while nobody forks, does not grow with the job's threads, and needs no `children` file,
 * which some kernels lack. A pid can be taken a moment before /proc shows it, so an occasional
 * listing of /proc backs this up. Where pids go too fast to try each, or the kernel does not tell
 * the last one, only listings are left, and they are spaced by their cost. So the shim also points
 * out the forks that it sees. Orphans stay in the tree because the launcher is a subreaper. */
#include "inspect/job/tree.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fd.h"

#define PROBE_AT_MOST 32
#define WRAP_CHECK_EVERY 16 /* listings */
#define CHAIN_AT_MOST 64
#define DESCRIPTORS_SPARED 32
#define LISTING_EVERY (250 * MILLISECOND)
#define LISTING_SOONEST (20 * MILLISECOND)
#define LISTING_COST_ONE_IN 300
#define LOADAVG_LAST_PID 4 /* its column */
#define DESCRIPTORS_USED_AT_MOST 4096

const struct probe SYSTEM_PROBE = {clock_cpu_used,  usage_is_process, proc_read_stat,
                                   proc_has_mapped, program_inspect,  usage_refresh,
                                   usage_detail};

/* 0 where the kernel does not tell. */
static pid_t read_last_pid(const struct tree *tree)
{
    char text[128];
    ssize_t size = pread(tree->last_pid_fd, text, sizeof text - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    return (pid_t)or_zero(proc_column(text, LOADAVG_LAST_PID));
}

static void take_name(struct job_process *process, const struct proc_stat *stat)
{
    process->ppid = stat->ppid;
    memcpy(process->name, stat->name, sizeof process->name);
}

bool tree_check_root(pid_t pid, struct proc_stat *stat)
{
    char status[PROC_FILE_MAX];
    bool visible = proc_usable() && proc_read_stat(pid, stat);
    if (visible && usage_is_process(pid))
        return true;
    if (visible && file_read(status, sizeof status, "/proc/%d/status", pid))
        complain("%d is a thread; its process is %d", pid, (int)proc_field(status, "Tgid"));
    else if (usage_is_process(pid))
        complain("process %d is hidden by /proc; run as its owner or as root", pid);
    else
        complain("no such process: %d", pid);
    return false;
}

void tree_init(struct tree *tree, pid_t root, const struct children *children,
               const struct probe *probe)
{
    *tree = (struct tree){.probe = probe,
                          .self = getpid(),
                          .root = root,
                          .children = children,
                          .has_proc = proc_usable()};
    tree->last_pid_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    tree->probed_to = tree->listed_to = children ? root : 0;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    tree->descriptor_budget =
        (int)min_size(limit.rlim_cur, DESCRIPTORS_USED_AT_MOST) - DESCRIPTORS_SPARED;

    struct job_process *process = tree_add(tree, root, tree->self);
    process->verified = true;
    struct proc_stat stat;
    if (!children && proc_read_stat(root, &stat))
        take_name(process, &stat);
}

struct job_process *tree_find(const struct tree *tree, pid_t pid)
{
    return map_find(&tree->processes, KEY_OF(pid));
}

struct job_process *tree_add(struct tree *tree, pid_t pid, pid_t ppid)
{
    struct job_process *process = map_add(&tree->processes, KEY_OF(pid), sizeof *process);
    process->pid = pid;
    process->ppid = ppid;
    usage_init(&process->usage, pid, tree->has_proc);
    return process;
}

static struct job_process *adopt(struct tree *tree, pid_t pid, int depth);

static bool is_own(const struct tree *tree, pid_t pid)
{
    return pid == tree->self || (tree->children && children_is_excluded(tree->children, pid));
}

static bool belongs(struct tree *tree, pid_t pid, pid_t ppid, int depth)
{
    if (is_own(tree, pid))
        return false;
    if (ppid == tree->self)
        return tree->children;
    struct job_process *parent = tree_find(tree, ppid);
    if (parent && !parent->verified && !parent->gone_at)
        tree_verify(tree, parent, clock_now());
    if (parent)
        return parent->verified;
    return depth && ppid > 1 && adopt(tree, ppid, depth - 1);
}

/* Adds the process if it descends from one of the tree, looking `depth` unknown ancestors up. */
static struct job_process *adopt(struct tree *tree, pid_t pid, int depth)
{
    /* Threads take pids too and show under /proc if asked for, but have no process clock. */
    struct proc_stat stat;
    if (is_own(tree, pid) || !tree->probe->is_process(pid) || !tree->probe->read_stat(pid, &stat) ||
        !belongs(tree, pid, stat.ppid, depth))
        return NULL;
    struct job_process *process = tree_add(tree, pid, stat.ppid);
    process->verified = true;
    take_name(process, &stat);
    return process;
}

void tree_verify(struct tree *tree, struct job_process *process, int64_t now)
{
    struct proc_stat stat;
    process->gone_at = now; /* also stops a loop of pids from coming back here */
    if (!tree->has_proc || !tree->probe->read_stat(process->pid, &stat))
        process->verified = tree->probe->is_process(process->pid); /* /proc may hide it */
    else
        process->verified = belongs(tree, process->pid, stat.ppid, CHAIN_AT_MOST);
    if (process->verified)
        process->gone_at = 0;
}

static void look_at(struct tree *tree, pid_t pid, int depth)
{
    if (!tree_find(tree, pid))
        adopt(tree, pid, depth);
}

void tree_adopt_forks(struct tree *tree, struct wire_forks *forks)
{
    if (!tree->has_proc || !forks->any || !atomic_exchange(&forks->any, false))
        return;
    for (size_t i = 0; i < WIRE_FORKS; i++) {
        pid_t pid = forks->pids[i] ? atomic_exchange(&forks->pids[i], 0) : 0;
        if (pid > 0)
            look_at(tree, pid, CHAIN_AT_MOST);
    }
}

/* A listing costs a microsecond or more for each process of the machine, so this passes over most
 * of those below `lowest`. In Linux and in gVisor, a pid's position is that pid plus a constant. */
static DIR *list_from(pid_t lowest)
{
    DIR *folder = folder_open("/proc");
    if (folder)
        seekdir(folder, lowest);
    return folder;
}

/* Pids wrap around, so `to` may be below `from`. */
static bool is_between(pid_t pid, pid_t from, pid_t to)
{
    return from <= to ? pid > from && pid <= to : pid > from || pid <= to;
}

void tree_list(struct tree *tree)
{
    if (!tree->has_proc)
        return;
    pid_t last = read_last_pid(tree);
    bool all = !last || !tree->listed_to;
    bool few = !all && last >= tree->listed_to && last - tree->listed_to <= PROBE_AT_MOST;
    for (pid_t pid = tree->listed_to + 1; few && pid <= last; pid++)
        look_at(tree, pid, 0);
    bool wrapped = last < tree->listed_to;
    pid_t lowest = wrapped ? 0 : tree->listed_to;
    /* Without the last pid, those below the command's matter only if pids have wrapped around. */
    if (all)
        lowest = tree->children && ++tree->listings % WRAP_CHECK_EVERY ? tree->root : 0;
    DIR *folder = few ? NULL : list_from(lowest);
    for (pid_t pid; (pid = folder_next_number(folder)) >= 0;)
        if (all ? pid >= lowest : is_between(pid, tree->listed_to, last))
            look_at(tree, pid, all || wrapped ? CHAIN_AT_MOST : 0);
    folder_close(folder);
    /* The next listing covers the newest pids once more, in case one did not show yet. */
    tree->listing_needed = tree->probed_to != last || !last;
    tree->listed_to = !last ? 0 : tree->listing_needed ? tree->probed_to : last;
    tree->probed_to = last;
}

void tree_discover(struct tree *tree, int64_t now)
{
    if (!tree->has_proc)
        return;
    pid_t last = read_last_pid(tree);
    bool few = last >= tree->probed_to && last - tree->probed_to <= PROBE_AT_MOST && last;
    if (last != tree->probed_to || !last)
        tree->listing_needed = true;
    if (few && last != tree->probed_to) {
        while (tree->probed_to < last)
            look_at(tree, ++tree->probed_to, 0);
        if (!tree->listing_due)
            tree->listing_due = now + LISTING_EVERY;
    }
    if (!tree->listing_needed ||
        now < tree->listing_due - (few ? 0 : LISTING_EVERY - LISTING_SOONEST))
        return;
    int64_t before = clock_cpu_used();
    tree_list(tree);
    tree->listing_due = now + LISTING_EVERY + (clock_cpu_used() - before) * LISTING_COST_ONE_IN;
}

char tree_state(const struct tree *tree, const struct job_process *process)
{
    if (!process->verified || process->gone_at || !tree->probe->is_process(process->pid))
        return 0;
    struct proc_stat stat;
    if (!process->usage.has_proc || !tree->probe->read_stat(process->pid, &stat))
        return '?';
    if (stat.state == 'Z' && stat.threads <= 1)
        return 0;
    return stat.state;
}

void tree_signal(const struct tree *tree, int number)
{
    map_each (const struct job_process, process, &tree->processes)
        if (process->verified && !process->gone_at)
            kill(process->pid, number);
}

static bool has_child(const struct tree *tree, pid_t pid)
{
    map_each (const struct job_process, process, &tree->processes)
        if (process->ppid == pid && !process->gone_at)
            return true;
    return false;
}

void tree_break_pipe(const struct tree *tree, int fd, const char *pty)
{
    map_each (const struct job_process, process, &tree->processes) {
        char target[64];
        if (process->verified && !process->gone_at && !has_child(tree, process->pid) &&
            proc_read_link(process->pid, fd == STDOUT_FILENO ? "fd/1" : "fd/2", target,
                           sizeof target) &&
            !strcmp(target, pty))
            kill(process->pid, SIGPIPE);
    }
}

void tree_remove(struct tree *tree, struct job_process *process)
{
    tree->departed_cpu_ns += or_zero(process->usage.cpu_ns);
    usage_close(&process->usage);
    free(process->tracking.path);
    map_remove(&tree->processes, process);
}

void tree_free(struct tree *tree)
{
    for (struct job_process *process; (process = map_first(&tree->processes));)
        tree_remove(tree, process);
    map_free(&tree->processes);
    fd_close(&tree->last_pid_fd);
}
