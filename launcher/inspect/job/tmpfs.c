/* To give a cgroup's count, the kernel adds up over all CPUs and groups below, which can take
 * milliseconds. The machine's is cheap, so the cgroup's is read only when the machine's has moved.
 */
#include "inspect/job/tmpfs.h"

#include "base/fd.h"
#include "base/proc.h"

#define STEP_BYTES (4 * MIB)

static int64_t read_machine(void)
{
    char text[PROC_FILE_MAX];
    file_read(text, sizeof text, "/proc/meminfo");
    return proc_field(text, "Shmem");
}

void tmpfs_start(struct tmpfs *tmpfs, pid_t pid)
{
    tmpfs->started = true;
    tmpfs->machine_bytes = tmpfs->machine_base_bytes = read_machine();
    cgroup_of(&tmpfs->group, pid, "memory");
    tmpfs->group_base_bytes = cgroup_shmem_bytes(&tmpfs->group);
}

int64_t tmpfs_growth(struct tmpfs *tmpfs)
{
    int64_t machine_bytes = tmpfs->started ? read_machine() : ABSENT;
    int64_t moved = or_zero(difference64(machine_bytes, tmpfs->machine_bytes));
    if (moved >= STEP_BYTES || moved <= -STEP_BYTES) {
        tmpfs->machine_bytes = machine_bytes;
        tmpfs->growth_bytes =
            tmpfs_is_of_cgroup(tmpfs)
                ? difference64(cgroup_shmem_bytes(&tmpfs->group), tmpfs->group_base_bytes)
                : difference64(machine_bytes, tmpfs->machine_base_bytes);
    }
    return tmpfs->growth_bytes >= STEP_BYTES ? tmpfs->growth_bytes : ABSENT;
}
