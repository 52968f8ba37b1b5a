/* The rules behind the verdicts. They go by all threads together, because a main thread that joins
 * a busy worker looks just like a deadlocked one. */
#include "inspect/diagnose/verdict.h"

#include <inttypes.h>

#include "base/units.h"

#define BUSY_CORES 0.1
#define STALLED_SHARE 0.1 /* of the window, by a CPU quota or for memory */
#define FULL_CPUS_SHARE 0.8
#define SWAPPING_BELOW_CORES 0.7
#define STARVED_FROM_CORES 0.3
#define SERVING_WAKEUPS_PER_SECOND 50 /* an idle server's timers mostly stay below that */
#define PAGING_FAULTS_PER_SECOND 50
#define STARVED_SHARE 0.45 /* of the time that threads wanted to run */
/* A build or a thread pool with somewhat more work than CPUs is healthy. */
#define SELF_STARVED_SHARE 0.65

static double per_window(const struct observation *seen, int64_t amount)
{
    return ratio(amount, seen->window_ns);
}

static bool is_throttled(const struct observation *seen)
{
    return per_window(seen, seen->throttled_ns) >= STALLED_SHARE;
}

static bool fills_its_cpus(const struct observation *seen)
{
    return seen->allowed_cpus > 0 &&
           per_window(seen, seen->cpu_ns) >= FULL_CPUS_SHARE * (double)seen->allowed_cpus;
}

/* The kernel counts a wait only once the thread gets a CPU, and some kernels never do. A thread
 * that was runnable at both ends of the window then stands for the whole of it. */
static double waiting_cores(const struct observation *seen)
{
    double running = per_window(seen, seen->cpu_ns);
    bool uncounted = seen->queued_ns == ABSENT ||
                     per_window(seen, sum64(seen->cpu_ns, seen->queued_ns)) < BUSY_CORES;
    return uncounted ? (double)seen->runnable - running : per_window(seen, seen->queued_ns);
}

static bool is_paging(const struct observation *seen)
{
    /* Faults alone may be a file read through mmap, or a program still loading. */
    bool short_of_memory =
        per_window(seen, seen->memory_pressure_ns) >= STALLED_SHARE ||
        (or_zero(seen->swap_bytes) > 0 && per_window(seen, seen->cpu_ns) < SWAPPING_BELOW_CORES);
    return per_window(seen, seen->major_faults) * SECOND >= PAGING_FAULTS_PER_SECOND &&
           short_of_memory;
}

enum verdict verdict_judge(const struct observation *seen)
{
    double running = per_window(seen, seen->cpu_ns);
    double waiting = waiting_cores(seen);
    if (seen->stopped &&
        (seen->stopped == seen->threads || (running < BUSY_CORES && !seen->runnable)))
        return VERDICT_STOPPED;
    if (is_paging(seen))
        return VERDICT_PAGING;
    double limit = fills_its_cpus(seen) ? SELF_STARVED_SHARE : STARVED_SHARE;
    if (waiting >= STARVED_FROM_CORES &&
        (is_throttled(seen) || waiting / (waiting + running) >= limit))
        return VERDICT_STARVED;
    return running >= BUSY_CORES ? VERDICT_COMPUTING : VERDICT_BLOCKED;
}

bool verdict_is_gpu_wait(enum verdict verdict, const struct observation *seen)
{
    /* Threads that only spin lose nothing by waiting for a CPU. */
    bool spins = verdict == VERDICT_COMPUTING ||
                 (verdict == VERDICT_STARVED && seen->runnable <= seen->on_gpu);
    return seen->on_gpu &&
           (verdict == VERDICT_BLOCKED || (spins && seen->on_gpu_ns >= seen->window_ns));
}

bool verdict_wakes_often(const struct observation *seen)
{
    return per_window(seen, seen->wakeups) * SECOND >= SERVING_WAKEUPS_PER_SECOND;
}

void verdict_explain_server(struct buffer *out, const struct observation *seen)
{
    double rate = per_window(seen, seen->wakeups) * SECOND;
    if (verdict_wakes_often(seen))
        buffer_printf(out, " It is a server, and woke %.0f times a second for requests or timers.",
                      rate);
    else
        buffer_printf(
            out, " It is idle, or nearly: it waits for connections, and woke %.0f times a second.",
            rate);
}

/* Waiting for a CPU slows a job, but says nothing on whether it would otherwise make progress. */
static void explain_starved(struct buffer *out, const struct observation *seen)
{
    double waiting = waiting_cores(seen);
    buffer_printf(out, " Its threads waited for a CPU for %s of the time that they could run%s.",
                  label_percent(waiting / (waiting + per_window(seen, seen->cpu_ns))).s,
                  seen->queued_ns == ABSENT ? " (an estimate: this kernel has no run-queue figures)"
                                            : "");
    if (is_throttled(seen))
        buffer_printf(out, " Its cgroup's CPU quota held it back (for %s, summed over CPUs).",
                      label_duration(seen->throttled_ns).s);
    else if (fills_its_cpus(seen))
        buffer_printf(
            out, " They compete with each other for %" PRId64 " %s: run fewer, or allow more CPUs.",
            seen->allowed_cpus, plural(seen->allowed_cpus, "CPU", "CPUs"));
    else
        buffer_puts(out, " Other work shares its CPUs.");
}

static void explain_paging(struct buffer *out, const struct observation *seen)
{
    buffer_printf(out, " It took %.0f major faults a second",
                  per_window(seen, seen->major_faults) * SECOND);
    if (or_zero(seen->swap_bytes))
        buffer_printf(out, ", with %s swapped out", label_bytes(seen->swap_bytes).s);
    if (seen->memory_pressure_ns != ABSENT)
        buffer_printf(out, ", and the machine stalled on memory %s of the time",
                      label_percent(per_window(seen, seen->memory_pressure_ns)).s);
    buffer_puts(
        out,
        ". The machine or the cgroup is short of memory: give the job more, or have it use less.");
}

void verdict_explain(struct buffer *out, enum verdict verdict, const struct observation *seen)
{
    buffer_printf(out, "Over %s, %" PRId64 " %s in %" PRId64 " %s used %.2f cores.",
                  label_duration(seen->window_ns).s, seen->threads,
                  plural(seen->threads, "thread", "threads"), seen->processes,
                  plural(seen->processes, "process", "processes"), per_window(seen, seen->cpu_ns));
    if (seen->on_gpu)
        buffer_printf(
            out, " It waits for the GPU, in %" PRId64 " %s, for %s so far%s.", seen->on_gpu,
            plural(seen->on_gpu, "thread", "threads"), label_duration(seen->on_gpu_ns).s,
            verdict == VERDICT_COMPUTING ? "; CUDA spins meanwhile, which counts as CPU time" : "");
    if (verdict == VERDICT_STOPPED)
        buffer_printf(out,
                      " %" PRId64 " %s stopped, by a signal (kill -CONT resumes it) or a debugger.",
                      seen->stopped, plural(seen->stopped, "thread is", "threads are"));
    else if (verdict == VERDICT_STARVED)
        explain_starved(out, seen);
    else if (verdict == VERDICT_PAGING)
        explain_paging(out, seen);
    else if (verdict == VERDICT_BLOCKED && seen->in_disk_wait)
        buffer_puts(out,
                    " Hint: an uninterruptible wait points at a disk, a file server or a driver.");
}
