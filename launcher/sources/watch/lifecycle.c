/* Decides each process's coverage, from what it says and from what /proc shows.
 *
 * A covered program sends a load record as it starts, and announces each exec and spawn. After an
 * announcement, or when /proc shows a new program, a load record is awaited. The process record is
 * written when:
 *
 * - The load record comes. The program is covered.
 * - /proc shows why none will: the file is static, privileged or foreign, or the environment was
 *   lost. That is looked up at growing intervals, and under the tracer only after SURE_AFTER, since
 *   the tracer may yet send one for a static program.
 * - It has ended, or SURE_AFTER has passed and the shim is not mapped. It is "silent".
 * - It has the launcher's page mapped. Its load record was lost or had a pid of another namespace,
 *   so it is presumed covered, and a late load record adds nothing.
 *
 * A fork runs its parent's program and inherits its coverage, with no load record.
 *
 * Records come out of order: a spawned child can load, and even end, before its parent has
 * announced it, and a call can come from a process that has been removed. `recent` remembers who
 * has just left, so that such a record starts no new process. */
#include "sources/watch/lifecycle.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "inspect/job/program.h"
#include "sources/ptrace/image.h"

/* How long a program may take to send its load record before /proc is asked why. */
#define FIRST_LOOK_AFTER (50 * MILLISECOND)
/* An announced exec may not have happened yet; and a pid that looks gone may be one from inside
 * another pid namespace. Neither lasts this long. */
#define SURE_AFTER SECOND
#define FORK_AT_WORK_FROM (5 * MILLISECOND) /* of CPU time */
#define STATICS_MAX 1000
#define LOADING_AT_MOST (300 * SECOND) /* large libraries, from a busy file server */

static void emit_change(struct lifecycle *lifecycle, const struct job_process *process,
                        enum process_change change, int64_t t_ns)
{
    struct event event = event_blank(EVENT_PROCESS, t_ns);
    struct process_event *record = &event.process;
    record->event = (int)change;
    record->pid = process->pid;
    record->ppid = process->ppid > 0 ? process->ppid : ABSENT;
    record->name = text_of(process->name);
    record->coverage = process->tracking.coverage;
    record->reason = process->tracking.reason;
    if (change == PROCESS_EXIT) {
        record->peak_rss_bytes = process->usage.hwm_bytes;
        record->cpu_ns = process->usage.cpu_ns;
    }
    if (change == PROCESS_EXIT && process->usage.has_stat && process->usage.stat.own_faults > 0) {
        record->system_cpu_ns = process->usage.stat.system_ns;
        record->faults = process->usage.stat.own_faults;
    }
    emit_event(lifecycle->emitter, &event);
}

static void set_name(struct job_process *process, struct text name)
{
    snprintf(process->name, sizeof process->name, "%.*s", TEXT_ARGS(name));
}

static void stop_awaiting(struct tracking *tracking)
{
    tracking->awaiting_load = tracking->environment_lost = tracking->was_seen = false;
    tracking->loader_only = false;
    tracking->seen_reason = UNKNOWN_CHOICE;
    free(tracking->path);
    tracking->path = NULL;
}

/* Says when part of the job runs outside the command's tree, where nothing is sampled: a daemon
 * such as Slurm's has started it, on this machine or another. Some programs are known to ask for
 * that. */
static void note_remote_launcher(struct lifecycle *lifecycle, const char *name)
{
    static const char *const CLIENTS[] = {"srun",  "sbatch", "qsub",   "bsub",   "jsrun",
                                          "aprun", "ssh",    "docker", "kubectl"};
    for (size_t i = 0; lifecycle->elsewhere == ELSEWHERE_NOTHING && i < COUNT_OF(CLIENTS); i++) {
        if (strcmp(name, CLIENTS[i]) != 0)
            continue;
        lifecycle->elsewhere = ELSEWHERE_SUSPECTED;
        emit_note(lifecycle->emitter, NOTE_ELSEWHERE,
                  "What %s starts is no descendant of the command, so its memory and CPU are not "
                  "in these figures, and its calls may be missing. Put benchline in front of the "
                  "program that %s starts.",
                  name, name);
    }
}

/* For a process that reports to benchline and does not descend from the command. */
static void note_outsider(struct lifecycle *lifecycle, const struct job_process *process)
{
    if (lifecycle->elsewhere == ELSEWHERE_SEEN)
        return;
    lifecycle->elsewhere = ELSEWHERE_SEEN;
    emit_note(lifecycle->emitter, NOTE_ELSEWHERE,
              "%s (pid %d) is no descendant of the command: a daemon started it, as for srun. The "
              "memory and CPU of such processes are not in these figures, nor are the calls of "
              "any on other machines. Put benchline directly in front of %s.",
              process->name, process->pid, process->name);
}

static void record_program(struct lifecycle *lifecycle, struct job_process *process, int coverage,
                           int reason, int64_t t_ns)
{
    struct tracking *tracking = &process->tracking;
    stop_awaiting(tracking);
    tracking->coverage = coverage;
    tracking->reason = reason;
    tracking->image = 0;
    tracking->labelled = false;
    tracking->presumed = tracking->forked_only = false;
    process->usage.stat_read_at = 0;
    process->usage.stale[USAGE_STAT] = true;
    process->usage.stat.stack_start = 0;
    emit_change(lifecycle, process, tracking->recorded ? PROCESS_EXEC : PROCESS_START, t_ns);
    tracking->recorded = true;
    note_remote_launcher(lifecycle, process->name);
}

static void await_load_record(const struct lifecycle *lifecycle, struct job_process *process,
                              struct text path, bool environment_lost)
{
    struct tracking *tracking = &process->tracking;
    stop_awaiting(tracking);
    tracking->awaiting_load = true;
    tracking->awaiting_since = lifecycle->emitter->clock();
    tracking->next_look_at = tracking->awaiting_since + FIRST_LOOK_AFTER;
    tracking->environment_lost = environment_lost;
    tracking->path = path.data ? text_copy(path) : NULL;
}

void lifecycle_init(struct lifecycle *lifecycle, struct emitter *emitter, struct tree *tree,
                    struct lifecycle_setting setting)
{
    lifecycle->emitter = emitter;
    lifecycle->tree = tree;
    lifecycle->probe = tree->probe;
    lifecycle->setting = setting;
    if (setting.path)
        await_load_record(lifecycle, tree_find(tree, tree->root), text_of(setting.path), false);
}

/* A fork has its parent's program, and so its coverage. */
static void record_fork(struct lifecycle *lifecycle, struct job_process *process, int64_t t_ns)
{
    const struct job_process *parent = tree_find(lifecycle->tree, process->ppid);
    if (parent && !process->name[0])
        set_name(process, text_of(parent->name));
    if (!parent) /* an orphan: most likely of the command's kind */
        parent = tree_find(lifecycle->tree, lifecycle->tree->root);
    if (parent && parent->tracking.recorded)
        record_program(lifecycle, process, parent->tracking.coverage, parent->tracking.reason,
                       t_ns);
    else
        record_program(lifecycle, process, COVERAGE_PRELOAD, UNKNOWN_CHOICE, t_ns);
    process->tracking.forked_only = true;
}

/* A fork that makes a call or has a child is not about to exec, and its record must come first. */
static void record_waiting_fork(struct lifecycle *lifecycle, struct job_process *process,
                                int64_t t_ns)
{
    const struct tracking *tracking = &process->tracking;
    if (tracking->fork_seen_at && !tracking->recorded && !tracking->awaiting_load)
        record_fork(lifecycle, process, t_ns);
}

/* Whether the tracer would help. That takes a search of the file, so it is remembered. */
static int reason_for_static(struct lifecycle *lifecycle, const char *name, const char *file)
{
    int *reason = map_find(&lifecycle->statics, text_of(name));
    if (reason)
        return *reason;
    struct image image;
    image_inspect(&image, file);
    int found = image.is_static && image.cover == COVER_RELEASED ? REASON_NO_LIBC : REASON_STATIC;
    if ((reason = map_obtain(&lifecycle->statics, text_of(name), sizeof *reason, STATICS_MAX)))
        *reason = found;
    return found;
}

/* What the program's file shows, or UNKNOWN_CHOICE if the shim should have entered it. */
static int reason_in_file(struct lifecycle *lifecycle, const struct job_process *process,
                          bool alive)
{
    struct path link = path_of("/proc/%d/exe", process->pid);
    const char *path = process->tracking.path;
    struct program program = {0};
    lifecycle->probe->inspect(&program, alive || !path ? link.s : path);
    if (program.kind == PROGRAM_DYNAMIC && alive && path) /* a privileged process hides its link */
        lifecycle->probe->inspect(&program, path);
    if (program.kind == PROGRAM_DYNAMIC)
        return UNKNOWN_CHOICE;
    if (program.kind != PROGRAM_STATIC)
        return program.kind == PROGRAM_FOREIGN ? REASON_FOREIGN : REASON_PRIVILEGED;
    if (process->pid == lifecycle->tree->root && !process->tracking.recorded)
        return lifecycle->setting.static_reason;
    return reason_for_static(lifecycle, path && path[0] ? path : process->usage.stat.name,
                             program.image);
}

/* Nothing but /proc names the file of an exec that was not announced, and only while it runs. */
static void await_unannounced(struct lifecycle *lifecycle, struct job_process *process)
{
    await_load_record(lifecycle, process, (struct text){0}, false);
    if (process->gone_at || lifecycle->setting.reason_for_all != UNKNOWN_CHOICE)
        return;
    process->tracking.seen_reason = reason_in_file(lifecycle, process, true);
    /* A process that is exiting has no memory, and so no file, a moment before it is a zombie. */
    struct proc_stat stat;
    process->tracking.was_seen =
        lifecycle->probe->read_stat(process->pid, &stat) && stat.stack_start;
}

static int reason_for(struct lifecycle *lifecycle, const struct job_process *process, bool alive)
{
    const char *path = process->tracking.path;
    int reason = reason_in_file(lifecycle, process, alive);
    if (reason == UNKNOWN_CHOICE)
        reason = process->tracking.seen_reason;
    if (reason != UNKNOWN_CHOICE)
        return reason;
    const struct job_process *parent = tree_find(lifecycle->tree, process->ppid);
    /* The parent may have lost its environment only after it started this process, which then was
     * announced or has the shim. */
    bool parent_lost_it = parent && parent->tracking.reason == REASON_ENVIRONMENT && !path &&
                          !(alive && lifecycle->probe->has_mapped(process->pid, WIRE_SHIM_NAME));
    if (process->tracking.environment_lost || parent_lost_it)
        return REASON_ENVIRONMENT;
    if (alive || path || process->tracking.was_seen)
        return REASON_SILENT;
    const int *namesake = map_find(&lifecycle->statics, text_of(process->usage.stat.name));
    return namesake ? *namesake : REASON_BRIEF;
}

/* Something that happened elsewhere in the job may be why a program has said nothing. */
static int explain_silence(const struct lifecycle *lifecycle, const struct job_process *process,
                           int reason)
{
    struct workspace *workspace = lifecycle->setting.workspace;
    if (reason != REASON_SILENT && reason != REASON_BRIEF)
        return reason;
    if (workspace &&
        workspace_was_missing(workspace, process->tracking.awaiting_since - SURE_AFTER))
        return REASON_FOLDER_REMOVED;
    return lifecycle->any_confined ? REASON_SECCOMP : reason;
}

static void record_uncovered(struct lifecycle *lifecycle, struct job_process *process, int reason,
                             int64_t t_ns)
{
    const char *path = process->tracking.path;
    if (path && path[0])
        set_name(process, text_of(basename(path)));
    else if (process->usage.has_stat)
        set_name(process, text_of(process->usage.stat.name));
    /* The loader alone makes no calls that could be missed. A static program runs anyway. */
    if (process->tracking.loader_only && reason != REASON_STATIC && reason != REASON_NO_LIBC)
        record_program(lifecycle, process, COVERAGE_PRELOAD, UNKNOWN_CHOICE, t_ns);
    else
        record_program(lifecycle, process, COVERAGE_NONE,
                       explain_silence(lifecycle, process, reason), t_ns);
}

static void record_exit(struct lifecycle *lifecycle, struct job_process *process, int64_t t_ns)
{
    if (process->tracking.recorded)
        emit_change(lifecycle, process, PROCESS_EXIT, t_ns);
    lifecycle->recent[process->pid % LIFECYCLE_RECENT] =
        (struct departure){process->pid, lifecycle->emitter->clock()};
    tree_remove(lifecycle->tree, process);
}

static bool left_since(const struct lifecycle *lifecycle, pid_t pid, int64_t clock_ns)
{
    struct departure last = lifecycle->recent[pid % LIFECYCLE_RECENT];
    return last.pid == pid && last.at >= clock_ns;
}

static void hear_load_record(struct lifecycle *lifecycle, struct job_process *process,
                             const struct message *message, int64_t t_ns)
{
    static const struct {
        int coverage;
        int reason;
    } MEANINGS[] = {
        [COVER_PRELOAD] = {COVERAGE_PRELOAD, UNKNOWN_CHOICE},
        [COVER_PTRACE] = {COVERAGE_PTRACE, UNKNOWN_CHOICE},
        [COVER_STRIPPED] = {COVERAGE_NONE, REASON_STRIPPED},
        [COVER_RELEASED] = {COVERAGE_NONE, REASON_NO_LIBC},
        [COVER_NO_REGISTERS] = {COVERAGE_NONE, REASON_NO_REGISTERS},
    };
    CHECK_ROWS(MEANINGS, COVER_COUNT);
    const struct wire_record *record = &message->record;
    struct tracking *tracking = &process->tracking;
    bool already_recorded =
        tracking->presumed || (record->flags & WIRE_FORKED && tracking->recorded);
    tracking->presumed = false;
    if (already_recorded)
        return;
    set_name(process, message->text);
    record_program(lifecycle, process, MEANINGS[record->detail].coverage,
                   MEANINGS[record->detail].reason, t_ns);
    tracking->forked_only = record->flags & WIRE_FORKED;
}

void lifecycle_hear(struct lifecycle *lifecycle, const struct message *message, int64_t t_ns)
{
    const struct wire_record *record = &message->record;
    struct job_process *process = tree_find(lifecycle->tree, record->pid);
    /* The parent announces it only once posix_spawn has returned, so the child may have been
     * quicker. */
    if (record->kind == WIRE_SPAWN &&
        (process ? process->tracking.recorded && !process->tracking.forked_only
                 : left_since(lifecycle, record->pid, record->start_ns)))
        return;
    if (!process)
        process = tree_add(lifecycle->tree, record->pid, (pid_t)record->result);
    struct job_process *parent = tree_find(lifecycle->tree, process->ppid);
    if (parent)
        record_waiting_fork(lifecycle, parent, t_ns);

    if (record->kind == WIRE_LOADED) {
        hear_load_record(lifecycle, process, message, t_ns);
    } else if (record->kind != WIRE_EXEC_FAILED) {
        process->tracking.presumed = false;
        await_load_record(lifecycle, process, message->text, record->flags & WIRE_ENV_LOST);
        process->tracking.loader_only = record->flags & WIRE_LOADER_ONLY;
    } else {
        stop_awaiting(&process->tracking);
    }
}

void lifecycle_heard_from(struct lifecycle *lifecycle, pid_t pid, int64_t t_ns)
{
    struct job_process *known = tree_find(lifecycle->tree, pid);
    if (known)
        record_waiting_fork(lifecycle, known, t_ns);
    if (known || left_since(lifecycle, pid, lifecycle->emitter->clock() - SURE_AFTER))
        return;
    struct job_process *process = tree_add(lifecycle->tree, pid, 0);
    struct proc_stat stat;
    if (lifecycle->tree->has_proc && lifecycle->probe->read_stat(pid, &stat)) {
        process->ppid = stat.ppid;
        set_name(process, text_of(stat.name));
    }
    record_program(lifecycle, process, COVERAGE_PRELOAD, UNKNOWN_CHOICE, t_ns);
    process->tracking.forked_only = true;
}

/* An exec that nobody announced: by a static program, or by a raw system call. */
static bool has_new_image(const struct job_process *process)
{
    const struct proc_stat *stat = &process->usage.stat;
    const struct tracking *tracking = &process->tracking;
    if (!process->usage.has_stat || !stat->stack_start || process->gone_at)
        return false;
    return tracking->image ? stat->stack_start != tracking->image
                           : tracking->forked_only && !stat->forked_only;
}

static bool needs_attention(const struct job_process *process)
{
    const struct tracking *tracking = &process->tracking;
    return process->gone_at || !tracking->recorded || tracking->awaiting_load ||
           has_new_image(process) || (!tracking->image && process->usage.stat.stack_start);
}

bool lifecycle_unsettled(const struct lifecycle *lifecycle)
{
    map_each (const struct job_process, process, &lifecycle->tree->processes)
        if (needs_attention(process))
            return true;
    return false;
}

static bool is_connected(const struct lifecycle *lifecycle, pid_t pid)
{
    return lifecycle->probe->has_mapped(pid,
                                        path_of("%s/" WIRE_PAGE_NAME, lifecycle->setting.folder).s);
}

static void judge_silence(struct lifecycle *lifecycle, struct job_process *process, int64_t now,
                          bool final)
{
    const struct tracking *tracking = &process->tracking;
    int64_t t_ns = emitter_time(lifecycle->emitter, now);
    int64_t waited = now - tracking->awaiting_since;
    bool alive = process->verified && !process->gone_at;
    bool sure = final || waited >= SURE_AFTER || (process->gone_at && process->verified);
    if ((!sure && !alive) || (alive && !final && now < tracking->next_look_at))
        return;
    process->tracking.next_look_at = now + max64(waited / 2, FIRST_LOOK_AFTER);

    /* Its load record may have been lost, or have had another pid. */
    if (alive && (sure || !tracking->path) && is_connected(lifecycle, process->pid)) {
        if (process->usage.has_stat)
            set_name(process, text_of(process->usage.stat.name));
        record_program(lifecycle, process, COVERAGE_PRELOAD, UNKNOWN_CHOICE, t_ns);
        process->tracking.presumed = true;
        return;
    }
    int reason = reason_for(lifecycle, process, alive);
    bool still_loading = alive && !final && reason == REASON_SILENT && waited < LOADING_AT_MOST &&
                         lifecycle->probe->has_mapped(process->pid, WIRE_SHIM_NAME);
    if (!still_loading && (sure || (reason != REASON_SILENT && !lifecycle->setting.traced)))
        record_uncovered(lifecycle, process, reason, t_ns);
}

/* A process that reports but is no descendant is marked as gone, so that it is not sampled. Its
 * exit record must still wait for its real end. */
static bool lives_outside_tree(struct lifecycle *lifecycle, struct job_process *process,
                               int64_t now)
{
    const struct children *children = lifecycle->tree->children;
    if (process->verified || !children || !lifecycle->probe->is_process(process->pid))
        return false;
    if (process->tracking.outside)
        return true;
    /* A pid from another pid namespace may be one of benchline's own here. */
    if (process->pid == getpid() || children_is_excluded(children, process->pid) ||
        !is_connected(lifecycle, process->pid))
        return false;
    /* Its parent may have been dying at the first look. */
    tree_verify(lifecycle->tree, process, now);
    process->tracking.outside = !process->verified;
    if (process->tracking.outside)
        note_outsider(lifecycle, process);
    return true;
}

/* Most forks exec at once. Waiting for that gives them one record, under the right name. */
static bool may_exec_soon(struct job_process *process, int64_t now)
{
    if (!process->tracking.fork_seen_at)
        process->tracking.fork_seen_at = now;
    return !process->gone_at && process->usage.cpu_ns < FORK_AT_WORK_FROM &&
           now - process->tracking.fork_seen_at < FIRST_LOOK_AFTER;
}

static void settle_process(struct lifecycle *lifecycle, struct job_process *process, int64_t now,
                           bool final)
{
    struct tracking *tracking = &process->tracking;
    const struct usage *usage = &process->usage;
    int64_t t_ns = emitter_time(lifecycle->emitter, now);
    if (!tracking->recorded && !tracking->awaiting_load) {
        struct job_process *parent = tree_find(lifecycle->tree, process->ppid);
        if (parent)
            record_waiting_fork(lifecycle, parent, t_ns);
        bool forked = !usage->has_stat || usage->stat.forked_only;
        if (!forked || lifecycle->setting.reason_for_all != UNKNOWN_CHOICE)
            await_unannounced(lifecycle, process);
        else if (final || ((!parent || parent->tracking.recorded) && !may_exec_soon(process, now)))
            record_fork(lifecycle, process, t_ns);
    } else if (!tracking->awaiting_load && has_new_image(process)) {
        await_unannounced(lifecycle, process);
    } else if (!tracking->awaiting_load && !tracking->image) {
        tracking->image = usage->stat.stack_start;
    }

    if (tracking->awaiting_load && lifecycle->setting.reason_for_all != UNKNOWN_CHOICE)
        record_uncovered(lifecycle, process, lifecycle->setting.reason_for_all, t_ns);
    else if (tracking->awaiting_load)
        judge_silence(lifecycle, process, now, final);
    if (process->gone_at && !tracking->awaiting_load &&
        !lives_outside_tree(lifecycle, process, now))
        record_exit(lifecycle, process, t_ns);
}

void lifecycle_settle(struct lifecycle *lifecycle, int64_t now, bool final)
{
    for (struct job_process *process = map_first(&lifecycle->tree->processes), *next; process;
         process = next) {
        next = map_next(process);
        if (needs_attention(process))
            settle_process(lifecycle, process, now, final);
    }
    if (final)
        map_free(&lifecycle->statics);
}
