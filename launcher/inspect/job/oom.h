/* Whether the kernel's OOM killer ended the job. All that the job's parent sees is a SIGKILL. */
#ifndef INSPECT_JOB_OOM_H
#define INSPECT_JOB_OOM_H

#include "base/buffer.h"
#include "base/cgroup.h"

/* Starts zeroed. */
struct oom {
    struct cgroup group;
    int64_t kills_before;
    bool started;
};

/* Takes the count of kills in this process's group, or on the machine; later calls do nothing. A
 * test may locate `group` beforehand. */
void oom_start(struct oom *oom);

/* Appends what happened, if a kill may explain this wait status. */
bool oom_explain(const struct oom *oom, int status, int64_t last_rss_bytes, int64_t peak_rss_bytes,
                 struct buffer *out);

#endif
