/* Reads threads' states and scheduler figures. */
#include "inspect/diagnose/snapshot.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/cgroup.h"
#include "base/fd.h"

#define PROCESSES_ASKED 4 /* the first may be that launcher and its helpers */

static const char *const GPU_CALLS[OP_COUNT] = {
    [OP_GPU_WAIT] = "a synchronise call, poll, launch or free",
    [OP_COPY_PINNED] = "a copy",
    [OP_COPY_PAGEABLE] = "a copy",
    [OP_UNPIN] = "an unpin or free (or that is unpinning by now)",
};

static void read_page(struct snapshot *snapshot, struct wire_page *page)
{
    if (page->magic != WIRE_MAGIC || !page->counters_used)
        return;
    for (struct wire_counter *each = wire_counters(page), *end = wire_counters_end(page);
         each < end; each++) {
        pid_t tid = each->tid;
        unsigned subject = each->subject;
        int64_t since = wire_waiting_since(each, clock_now());
        struct thread_reading *thread =
            subject < OP_COUNT && since > 0 ? map_find(&snapshot->threads, KEY_OF(tid)) : NULL;
        if (thread && thread->pid == each->pid) {
            thread->gpu_call = GPU_CALLS[subject];
            thread->gpu_call_since = since;
            thread->gpu_caller = each->caller;
        }
    }
}

static int open_page_of(pid_t pid)
{
    struct buffer environment = {0};
    const char *key = WIRE_ENV_FOLDER "=";
    proc_read_whole(pid, "environ", &environment);
    const char *found =
        environment.size ? memmem(environment.data, environment.size, key, strlen(key)) : NULL;
    int fd = found ? file_open(O_RDONLY | O_NONBLOCK | O_NOCTTY, "/proc/%d/root%s/" WIRE_PAGE_NAME,
                               pid, found + strlen(key))
                   : -1;
    buffer_free(&environment);
    return fd;
}

/* From outside, a thread that waits for the GPU only spins or sleeps on a futex. But in a job under
 * benchline its counter in the shared page tells: the page of this launcher, or of the one that the
 * job's environment names. */
static void find_gpu_calls(struct snapshot *snapshot, const struct tree *tree)
{
    if (tree->page) {
        read_page(snapshot, tree->page);
        return;
    }
    int fd = -1;
    int asked = 0;
    map_each (const struct job_process, process, &tree->processes)
        if (fd < 0 && asked++ < PROCESSES_ASKED)
            fd = open_page_of(process->pid);
    struct stat status;
    bool is_whole = fd >= 0 && fstat(fd, &status) == 0 && status.st_size == WIRE_MAPPED_BYTES;
    void *page =
        is_whole ? mmap(NULL, WIRE_MAPPED_BYTES, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    fd_close(&fd);
    if (page != MAP_FAILED) {
        read_page(snapshot, page);
        munmap(page, WIRE_MAPPED_BYTES);
    }
}

static void read_thread(struct snapshot *snapshot, pid_t pid, pid_t tid, const char *name)
{
    char text[1024];
    struct proc_stat stat;
    if (!file_read(text, sizeof text, "/proc/%d/task/%d/stat", pid, tid) ||
        !proc_parse_stat(text, &stat) || stat.state == 'Z' || stat.state == 'X')
        return;
    struct thread_reading *thread =
        map_obtain(&snapshot->threads, KEY_OF(tid), sizeof *thread, SIZE_MAX);
    *thread = (struct thread_reading){pid, tid, .state = stat.state, .cpu_ns = stat.cpu_ns,
                                      .queued_ns = ABSENT};
    memcpy(thread->name, name, sizeof thread->name);
    memcpy(thread->thread_name, stat.name, sizeof thread->thread_name);
    /* All zeros is a kernel that does not keep these. */
    if (file_read(text, sizeof text, "/proc/%d/task/%d/schedstat", pid, tid) &&
        proc_column(text, 2) > 0) {
        thread->cpu_ns = proc_column(text, 0);
        thread->queued_ns = proc_column(text, 1);
        thread->wakeups = proc_column(text, 2);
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
    find_gpu_calls(snapshot, tree);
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
        if (proc_is_benchline(thread->name))
            continue;
        seen.queued_ns =
            sum64(seen.queued_ns,
                  difference64(thread->queued_ns, earlier ? or_zero(earlier->queued_ns) : 0));
        seen.wakeups += max64(thread->wakeups - (earlier ? earlier->wakeups : 0), 0);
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

int64_t snapshot_switches(const struct thread_reading *thread)
{
    char status[PROC_FILE_MAX];
    return proc_read_status(thread->tid, status) && !strstr(status, "\nState:\tR")
               ? sum64(proc_field(status, "voluntary_ctxt_switches"),
                       proc_field(status, "nonvoluntary_ctxt_switches"))
               : ABSENT;
}

/* The last of its ids is the one in its own pid namespace. */
static pid_t own_tid(struct thread_reading *thread)
{
    char status[PROC_FILE_MAX];
    if (thread->own_tid)
        return thread->own_tid;
    thread->own_tid = thread->tid;
    char *at = proc_read_status(thread->tid, status) ? strstr(status, "\nNSpid:") : NULL;
    for (at = at ? at + strlen("\nNSpid:") : NULL; at && *at == '\t';)
        thread->own_tid = (pid_t)strtol(at + 1, &at, 10);
    return thread->own_tid;
}

const struct thread_reading *snapshot_find(struct snapshot *snapshot,
                                           const struct thread_reading *asker, pid_t tid)
{
    if (own_tid(map_find(&snapshot->threads, KEY_OF(asker->tid))) == asker->tid)
        return map_find(&snapshot->threads, KEY_OF(tid));
    map_each (struct thread_reading, thread, &snapshot->threads)
        if (thread->pid == asker->pid && own_tid(thread) == tid)
            return thread;
    return NULL;
}

const struct thread_reading *snapshot_find_pthread(struct snapshot *snapshot,
                                                   const struct thread_reading *asker,
                                                   uint64_t pthread)
{
#if defined(__x86_64__)
    static const uint64_t TID_AT[] = {720, 48}; /* in glibc, and in musl */
#else
    static const uint64_t TID_AT[] = {208, 32};
#endif
    for (size_t i = 0; i < COUNT_OF(TID_AT); i++) {
        pid_t tid = 0;
        proc_read_memory(asker->tid, pthread + TID_AT[i], &tid, sizeof tid);
        const struct thread_reading *thread = snapshot_find(snapshot, asker, tid);
        if (thread && thread->pid == asker->pid)
            return thread;
    }
    return NULL;
}

void snapshot_free(struct snapshot *snapshot)
{
    buffer_free(&snapshot->file_locks);
    map_free(&snapshot->threads);
    *snapshot = (struct snapshot){0};
}
