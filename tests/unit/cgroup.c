/* Counters and OOM kills, on the cgroup trees in tests/data/cgroup, which is the current folder. */
#include <signal.h>
#include <sys/wait.h>

#include "sources/oom.h"
#include "tests/unit/check.h"

#define V1_MEMBERSHIP "5:cpuset:/\n4:memory:/slurm/job\n3:cpu,cpuacct:/slurm\n0::/init.scope\n"
#define V2_MEMBERSHIP "0::/slurm/job/task\n"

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
    CHECK_EQUAL(oom_explain(&oom, status, 2040 * MIB, &text), words != NULL);
    CHECK(words ? says(&text, words) : !text.size);
    buffer_free(&text);
}

static void check_hierarchy(const char *mount, const char *membership)
{
    struct cgroup memory = locate(mount, membership, "memory");
    CHECK_EQUAL(cgroup_oom_kills(&memory), 3);
    CHECK_EQUAL(cgroup_memory_limit(&memory), 2 * GIB); /* the parent's, which is lower */
    struct cgroup cpu = locate(mount, membership, "cpu");
    CHECK_EQUAL(cgroup_throttled_ns(&cpu), 1500 * MILLISECOND);

    expect(memory, 1, SIGKILL,
           "ended the job. The last RSS sampled was 2.0 GiB. The cgroup's limit is 2.0 GiB");
    expect(memory, 1, W_EXITCODE(128 + SIGKILL, 0), "ended the job");
    expect(memory, 1, W_EXITCODE(1, 0), "perhaps one of the job's");
    expect(memory, 1, 0, NULL);
    expect(memory, 0, SIGKILL, NULL);
}

int main(void)
{
    check_hierarchy("v1", V1_MEMBERSHIP);
    check_hierarchy("v2", V2_MEMBERSHIP);

    /* In a container, the host's path does not exist and the group is the root. */
    struct cgroup group = locate("v2/slurm", "0::/docker/0123abcd", "memory");
    CHECK_EQUAL(cgroup_memory_limit(&group), 2 * GIB);

    group = locate("v1", "4:memory:/\n", "memory");
    CHECK_EQUAL(cgroup_oom_kills(&group), 0);
    CHECK_EQUAL(cgroup_memory_limit(&group), ABSENT);
    expect(group, 1, SIGKILL, "No cgroup limit");

    group = locate("v1", "5:cpuset:/\nnonsense\n", "cpu");
    CHECK(cgroup_throttled_ns(&group) == ABSENT && cgroup_oom_kills(&group) == ABSENT);
    return 0;
}
