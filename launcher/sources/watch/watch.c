/* The sampling schedule. */
#include "sources/watch/watch.h"

#include "base/units.h"

/* Processes come and go between the samples of a long --interval too. */
#define LONGEST_TICK (100 * MILLISECOND)
/* The default interval stretches until a tick takes no more than this part of it. */
#define COST_SHARE 50
/* Below these, measuring would be most of the cost. */
#define MEASURED_FROM_MEMBERS 4
#define MEASURED_FROM_THREADS 100

void watch_init(struct watch *watch, struct emitter *emitter, pid_t root,
                const struct children *children, struct samples_setting setting)
{
    watch->emitter = emitter;
    tree_init(&watch->tree, root, children);
    lifecycle_init(&watch->lifecycle, emitter, &watch->tree);
    samples_init(&watch->samples, emitter, &watch->tree, setting);
    states_init(&watch->states, emitter, &watch->tree);
    watch->interval_ns = watch->longest_interval_ns = DEFAULT_INTERVAL;
    watch->tick_cost_ns = 0;
    /* A program that has only just been started has not been loaded yet. */
    watch->due = clock_now() + (children ? min64(DEFAULT_INTERVAL, 5 * MILLISECOND) : 0);
    if (!watch->tree.has_proc)
        emit_note(emitter, "no_proc",
                  "/proc is missing or shows another pid namespace, so memory was not sampled.");
}

static void pace(struct watch *watch, int64_t cost_ns)
{
    /* A single dear tick, as when many processes start at once, counts for little. */
    watch->tick_cost_ns +=
        (min64(cost_ns, 4 * watch->interval_ns / COST_SHARE) - watch->tick_cost_ns) / 32;
    watch->interval_ns =
        min64(max64(watch->tick_cost_ns * COST_SHARE, DEFAULT_INTERVAL), SECOND / 2);
    watch->longest_interval_ns = max64(watch->longest_interval_ns, watch->interval_ns);
}

/* The kernel goes through all of a process's threads to give its CPU time. */
static bool is_large(const struct tree *tree)
{
    if (tree->members.count >= MEASURED_FROM_MEMBERS)
        return true;
    map_each (const struct member, member, &tree->members)
        if (member->usage.has_stat && member->usage.stat.threads >= MEASURED_FROM_THREADS)
            return true;
    return false;
}

void watch_tick(struct watch *watch, int64_t now)
{
    bool fixed = watch->samples.setting.interval_ns != ABSENT;
    bool measured = !fixed && is_large(&watch->tree);
    /* At every tick, or an uncovered child of `system` or `clone` could pass for 0 calls. */
    tree_discover(&watch->tree, now);
    int64_t before = measured ? clock_cpu_used() : 0;
    samples_tick(&watch->samples, now);
    pace(watch, measured ? clock_cpu_used() - before : 0);
    states_tick(&watch->states, now);
    if (fixed)
        watch->due = min64(watch->samples.next_fixed_at, now + LONGEST_TICK);
    else
        watch->due = max64(watch->due + watch->interval_ns, now + watch->interval_ns / 2);
}

size_t watch_count_running(struct watch *watch)
{
    tree_list(&watch->tree);
    samples_refresh(&watch->samples, clock_now());
    size_t count = 0;
    map_each (const struct member, member, &watch->tree.members)
        count += tree_is_running(member);
    return count;
}

void watch_finish(struct watch *watch, struct exit_event *exit)
{
    samples_refresh(&watch->samples, clock_now());
    samples_finish(&watch->samples, exit);
    lifecycle_settle(&watch->lifecycle, clock_now(), true);
    if (watch->longest_interval_ns > DEFAULT_INTERVAL + DEFAULT_INTERVAL / 10)
        emit_note(watch->emitter, "interval_stretched",
                  "To keep sampling cheap on this many processes or threads, the interval was "
                  "stretched from 10 ms to at most %s. -i sets a fixed one.",
                  label_duration(watch->longest_interval_ns).s);
    if (watch->tree.has_proc && watch->samples.written_count && !watch->samples.totals.saw_stat &&
        watch->samples.highest_rss == ABSENT)
        emit_note(watch->emitter, "no_proc", "/proc hides the command, so memory was not sampled.");
    states_free(&watch->states);
    tree_free(&watch->tree);
}
