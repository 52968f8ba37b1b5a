/* A pipe does not tell who wrote to it, and a signal for the wrong process is worse than none. So a
 * process that the file has outgrown gets it only if it is the whole job, if it is the only holder
 * of the pipe that ran while more was written, or if it is found blocked in a write to the pipe,
 * which is left unread for a moment to bring that about. */
#include "modes/run/file_limit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "process/limits.h"

#define LOOK_EVERY (20 * MILLISECOND)
#define HOLD_CHECK_EVERY MILLISECOND
#define HOLD_AT_MOST (100 * MILLISECOND)
#define HOLD_ONE_IN 20 /* of the time, unless the output is being lost anyway */

struct sizes {
    int64_t soft;
    int64_t hard;
};

/* 0 for a process that has gone, and no limit for one that is hidden. */
static struct sizes limit_of(const struct member *member)
{
    struct rlimit own = {RLIM_INFINITY, RLIM_INFINITY};
    if (member->gone_at || (prlimit(member->pid, RLIMIT_FSIZE, NULL, &own) != 0 && errno == ESRCH))
        return (struct sizes){0};
    return (struct sizes){limits_number(own.rlim_cur), limits_number(own.rlim_max)};
}

static struct sizes highest_limit(const struct tree *tree)
{
    struct sizes highest = {0};
    map_each (const struct member, member, &tree->members) {
        struct sizes own = limit_of(member);
        highest = (struct sizes){max64(highest.soft, own.soft), max64(highest.hard, own.hard)};
    }
    return highest;
}

static bool is_past(const struct member *member, int64_t end)
{
    return member->verified && !member->gone_at && limit_of(member).soft <= end;
}

static int64_t position_of(const struct lane *lane)
{
    int queued = 0;
    ioctl(lane->source, FIONREAD, &queued);
    return lane->read + queued;
}

static bool is_lane(pid_t pid, int fd, const struct lane *lane)
{
    char link[64];
    struct stat status;
    snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, fd);
    return stat(link, &status) == 0 && status.st_dev == lane->shared->identity.device &&
           status.st_ino == lane->shared->identity.inode;
}

static bool may_hold(pid_t pid, const struct lane *lane)
{
    DIR *folder = folder_open("/proc/%d/fd", pid);
    bool found = !folder;
    for (int fd; !found && (fd = folder_next_number(folder)) >= 0;)
        found = is_lane(pid, fd, lane);
    folder_close(folder);
    return found;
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

/* A child may have been too short to be seen, but its faults go to the parent that reaps it. */
static bool is_whole_job(const struct tree *tree)
{
    struct proc_stat stat;
    return tree->members_ever == 1 && proc_read_stat(tree->root, &stat) &&
           stat.faults == stat.own_faults;
}

static bool would_die(pid_t pid)
{
    static const char *const MASKS[] = {"\nSigBlk:", "\nSigIgn:", "\nSigCgt:"};
    char status[PROC_FILE_MAX];
    proc_read_status(pid, status);
    for (size_t i = 0; i < COUNT_OF(MASKS); i++) {
        const char *line = strstr(status, MASKS[i]);
        if (!line || strtoull(line + strlen(MASKS[i]), NULL, 16) >> (SIGXFSZ - 1) & 1)
            return false;
    }
    return true;
}

static void signal_blocked_writers(const struct lane *lane, struct tree *tree)
{
    int64_t end = outlet_file_end(&lane->outlet);
    tree_list(tree);
    map_each (const struct member, member, &tree->members) {
        DIR *threads = is_past(member, end) ? folder_open("/proc/%d/task", member->pid) : NULL;
        for (pid_t tid; (tid = folder_next_number(threads)) >= 0;) {
            char call[256];
            char *rest;
            file_read(call, sizeof call, "/proc/%d/task/%d/syscall", member->pid, tid);
            long number = strtol(call, &rest, 10);
            if ((number == SYS_write || number == SYS_writev || number == SYS_sendfile) &&
                is_lane(tid, (int)strtol(rest, NULL, 16), lane))
                syscall(SYS_tgkill, member->pid, tid, SIGXFSZ);
        }
        folder_close(threads);
    }
}

static void hold(struct file_limit *limit, struct lane *lane, int64_t now)
{
    if (lane->held || now < limit->hold_due || lane->shared->channel != CHANNEL_PIPE)
        return;
    lane->held = true;
    limit->held_since = limit->hold_due = now;
    limit->was_full = false;
}

/* A full pipe is left for one more check, by which its writer has gone to sleep. */
static void check_hold(struct file_limit *limit, struct lane *lane, struct tree *tree, int64_t now)
{
    bool losing = lane->outlet.error == EFBIG;
    int64_t held_for = now - limit->held_since;
    if (limit->was_full)
        signal_blocked_writers(lane, tree);
    lane->held = !limit->was_full && held_for < (losing ? SECOND : HOLD_AT_MOST);
    limit->was_full = poll(&(struct pollfd){lane->command_end, POLLOUT, 0}, 1, 0) == 0;
    limit->hold_due = now + (lane->held ? HOLD_CHECK_EVERY : losing ? 0 : HOLD_ONE_IN * held_for);
}

/* Compares the holders of the pipe with the last look. Returns whether one that is past its limit
 * has written anything, anywhere. */
static bool signal_lone_writer(struct file_limit *limit, const struct lane *lane, struct tree *tree,
                               int64_t end)
{
    bool grew = position_of(lane) > limit->position;
    tree_list(tree);
    int64_t company = tree->members_ever;
    int active = 0;
    pid_t suspect = 0;
    map_each (struct member, member, &tree->members) {
        struct proc_stat stat;
        clockid_t clock;
        if (member->gone_at || !may_hold(member->pid, lane) ||
            !proc_read_stat(member->pid, &stat) || clock_getcpuclockid(member->pid, &clock) != 0)
            continue;
        struct file_use use = {is_past(member, end), bytes_written(member->pid), clock_read(clock)};
        bool wrote = use.written_bytes != member->file_use.written_bytes;
        active += wrote || stat.state == 'R' || use.cpu_ns != member->file_use.cpu_ns;
        if (wrote && use.past_limit && member->file_use.past_limit)
            suspect = member->pid;
        company += member->pid + stat.faults - stat.own_faults;
        member->file_use = use;
    }
    if (suspect && grew && active == 1 && company == limit->company)
        kill(suspect, SIGXFSZ);
    limit->company = company;
    return suspect;
}

static void look(struct file_limit *limit, struct lane *lane, struct tree *tree, int64_t now)
{
    struct outlet *outlet = &lane->outlet;
    struct sizes highest = highest_limit(tree);
    int64_t end = outlet_file_end(outlet);
    /* The job has lowered its limit for good. What is in the pipe may date from before that. */
    if (highest.hard && highest.hard < outlet->size_limit &&
        lane->shared->channel == CHANNEL_PIPE) {
        tree_list(tree);
        highest = highest_limit(tree);
        int64_t allowed = max64(highest.hard, end + position_of(lane) - lane->read);
        outlet->size_limit = highest.hard ? min64(outlet->size_limit, allowed) : outlet->size_limit;
    }
    outlet->size_limit = max64(outlet->size_limit, highest.soft);

    bool any_past = false;
    map_each (const struct member, member, &tree->members)
        any_past = any_past || (is_past(member, end) && may_hold(member->pid, lane));
    if (!any_past)
        limit->company = 0;
    else if (signal_lone_writer(limit, lane, tree, end))
        hold(limit, lane, now);
    limit->position = position_of(lane);
    limit->look_due = now + LOOK_EVERY;
}

/* Bytes that wait at the limit are passed on if any process has a higher one, and else given up.
 * Returns whether they were. */
EACH_TICK static bool settle(struct outlet *outlet, struct tree *tree)
{
    if (!outlet_pending(outlet))
        return false;
    tree_list(tree);
    outlet->size_limit = max64(outlet->size_limit, highest_limit(tree).soft);
    outlet_send(outlet);
    if (!outlet_pending(outlet) || outlet_file_end(outlet) < outlet->size_limit)
        return false;
    outlet_give_up(outlet, EFBIG);
    return true;
}

EACH_TICK void file_limit_tend(struct file_limit *limit, struct lane *lane, struct tree *tree,
                               int64_t now)
{
    if (!lane->outlet.is_regular || lane->outlet.fd < 0)
        return;
    if (settle(&lane->outlet, tree)) {
        if (!tree->children->ended && is_whole_job(tree))
            kill(tree->root, SIGXFSZ);
        else
            hold(limit, lane, now);
    }
    if (lane->held && now >= limit->hold_due)
        check_hold(limit, lane, tree, now);
    if (now >= limit->look_due && (lane->held ? position_of(lane) : lane->read) > limit->position)
        look(limit, lane, tree, now);
}

void file_limit_last_look(struct file_limit *limit, struct lane *lane, const struct tree *tree,
                          pid_t pid)
{
    const struct member *member = tree_find(tree, pid);
    if (!lane->outlet.is_regular || lane->outlet.size_limit == INT64_MAX || !member)
        return;
    lane->outlet.size_limit = max64(lane->outlet.size_limit, limit_of(member).soft);
    limit->fatal = pid == tree->root && is_whole_job(tree) && would_die(pid);
}

bool file_limit_finish(const struct file_limit *limit, struct lane *lane, struct tree *tree)
{
    if (!lane->outlet.is_regular)
        return false;
    settle(&lane->outlet, tree);
    return lane->outlet.error == EFBIG && limit->fatal && tree->members_ever == 1;
}
