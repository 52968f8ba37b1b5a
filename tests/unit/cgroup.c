/* Counters and OOM kills, on tests/data/cgroup: the files of Linux 6.1, saved by tests/vm after two
 * OOM kills under a limit of 64 MiB and a CPU quota. The group "roomy" is made up. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "inspect/job/oom.h"
#include "tests/unit/check.h"

static struct cgroup locate(const char *mount, const char *membership, const char *controller)
{
    struct cgroup group;
    cgroup_locate(&group, mount, membership, controller);
    return group;
}

/* The explanation when `kills` have happened during the run; NULL words mean that there is none. */
static void expect(struct cgroup group, int64_t kills, int status, const char *words)
{
    struct oom oom = {.group = group};
    oom_start(&oom);
    oom.kills_before -= kills;
    struct buffer text = {0};
    int64_t last_rss_bytes = WIFSIGNALED(status) ? 63 * MIB : MIB; /* a wrapper lives on */
    CHECK_EQUAL(oom_explain(&oom, status, last_rss_bytes, 64 * MIB, &text), words != NULL);
    CHECK(words ? says(&text, words) : !text.size);
    buffer_free(&text);
}

static void check_hierarchy(const char *mount, int64_t throttled_ns)
{
    char membership[256];
    CHECK(file_read(membership, sizeof membership, "%s.membership", mount));
    struct cgroup memory = locate(mount, membership, "memory");
    CHECK_EQUAL(cgroup_oom_kills(&memory), 2);
    CHECK_EQUAL(cgroup_reached_limit(&memory), 64 * MIB); /* the parent's, which is lower */
    struct cgroup cpu = locate(mount, membership, "cpu");
    CHECK_EQUAL(cgroup_throttled_ns(&cpu), throttled_ns);

    expect(memory, 1, SIGKILL,
           "ended the job. The last RSS sampled was 63.0 MiB. The cgroup's limit is 64.0 MiB");
    expect(memory, 1, W_EXITCODE(128 + SIGKILL, 0),
           "ended the job. The last RSS sampled was 1.0 MiB. The peak was 64.0 MiB.");
    expect(memory, 1, W_EXITCODE(1, 0), "perhaps one of the job's");
    expect(memory, 1, 0, NULL);
    expect(memory, 0, SIGKILL, NULL);
}

int main(void)
{
    CHECK(chdir("cgroup") == 0);
    check_hierarchy("v1", 6034452435);
    check_hierarchy("v2", 5321270 * MICROSECOND);

    /* In a container, the host's path does not exist and the group is the root. */
    struct cgroup group = locate("v2/slurm", "0::/docker/0123abcd", "memory");
    CHECK_EQUAL(cgroup_reached_limit(&group), 64 * MIB);

    /* With both versions mounted, the controller is in v1. */
    group = locate("v1", "0::/init.scope\n4:memory:/slurm/job\n0::/init.scope\n", "memory");
    CHECK_EQUAL(cgroup_oom_kills(&group), 2);

    group = locate("v1", "4:memory:/\n", "memory");
    CHECK_EQUAL(cgroup_oom_kills(&group), 0);
    CHECK_EQUAL(cgroup_reached_limit(&group), ABSENT);
    expect(group, 1, SIGKILL, "No cgroup limit in sight was reached, which leaves a limit out of");

    /* A limit that was never reached is not the cause. */
    group = locate("v2", "0::/roomy", "memory");
    expect(group, 1, SIGKILL, "No cgroup limit in sight was reached");
    CHECK_EQUAL(cgroup_shmem_bytes(&group), 8 * MIB);

    group = locate("v1", "5:cpuset:/\nnonsense\n", "cpu");
    CHECK(cgroup_throttled_ns(&group) == ABSENT && cgroup_oom_kills(&group) == ABSENT);
    return 0;
}
