/* How much has been put into tmpfs and shared memory. The kernel counts that for a cgroup and for
 * the machine, but not for a process, unless the process has it mapped. */
#ifndef INSPECT_JOB_TMPFS_H
#define INSPECT_JOB_TMPFS_H

#include "base/cgroup.h"

/* Starts zeroed. */
struct tmpfs {
    bool started;
    struct cgroup group;
    int64_t group_base_bytes; /* ABSENT where only the machine's count is known */
    int64_t machine_base_bytes;
    int64_t machine_bytes; /* when `growth_bytes` was worked out */
    int64_t growth_bytes;
};

/* Takes the counts to start from, for the cgroup of this process. */
void tmpfs_start(struct tmpfs *tmpfs, pid_t pid);

/* The growth since then; ABSENT if there is next to none, or it is not known. */
int64_t tmpfs_growth(struct tmpfs *tmpfs);

static inline bool tmpfs_is_of_cgroup(const struct tmpfs *tmpfs)
{
    return tmpfs->group_base_bytes != ABSENT;
}

#endif
