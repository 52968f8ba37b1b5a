/* Compares the count of OOM kills before and after. */
#include "inspect/job/oom.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/proc.h"
#include "base/units.h"

static int64_t count_kills(const struct oom *oom)
{
    int64_t kills = cgroup_oom_kills(&oom->group);
    char text[2 * PROC_FILE_MAX];
    if (kills == ABSENT && file_read(text, sizeof text, "/proc/vmstat"))
        kills = proc_field(text, "oom_kill");
    return kills;
}

void oom_start(struct oom *oom)
{
    if (oom->started)
        return;
    if (!oom->group.folder[0])
        cgroup_of(&oom->group, getpid(), "memory");
    oom->kills_before = count_kills(oom);
    oom->started = true;
}

static bool has_several_nodes(void)
{
    char nodes[256];
    return file_read(nodes, sizeof nodes, "/sys/devices/system/node/has_memory") &&
           strpbrk(nodes, ",-");
}

/* Only the kernel's log tells a full machine from a full NUMA node, or from the limit of a cgroup
 * above a container's or below this one. */
static void put_cause(const struct oom *oom, struct buffer *out)
{
    int64_t limit = cgroup_reached_limit(&oom->group);
    if (limit != ABSENT) {
        buffer_printf(out, " The cgroup's limit is %s: raise it, or lower the peak.",
                      label_bytes(limit).s);
        return;
    }
    buffer_printf(out,
                  " No cgroup limit in sight was reached, which leaves a limit out of sight%s or "
                  "the machine's %s: dmesg says which.",
                  has_several_nodes() ? ", a NUMA policy" : "",
                  label_bytes((int64_t)sysconf(_SC_PHYS_PAGES) * getpagesize()).s);
}

bool oom_explain(const struct oom *oom, int status, int64_t last_rss_bytes, int64_t peak_rss_bytes,
                 struct buffer *out)
{
    if (status == 0 || !oom->started || difference64(count_kills(oom), oom->kills_before) <= 0)
        return false;
    /* The count is shared with the job's neighbours, so only a SIGKILL makes it the job's own. */
    bool killed =
        WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == 128 + SIGKILL;
    buffer_puts(
        out,
        killed
            ? "The kernel's OOM killer ended the job."
            : "The kernel's OOM killer ended a process during the run, perhaps one of the job's.");
    if (last_rss_bytes != ABSENT)
        buffer_printf(out, " The last RSS sampled was %s.", label_bytes(last_rss_bytes).s);
    /* A wrapper script outlives the process that was killed, and is then all that is sampled. */
    if (peak_rss_bytes > or_zero(last_rss_bytes) + peak_rss_bytes / 10)
        buffer_printf(out, " The peak was %s.", label_bytes(peak_rss_bytes).s);
    put_cause(oom, out);
    return true;
}
