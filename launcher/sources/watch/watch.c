/* The sampling schedule. */
#include "sources/watch/watch.h"

#include "base/units.h"

/* Processes come and go between the samples of a long --interval too. */
#define LONGEST_TICK (100 * MILLISECOND)
/* The default interval grows until a tick takes no more than this part of it. */
#define COST_ONE_IN 50
/* In a smaller tree, measuring what a tick costs would itself be most of the cost. */
#define MEASURED_FROM_PROCESSES 4
#define MEASURED_FROM_THREADS 100

#define FIRST_TICK_AFTER (5 * MILLISECOND)
#define LONGEST_INTERVAL (SECOND / 2)
#define COST_AVERAGED_OVER 32 /* ticks */

#define SETTLE_NS (250 * MILLISECOND)
#define LEAVING_CPU_NS (60 * MILLISECOND) /* more is real work, which the user must hear of */
#define SURVIVORS_NAMED 3

void watch_init(struct watch *watch, struct emitter *emitter, struct watch_setting setting)
{
    watch->emitter = emitter;
    tree_init(&watch->tree, setting.root, setting.children, setting.probe);
    lifecycle_init(&watch->lifecycle, emitter, &watch->tree, setting.lifecycle);
    samples_init(&watch->samples, emitter, &watch->tree, setting.samples);
    states_init(&watch->states, emitter, &watch->tree);
    watch->states.children = setting.children;
    watch->interval_ns = watch->longest_interval_ns = DEFAULT_INTERVAL;
    watch->tick_cost_ns = 0;
    /* A program that has only just been started has not been loaded yet. */
    watch->due = watch->emitter->clock() + (setting.children ? FIRST_TICK_AFTER : 0);
    if (!setting.children)
        tree_list(&watch->tree);
    if (!watch->tree.has_proc)
        emit_note(emitter, NOTE_NO_PROC,
                  "/proc is missing or shows another pid namespace, so memory was not sampled.");
}

static void pace(struct watch *watch, int64_t cost_ns)
{
    /* A single costly tick, as when many processes start at once, counts for little. */
    watch->tick_cost_ns +=
        (min64(cost_ns, 4 * watch->interval_ns / COST_ONE_IN) - watch->tick_cost_ns) /
        COST_AVERAGED_OVER;
    watch->interval_ns =
        min64(max64(watch->tick_cost_ns * COST_ONE_IN, DEFAULT_INTERVAL), LONGEST_INTERVAL);
    watch->longest_interval_ns = max64(watch->longest_interval_ns, watch->interval_ns);
}

/* The kernel goes through all of a process's threads to give its CPU time. */
static bool is_large(const struct tree *tree)
{
    if (tree->processes.count >= MEASURED_FROM_PROCESSES)
        return true;
    map_each (const struct job_process, process, &tree->processes)
        if (process->usage.has_stat && process->usage.stat.threads >= MEASURED_FROM_THREADS)
            return true;
    return false;
}

void watch_tick(struct watch *watch, int64_t now)
{
    bool fixed = watch->samples.setting.interval_ns != ABSENT;
    bool measured = !fixed && is_large(&watch->tree);
    /* At every tick: a short child that nobody announced would otherwise be missed, and the run
     * would look fully covered. */
    tree_discover(&watch->tree, now);
    int64_t before = measured ? watch->tree.probe->cpu_used() : 0;
    samples_tick(&watch->samples, now);
    pace(watch, measured ? watch->tree.probe->cpu_used() - before : 0);
    states_tick(&watch->states, now);
    if (fixed)
        watch->due = min64(watch->samples.next_fixed_at, now + LONGEST_TICK);
    else
        watch->due = max64(watch->due + watch->interval_ns, now + watch->interval_ns / 2);
}

size_t watch_count_running(struct watch *watch)
{
    tree_list(&watch->tree);
    samples_refresh(&watch->samples, watch->emitter->clock());
    size_t count = 0;
    map_each (const struct job_process, process, &watch->tree.processes)
        count += tree_state(&watch->tree, process) != 0;
    return count;
}

void watch_signal(struct watch *watch, int number)
{
    watch_count_running(watch);
    tree_signal(&watch->tree, number);
}

void watch_final_reading(struct watch *watch, pid_t pid)
{
    struct job_process *process = tree_find(&watch->tree, pid);
    if (process && !process->gone_at)
        samples_final_reading(&watch->samples, process, watch->emitter->clock());
}

bool watch_saw_stopped(const struct watch *watch)
{
    map_each (const struct job_process, process, &watch->tree.processes)
        if (!process->gone_at && process->usage.stat.state == 'T')
            return true;
    return false;
}

bool watch_root_has_shim(const struct watch *watch)
{
    const struct job_process *root = tree_find(&watch->tree, watch->tree.root);
    return !root || root->tracking.coverage == COVERAGE_PRELOAD;
}

bool watch_goes_on(const struct watch *watch, bool any)
{
    map_each (const struct job_process, process, &watch->tree.processes)
        if ((any || process->pid == watch->tree.root) && !process->gone_at &&
            (process->usage.rss_bytes != ABSENT || tree_state(&watch->tree, process)))
            return true;
    return false;
}

/* A process that the command started just before it ended may still be on its way to its exec, and
 * would be named wrongly. A helper that the command's end has woken, such as Python's resource
 * tracker, is on its way out and should not be named at all. So both get a moment. The first call
 * fixes the run's totals. */
bool watch_survivors_unsettled(struct watch *watch, int64_t command_ended_at)
{
    samples_stop(&watch->samples);
    bool may_be_leaving = samples_cpu_since_stop(&watch->samples) < LEAVING_CPU_NS;
    map_each (const struct job_process, process, &watch->tree.processes) {
        char state = tree_state(&watch->tree, process);
        bool starting = process->tracking.awaiting_load ||
                        (!process->tracking.recorded && !process->usage.stat.forked_only);
        bool leaving = may_be_leaving && (state == 'R' || state == 'D');
        if (state && (starting || leaving))
            return watch->emitter->clock() - command_ended_at < SETTLE_NS;
    }
    return false;
}

void watch_note_survivors(const struct watch *watch, bool output_is_kept)
{
    struct buffer names = {0};
    size_t named = 0;
    map_each (const struct job_process, process, &watch->tree.processes)
        if (tree_state(&watch->tree, process) && named++ < SURVIVORS_NAMED)
            buffer_printf(&names, "%s%s (pid %d)", names.size ? ", " : "",
                          process->usage.has_stat ? process->usage.stat.name : process->name,
                          process->pid);
    if (named)
        emit_note(watch->emitter, NOTE_SURVIVORS,
                  "%zu %s still running at the end: %s%s. %s; --wait-all waits.", named,
                  plural((int64_t)named, "process was", "processes were"), buffer_string(&names),
                  named > SURVIVORS_NAMED ? " and others" : "",
                  output_is_kept ? "Later output is passed on but not recorded"
                                 : "benchline could leave no process behind to relay their output, "
                                   "so a write to it will fail");
    buffer_free(&names);
}

void watch_finish(struct watch *watch, struct exit_event *exit)
{
    samples_refresh(&watch->samples, watch->emitter->clock());
    samples_finish(&watch->samples, exit);
    lifecycle_settle(&watch->lifecycle, watch->emitter->clock(), true);
    if (watch->longest_interval_ns > DEFAULT_INTERVAL + DEFAULT_INTERVAL / 10)
        emit_note(watch->emitter, NOTE_INTERVAL_STRETCHED,
                  "To keep sampling cheap on this many processes or threads, the interval was "
                  "stretched from 10 ms to at most %s. -i sets a fixed one.",
                  label_duration(watch->longest_interval_ns).s);
    if (watch->tree.has_proc && watch->samples.written_count && !watch->samples.totals.saw_stat &&
        watch->samples.highest_rss == ABSENT)
        emit_note(watch->emitter, NOTE_NO_PROC,
                  "/proc hides the command, so memory was not sampled.");
    gpu_note_gaps(watch->samples.setting.gpu, watch->emitter);
    states_free(&watch->states);
    tree_free(&watch->tree);
}
