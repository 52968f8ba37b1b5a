/* When the tree is read, and which readings are written.
 *
 * Each tick takes a cheap reading: every process's CPU clock, and its RSS if it has run. In a large
 * tree, processes that have long been idle take turns. Then one of three things happens:
 *
 * - The reading differs from the last sample by a step, or that is a second old. The costly parts
 *   are read too (kinds of RSS, high-water marks, I/O), and it is written.
 * - It is the highest or lowest yet, by less than a step. It is kept back, and written only if the
 * next sample turns back. So the extremes are exact, and a slow climb is not a sample each tick.
 * - It is passed over.
 *
 * If the launcher lost its CPU in the middle of a reading, the reading may show the memory of a
 * phase whose marks are still in the pipe. It is dropped, and only counts for the peak.
 *
 * A line or mark may start a phase, so it gets an extra reading, within a budget. Under --interval
 * there is none of this choosing: each reading on the grid is written. */
#include "sources/watch/samples.h"

#include "inspect/job/script.h"
#include "timeline/thinning.h"

#define SLOW_EVERY (100 * MILLISECOND)
#define WRITE_AT_LEAST_EVERY (900 * MILLISECOND) /* a second, with room for a late tick */
#define SURROUNDINGS_EVERY (500 * MILLISECOND)
#define SURROUNDINGS_FROM (5 * MILLISECOND)
#define USAGE_EVERY SECOND
#define LONG_RUN_USAGES_A_SECOND 5 /* over all processes */
#define SHARES_OFF_PEAK 8
#define SMALL_TREE 4
#define LARGE_TREE 16
#define IDLE_AFTER (250 * MILLISECOND)
#define IDLE_EVERY 8 /* ticks */

/* A reading is written when a straight line through the last two samples would miss it by this. */
#define RSS_STEP_BYTES (64 * KIB)
#define RSS_STEP_ONE_IN 200
#define CPU_STEP_NS (10 * MILLISECOND)

/* A reading that is later than its stamp by this much may show a later phase's memory. */
#define LATE_NS (10 * MILLISECOND)

#define EXTRA_FRESH_NS MILLISECOND
#define EXTRA_COST_NS (100 * MILLISECOND) /* ten a second in the long run */
#define EXTRA_BUDGET_MAX (100 * EXTRA_COST_NS)

#define ARENAS_FROM_BYTES (32 * MIB)
#define PSS_SOONEST (100 * MILLISECOND)
#define PSS_COST_ONE_IN 50

void samples_init(struct samples *samples, struct emitter *emitter, struct tree *tree,
                  struct samples_setting setting)
{
    *samples = (struct samples){.emitter = emitter,
                                .tree = tree,
                                .setting = setting,
                                .extra_budget_ns = EXTRA_BUDGET_MAX,
                                .highest_rss = ABSENT,
                                .highest_dropped_rss = ABSENT,
                                .lowest_rss = INT64_MAX};
    samples->written = event_blank(EVENT_SAMPLE, 0);
    totals_init(&samples->totals);
}

static struct usage_pace pace_at(const struct samples *samples, int64_t now)
{
    int64_t interval = samples->setting.interval_ns;
    return (struct usage_pace){
        .now = now,
        .slow_every = interval == ABSENT ? SLOW_EVERY : min64(interval / 2, SLOW_EVERY),
        .descriptor_budget = samples->tree->descriptor_budget,
        .distrust_clock = samples->tree->processes.count <= SMALL_TREE,
    };
}

/* Processes that have long been idle take turns in a large tree. */
static bool can_wait(const struct samples *samples, const struct job_process *process, int64_t now)
{
    return samples->tree->processes.count > LARGE_TREE && !process->gone_at &&
           process->usage.has_stat && now - process->usage.ran_at > IDLE_AFTER &&
           (samples->ticks + process->pid) % IDLE_EVERY != 0;
}

/* Returns whether every process was read. */
static bool refresh_processes(struct samples *samples, const struct usage_pace *pace, bool may_skip)
{
    bool whole = true;
    map_each (struct job_process, process, &samples->tree->processes) {
        if (may_skip && can_wait(samples, process, pace->now)) {
            whole = false;
            continue;
        }
        if (!process->verified && !process->gone_at)
            tree_verify(samples->tree, process, pace->now);
        if (!samples->tree->children && !samples->read_at)
            process->usage.old_hwm_bytes = ABSENT;
        if (!process->gone_at && !samples->tree->probe->refresh(&process->usage, pace))
            process->gone_at = pace->now;
        if (process->gone_at)
            usage_close(&process->usage);
    }
    samples->read_at = pace->now;
    return whole;
}

static void add_up(struct samples *samples, struct event *event, int64_t t_ns)
{
    event_reset(event, EVENT_SAMPLE, t_ns);
    totals_add_up(&samples->totals, samples->tree, &event->sample);
    event->sample.unique_bytes = sharing_total(samples->tree);
    gpu_fill(samples->setting.gpu, samples->tree, &event->sample);
}

static bool has_changed(const struct samples *samples, const struct event *reading)
{
    const struct sample_event *now = &reading->sample;
    const struct sample_event *then = &samples->written.sample;
    int64_t elapsed = reading->t_ns - samples->written.t_ns;
    if (!samples->written_count || elapsed >= WRITE_AT_LEAST_EVERY || now->procs != then->procs ||
        now->gpu_memory_bytes != then->gpu_memory_bytes ||
        now->gpu_own_bytes != then->gpu_own_bytes ||
        now->gpu_util_percent != then->gpu_util_percent)
        return true;
    int64_t rss_step = max64(RSS_STEP_BYTES, or_zero(then->rss_bytes) / RSS_STEP_ONE_IN);
    double expected_cpu = samples->cpu_rate * (double)elapsed;
    double cpu_step = CPU_STEP_NS * (samples->cpu_rate > 1 ? samples->cpu_rate : 1);
    return magnitude((double)(or_zero(now->rss_bytes) - or_zero(then->rss_bytes))) >=
               (double)rss_step ||
           or_zero(difference64(now->unique_bytes, then->unique_bytes)) >= rss_step ||
           magnitude((double)(now->cpu_ns - then->cpu_ns) - expected_cpu) >= cpu_step;
}

static void read_tmpfs(struct tmpfs *tmpfs, int64_t *of_cgroup, int64_t *of_machine)
{
    *(tmpfs_is_of_cgroup(tmpfs) ? of_cgroup : of_machine) = tmpfs_growth(tmpfs);
}

/* What is known only for the machine or the cgroup. */
static void add_surroundings(struct samples *samples, struct sample_event *sample, int64_t now)
{
    /* Not in a run's first moments, so that a very short command does not pay for it. */
    if (now - samples->surroundings_at < SURROUNDINGS_EVERY ||
        now - samples->emitter->origin_ns < SURROUNDINGS_FROM)
        return;
    samples->surroundings_at = now;
    totals_add_pressure(&samples->totals, sample);
    if (samples->tmpfs.started)
        read_tmpfs(&samples->tmpfs, &sample->cgroup_tmpfs_bytes, &sample->machine_tmpfs_bytes);
    else
        tmpfs_start(&samples->tmpfs, samples->tree->root);
}

static void add_rollups(struct samples *samples, struct sample_event *sample, int64_t now)
{
    int64_t before = clock_cpu_used();
    map_each (const struct job_process, process, &samples->tree->processes) {
        if (process->gone_at || process->usage.rss_bytes == ABSENT)
            continue;
        struct usage_rollup rollup = usage_rollup(&process->usage);
        sample->pss_bytes = sum64(sample->pss_bytes, rollup.pss_bytes);
        sample->lazy_bytes = sum64(sample->lazy_bytes, rollup.lazy_bytes);
        sample->thp_bytes = sum64(sample->thp_bytes, rollup.thp_bytes);
    }
    samples->pss_due = now + max64(PSS_SOONEST, (clock_cpu_used() - before) * PSS_COST_ONE_IN);
}

/* Adds each process's RSS if this may be the peak, and otherwise only that of the largest. */
static void add_shares(const struct samples *samples, struct sample_event *sample,
                       struct share shares[SHARES_MAX])
{
    bool highest = sample->rss_bytes > samples->highest_rss;
    sample->rss_by_pid =
        totals_shares(samples->tree, shares, highest ? SHARES_MAX : SHARES_OFF_PEAK);
}

static void write_sample(struct samples *samples, struct event *sample)
{
    emit_event(samples->emitter, sample);
    int64_t elapsed = sample->t_ns - samples->written.t_ns;
    samples->cpu_rate =
        ratio(sample->sample.cpu_ns - or_zero(samples->written.sample.cpu_ns), elapsed);
    samples->written = *sample;
    samples->written.sample.rss_by_pid = (struct share_list){0};
    samples->written_count++;
    samples->highest_rss = max64(samples->highest_rss, sample->sample.rss_bytes);
    if (sample->sample.rss_bytes != ABSENT)
        samples->lowest_rss = min64(samples->lowest_rss, sample->sample.rss_bytes);
}

/* A new highest or lowest reading that was too small a step is written late, unless `next` goes
 * further the same way. Its parts are left out, as they were not read. */
static void write_extreme(struct samples *samples, int64_t next_rss)
{
    struct sample_event *kept = &samples->unwritten_extreme.sample;
    bool high = kept->rss_bytes > samples->highest_rss;
    if (samples->has_extreme &&
        (next_rss == ABSENT || (high ? next_rss < kept->rss_bytes : next_rss > kept->rss_bytes))) {
        kept->anon_bytes = kept->file_bytes = kept->shmem_bytes = kept->swap_bytes = ABSENT;
        write_sample(samples, &samples->unwritten_extreme);
    }
    samples->has_extreme = false;
}

static void keep_if_extreme(struct samples *samples, const struct event *reading)
{
    int64_t rss = reading->sample.rss_bytes;
    int64_t kept = samples->has_extreme ? samples->unwritten_extreme.sample.rss_bytes : ABSENT;
    bool kept_high = kept > samples->highest_rss;
    if (rss > max64(samples->highest_rss, kept) ||
        (rss != ABSENT && !kept_high && rss < (kept == ABSENT ? samples->lowest_rss : kept))) {
        samples->unwritten_extreme = *reading;
        add_shares(samples, &samples->unwritten_extreme.sample, samples->extreme_shares);
        samples->has_extreme = true;
    }
}

static int64_t usage_interval(const struct samples *samples, int64_t t_ns)
{
    if (t_ns < THINNING_FROM || samples->setting.interval_ns != ABSENT)
        return USAGE_EVERY;
    return max64(USAGE_EVERY,
                 (int64_t)samples->tree->processes.count * SECOND / LONG_RUN_USAGES_A_SECOND);
}

static void report_processes(struct samples *samples, int64_t now, int64_t t_ns)
{
    int64_t interval_ns = usage_interval(samples, t_ns);
    map_each (struct job_process, process, &samples->tree->processes) {
        struct usage *usage = &process->usage;
        bool same = usage->cpu_ns == usage->reported_cpu_ns &&
                    usage->rss_bytes == usage->reported_rss_bytes;
        if (same || process->gone_at || !process->tracking.recorded || usage->rss_bytes == ABSENT ||
            now - usage->reported_at < interval_ns)
            continue;
        usage->reported_at = now;
        usage->reported_cpu_ns = usage->cpu_ns;
        usage->reported_rss_bytes = usage->rss_bytes;
        struct event event = event_blank(EVENT_USAGE, t_ns);
        event.usage.pid = process->pid;
        event.usage.rss_bytes = usage->rss_bytes;
        event.usage.data_bytes = usage->data_bytes;
        event.usage.cpu_ns = usage->cpu_ns;
        event.usage.threads = usage->has_stat ? usage->stat.threads : ABSENT;
        if (samples->tree->page && samples->tree->page->wants_heap &&
            usage->rss_bytes >= ARENAS_FROM_BYTES)
            event.usage.arenas = usage_arenas(usage);
        emit_event(samples->emitter, &event);
    }
}

/* Once for each program, and only for one that lives to be sampled. */
static void report_labels(struct samples *samples)
{
    map_each (struct job_process, process, &samples->tree->processes) {
        struct tracking *tracking = &process->tracking;
        if (tracking->labelled || !tracking->recorded || tracking->awaiting_load ||
            process->gone_at || process->usage.rss_bytes == ABSENT)
            continue;
        tracking->labelled = true;
        struct buffer label = {0};
        if (script_label(process->pid, process->name, &label)) {
            /* At no later time than the last record, which would delay an unwritten extreme. */
            struct event event = event_blank(EVENT_USAGE, samples->emitter->last_t_ns);
            event.usage.pid = process->pid;
            event.usage.label = buffer_text(&label);
            emit_event(samples->emitter, &event);
        }
        buffer_free(&label);
    }
}

/* A large tree is always slow to read, so the measure is how long the reading before took. */
static bool was_delayed(const struct samples *samples, int64_t reading_ns)
{
    return reading_ns > LATE_NS + 2 * samples->last_reading_ns;
}

static void drop(struct samples *samples, const struct event *reading)
{
    samples->highest_dropped_rss = max64(samples->highest_dropped_rss, reading->sample.rss_bytes);
}

/* Completes a reading and writes it. False if it was dropped: the launcher lost its CPU in the
 * middle of it, and the marks and lines of that time are still waiting. */
static bool write_in_detail(struct samples *samples, const struct usage_pace *pace, int64_t t_ns,
                            bool with_pss)
{
    map_each (struct job_process, process, &samples->tree->processes)
        if (!process->gone_at)
            samples->tree->probe->detail(&process->usage, pace);
    int64_t reading_ns = samples->emitter->clock() - pace->now;
    bool delayed = was_delayed(samples, reading_ns);
    samples->last_reading_ns = reading_ns;
    struct event reading;
    add_up(samples, &reading, t_ns);
    if (delayed) {
        drop(samples, &reading);
        return false;
    }
    add_surroundings(samples, &reading.sample, pace->now);
    if (with_pss)
        add_rollups(samples, &reading.sample, pace->now);
    write_extreme(samples, reading.sample.rss_bytes);
    struct share shares[SHARES_MAX];
    add_shares(samples, &reading.sample, shares);
    write_sample(samples, &reading);
    report_processes(samples, pace->now, t_ns);
    return true;
}

static void take(struct samples *samples, int64_t now, int64_t t_ns, bool must_write)
{
    struct usage_pace pace = pace_at(samples, now);
    bool whole = refresh_processes(samples, &pace, !must_write);
    if (samples->setting.interval_ns != ABSENT && !must_write)
        return;
    struct event reading;
    /* A process that was passed over may have gone, so such a total only says whether to look. */
    if (!whole) {
        struct sample_event floor = samples->totals.floor;
        add_up(samples, &reading, t_ns);
        samples->totals.floor = floor;
        if (!has_changed(samples, &reading))
            return;
        refresh_processes(samples, &pace, false);
    }
    add_up(samples, &reading, t_ns);
    /* A tree that is exiting has released its memory, and its RSS says nothing about the job. */
    if (!reading.sample.procs ||
        (reading.sample.rss_bytes == ABSENT && samples->highest_rss != ABSENT))
        return;
    bool wants_pss = samples->setting.pss && now >= samples->pss_due;
    if (!must_write && !wants_pss && !has_changed(samples, &reading)) {
        if (was_delayed(samples, samples->emitter->clock() - now))
            drop(samples, &reading);
        else
            keep_if_extreme(samples, &reading);
    } else if (!write_in_detail(samples, &pace, t_ns, wants_pss)) {
        samples->next_fixed_at = now; /* under --interval, it is taken again at once */
    }
}

void samples_tick(struct samples *samples, int64_t now)
{
    samples->ticks++;
    int64_t interval = samples->setting.interval_ns;
    bool due = interval != ABSENT && now >= samples->next_fixed_at;
    if (due) /* on the grid, so that late ticks do not add up */
        samples->next_fixed_at = now + interval - (now - samples->emitter->origin_ns) % interval;
    if (samples->read_at)
        samples->extra_budget_ns =
            min64(samples->extra_budget_ns + now - samples->read_at, EXTRA_BUDGET_MAX);
    take(samples, now, emitter_time(samples->emitter, now), due);
    report_labels(samples);
    if (!samples->end.reached)
        sharing_probe(&samples->sharing, samples->tree, now);
}

void samples_before_text(struct samples *samples, int64_t t_ns)
{
    if (samples->setting.interval_ns != ABSENT || samples->extra_budget_ns < EXTRA_COST_NS ||
        samples->end.reached)
        return;
    int64_t now = samples->emitter->clock();
    if (now - samples->read_at < EXTRA_FRESH_NS ||
        emitter_time(samples->emitter, now) - t_ns > LATE_NS)
        return;
    samples->extra_budget_ns -=
        EXTRA_COST_NS * (1 + (int64_t)samples->tree->processes.count / LARGE_TREE);
    take(samples, now, t_ns, false);
}

void samples_before_release(struct samples *samples)
{
    write_extreme(samples, ABSENT);
}

void samples_refresh(struct samples *samples, int64_t now)
{
    struct usage_pace pace = pace_at(samples, now);
    pace.slow_every = 0;
    refresh_processes(samples, &pace, false);
}

void samples_final_reading(struct samples *samples, struct job_process *process, int64_t now)
{
    struct usage_pace pace = pace_at(samples, now);
    if (process->usage.has_stat) /* not for the shortest, which it would slow */
        samples->tree->probe->read_stat(process->pid, &process->usage.stat);
    process->usage.has_proc = false; /* a zombie has no memory to read */
    usage_close(&process->usage);
    process->verified = true;
    samples->tree->probe->refresh(&process->usage, &pace);
    process->gone_at = now;
}

static int64_t cpu_so_far(struct samples *samples)
{
    struct event reading;
    add_up(samples, &reading, 0);
    return reading.sample.cpu_ns;
}

void samples_stop(struct samples *samples)
{
    if (samples->end.reached)
        return;
    write_extreme(samples, ABSENT);
    sharing_free(&samples->sharing);
    samples->end.reached = true;
    samples->end.cpu_ns = cpu_so_far(samples);
    samples->end.system_cpu_ns = ABSENT;
    samples->end.faults = samples->totals.floor.faults;
    samples->end.major_faults = samples->totals.floor.major_faults;
    samples->end.peak_rss_bytes = max64(max64(samples->highest_rss, samples->highest_dropped_rss),
                                        samples->totals.highest_hwm);
    const struct children *reaped = samples->tree->children;
    if (reaped && reaped->max_rss_bytes) {
        samples->end.peak_rss_bytes = max64(samples->end.peak_rss_bytes, reaped->max_rss_bytes);
        samples->end.system_cpu_ns = reaped->system_cpu_ns;
    }
    if (reaped && reaped->faults) {
        samples->end.faults = max64(samples->end.faults, reaped->faults);
        samples->end.major_faults = max64(samples->end.major_faults, reaped->major_faults);
    }
}

int64_t samples_cpu_since_stop(struct samples *samples)
{
    return cpu_so_far(samples) - samples->end.cpu_ns;
}

void samples_finish(struct samples *samples, struct exit_event *exit)
{
    samples_stop(samples);
    read_tmpfs(&samples->tmpfs, &exit->cgroup_tmpfs_bytes, &exit->machine_tmpfs_bytes);
    exit->cpu_ns = samples->end.cpu_ns;
    exit->write_calls = samples->totals.floor.write_calls;
    exit->faults = samples->end.faults;
    exit->major_faults = samples->end.major_faults;
    exit->system_cpu_ns = samples->end.system_cpu_ns;
    exit->peak_rss_bytes = samples->end.peak_rss_bytes;
}
