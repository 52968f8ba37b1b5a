/* Reads threads' states and scheduler figures. */
#include "inspect/diagnose/snapshot.h"

#include <sched.h>

#include "base/cgroup.h"
#include "base/fd.h"
#include "inspect/diagnose/gpu_waits.h"

static void read_thread(struct snapshot *snapshot, pid_t pid, pid_t tid, const char *name)
{
    char text[1024];
    struct proc_stat stat;
    if (!file_read(text, sizeof text, "/proc/%d/task/%d/stat", pid, tid) ||
        !proc_parse_stat(text, &stat) || stat.state == 'Z' || stat.state == 'X')
        return;
    struct thread_reading *thread =
        map_obtain(&snapshot->threads, KEY_OF(tid), sizeof *thread, SIZE_MAX);
    *thread = (struct thread_reading){pid, tid, "", stat.state, stat.cpu_ns, .queued_ns = ABSENT};
    memcpy(thread->name, name, sizeof thread->name);
    /* All zeros is a kernel that does not keep these. */
    if (file_read(text, sizeof text, "/proc/%d/task/%d/schedstat", pid, tid) &&
        proc_column(text, 2) > 0) {
        thread->cpu_ns = proc_column(text, 0);
        thread->queued_ns = proc_column(text, 1);
    }
}

static void read_process(struct snapshot *snapshot, pid_t pid, cpu_set_t *allowed)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, &stat))
        return;
    struct observation *totals = &snapshot->totals;
    totals->processes += stat.state != 'Z' || stat.threads > 1;
    totals->cpu_ns += or_zero(usage_cpu_clock(pid)) + or_zero(stat.children_cpu_ns);
    totals->major_faults += or_zero(stat.major_faults);
    char status[PROC_FILE_MAX];
    if (stat.major_faults > 0 && proc_read_status(pid, status))
        totals->swap_bytes = sum64(totals->swap_bytes, proc_field(status, "VmSwap"));

    size_t known = snapshot->threads.count;
    DIR *threads = stat.threads == 1 ? NULL : folder_open("/proc/%d/task", pid);
    for (pid_t tid; (tid = folder_next_number(threads)) >= 0;)
        read_thread(snapshot, pid, tid, stat.name);
    folder_close(threads);
    if (stat.threads == 1)
        read_thread(snapshot, pid, pid, stat.name);

    /* A shell that only waits must not lend its CPUs to children that are tied to fewer. */
    cpu_set_t own;
    if (snapshot->threads.count > known && (stat.state == 'R' || stat.threads > 1) &&
        sched_getaffinity(pid, sizeof own, &own) == 0)
        CPU_OR(allowed, allowed, &own);
}

void snapshot_take(struct snapshot *snapshot, const struct tree *tree)
{
    snapshot_free(snapshot);
    snapshot->at = clock_now();
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    map_each (const struct job_process, process, &tree->processes)
        if (process->verified && !process->gone_at)
            read_process(snapshot, process->pid, &allowed);
    gpu_waits_find(snapshot, tree);
    struct cgroup group;
    cgroup_of(&group, tree->root, "cpu");
    snapshot->totals.throttled_ns = cgroup_throttled_ns(&group);
    snapshot->totals.memory_pressure_ns = proc_read_pressure("memory");
    snapshot->totals.allowed_cpus = CPU_COUNT(&allowed);
}

struct observation snapshot_compare(const struct snapshot *before, const struct snapshot *after)
{
    struct observation seen = after->totals;
    seen.window_ns = after->at - before->at;
    seen.threads = (int64_t)after->threads.count;
    seen.major_faults = max64(seen.major_faults - before->totals.major_faults, 0);
    seen.throttled_ns = difference64(seen.throttled_ns, before->totals.throttled_ns);
    seen.memory_pressure_ns =
        difference64(seen.memory_pressure_ns, before->totals.memory_pressure_ns);
    seen.queued_ns = ABSENT;
    int64_t by_threads = 0;
    map_each (const struct thread_reading, thread, &after->threads) {
        const struct thread_reading *earlier = map_find(&before->threads, KEY_OF(thread->tid));
        by_threads += or_zero(difference64(thread->cpu_ns, earlier ? earlier->cpu_ns : 0));
        /* Of a job under benchline, only its own waits count. */
        if (proc_is_benchline(thread->name))
            continue;
        seen.queued_ns =
            sum64(seen.queued_ns,
                  difference64(thread->queued_ns, earlier ? or_zero(earlier->queued_ns) : 0));
        seen.stopped +=
            thread->state == 'T' || (thread->state == 't' && earlier && earlier->state == 't');
        seen.runnable += thread->state == 'R' && earlier && earlier->state == 'R';
        seen.in_disk_wait += thread->state == 'D';
        seen.on_gpu += thread->gpu_call != NULL;
        if (thread->gpu_call)
            seen.on_gpu_ns = max64(seen.on_gpu_ns, after->at - thread->gpu_call_since);
    }
    /* Processes' totals include threads and children that came and went within the window. */
    seen.cpu_ns = max64(by_threads, after->totals.cpu_ns - before->totals.cpu_ns);
    return seen;
}

void snapshot_free(struct snapshot *snapshot)
{
    map_free(&snapshot->threads);
    *snapshot = (struct snapshot){0};
}
