/* A process's control group counters, under cgroup v1, v2 or both. */
#ifndef BASE_CGROUP_H
#define BASE_CGROUP_H

#include <limits.h>
#include <sys/types.h>

#include "base/core.h"

struct cgroup {
    char folder[PATH_MAX]; /* empty if there is none */
    size_t mount_size;     /* the part of `folder` that is the hierarchy's root */
    bool unified;
};

/* Finds the folder that governs `controller`, from the text of /proc/PID/cgroup. */
void cgroup_locate(struct cgroup *group, const char *mount, const char *membership,
                   const char *controller);
void cgroup_of(struct cgroup *group, pid_t pid, const char *controller);

/* For the memory controller. Shared memory includes files in tmpfs. */
int64_t cgroup_oom_kills(const struct cgroup *group);
int64_t cgroup_shmem_bytes(const struct cgroup *group);

/* The lowest limit on memory on the way to the root, leaving out those that were never reached. */
int64_t cgroup_reached_limit(const struct cgroup *group);

/* For the cpu controller: the time lost to a quota, here or further up. */
int64_t cgroup_throttled_ns(const struct cgroup *group);

#endif
