/* Decides each process's coverage, from what it says and from what /proc shows.
 *
 * A covered program says hello as it loads, and announces each exec and spawn. An announcement, or
 * a new program that /proc shows, makes the member await a hello. Its record is written when:
 *
 * - The hello comes. It is covered.
 * - /proc shows why none will: the file is static, privileged or foreign, or the environment was
 *   lost. That is looked up at growing intervals, and under the tracer only after SURE_AFTER, since
 *   the tracer may yet speak for a static program.
 * - It has ended, or SURE_AFTER has passed and the shim is not mapped. It is "silent".
 * - It has the launcher's page mapped. Its hello was lost or bore a pid of another namespace, so it
 *   is presumed covered, and a late hello makes no second record.
 *
 * A fork runs its parent's program and takes over its coverage with no hello.
 *
 * News comes out of order: a spawned child can say hello, and even end, before its parent has
 * announced it, and a call can come from a process that has been removed. `recent` remembers who
 * has just left, so that such news starts no new process. */
#include "sources/watch/lifecycle.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "inspect/job/program.h"
#include "sources/ptrace/image.h"

/* How long a program may take to say hello before /proc is asked why it does not. */
#define FIRST_LOOK_AFTER (50 * MILLISECOND)
/* An announced exec may not have happened yet; and a pid that looks gone may be one from inside
 * another pid namespace. Neither lasts this long. */
#define SURE_AFTER SECOND
#define FORK_AT_WORK_FROM (5 * MILLISECOND) /* of CPU time */
#define STATICS_MAX 1000
#define LOADING_AT_MOST (300 * SECOND) /* large libraries, from a busy file server */

static void emit_change(struct lifecycle *lifecycle, const struct member *member,
                        enum process_change change, int64_t t_ns)
{
    struct event event = event_blank(EVENT_PROCESS, t_ns);
    struct process_event *process = &event.process;
    process->event = (int)change;
    process->pid = member->pid;
    process->ppid = member->ppid > 0 ? member->ppid : ABSENT;
    process->name = text_of(member->name);
    process->coverage = member->tracking.coverage;
    process->reason = member->tracking.reason;
    if (change == PROCESS_EXIT) {
        process->peak_rss_bytes = member->usage.hwm_bytes;
        process->cpu_ns = member->usage.cpu_ns;
    }
    if (change == PROCESS_EXIT && member->usage.has_stat && member->usage.stat.own_faults > 0) {
        process->system_cpu_ns = member->usage.stat.system_ns;
        process->faults = member->usage.stat.own_faults;
    }
    emit_event(lifecycle->emitter, &event);
}

static void set_name(struct member *member, struct text name)
{
    snprintf(member->name, sizeof member->name, "%.*s", TEXT_ARGS(name));
}

static void stop_awaiting(struct tracking *tracking)
{
    tracking->awaiting_hello = tracking->environment_lost = tracking->was_seen = false;
    tracking->seen_reason = UNKNOWN_CHOICE;
    free(tracking->path);
    tracking->path = NULL;
}

static void record_program(struct lifecycle *lifecycle, struct member *member, int coverage,
                           int reason, int64_t t_ns)
{
    struct tracking *tracking = &member->tracking;
    stop_awaiting(tracking);
    tracking->coverage = coverage;
    tracking->reason = reason;
    tracking->image = 0;
    tracking->labelled = false;
    tracking->presumed = tracking->forked_only = false;
    member->usage.stat_read_at = 0;
    member->usage.stale[USAGE_STAT] = true;
    member->usage.stat.stack_start = 0;
    emit_change(lifecycle, member, tracking->recorded ? PROCESS_EXEC : PROCESS_START, t_ns);
    tracking->recorded = true;
    elsewhere_check_name(&lifecycle->elsewhere, lifecycle->emitter, member->name);
}

static void await_hello(const struct lifecycle *lifecycle, struct member *member, struct text path,
                        bool environment_lost)
{
    struct tracking *tracking = &member->tracking;
    stop_awaiting(tracking);
    tracking->awaiting_hello = true;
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
        await_hello(lifecycle, tree_find(tree, tree->root), text_of(setting.path), false);
}

/* A fork has its parent's program, and so its coverage. */
static void record_fork(struct lifecycle *lifecycle, struct member *member, int64_t t_ns)
{
    const struct member *parent = tree_find(lifecycle->tree, member->ppid);
    if (parent && !member->name[0])
        set_name(member, text_of(parent->name));
    if (!parent) /* an orphan: most likely of the command's kind */
        parent = tree_find(lifecycle->tree, lifecycle->tree->root);
    if (parent && parent->tracking.recorded)
        record_program(lifecycle, member, parent->tracking.coverage, parent->tracking.reason, t_ns);
    else
        record_program(lifecycle, member, COVERAGE_PRELOAD, UNKNOWN_CHOICE, t_ns);
    member->tracking.forked_only = true;
}

/* A fork that makes a call or has a child is not about to exec, and its record must come first. */
static void record_waiting_fork(struct lifecycle *lifecycle, struct member *member, int64_t t_ns)
{
    const struct tracking *tracking = &member->tracking;
    if (tracking->fork_seen_at && !tracking->recorded && !tracking->awaiting_hello)
        record_fork(lifecycle, member, t_ns);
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
static int reason_in_file(struct lifecycle *lifecycle, const struct member *member, bool alive)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", member->pid);
    const char *path = member->tracking.path;
    struct program program = {0};
    lifecycle->probe->inspect(&program, alive || !path ? link : path);
    if (program.kind == PROGRAM_DYNAMIC && alive && path) /* a privileged process hides its link */
        lifecycle->probe->inspect(&program, path);
    if (program.kind == PROGRAM_DYNAMIC)
        return UNKNOWN_CHOICE;
    if (program.kind != PROGRAM_STATIC)
        return program.kind == PROGRAM_FOREIGN ? REASON_FOREIGN : REASON_PRIVILEGED;
    if (member->pid == lifecycle->tree->root && !member->tracking.recorded)
        return lifecycle->setting.static_reason;
    return reason_for_static(lifecycle, path && path[0] ? path : member->usage.stat.name,
                             program.image);
}

/* Nothing but /proc names the file of an exec that was not announced, and only while it runs. */
static void await_unannounced(struct lifecycle *lifecycle, struct member *member)
{
    await_hello(lifecycle, member, (struct text){0}, false);
    if (member->gone_at || lifecycle->setting.reason_for_all != UNKNOWN_CHOICE)
        return;
    member->tracking.seen_reason = reason_in_file(lifecycle, member, true);
    member->tracking.was_seen = tree_state(lifecycle->tree, member);
}

static int reason_for(struct lifecycle *lifecycle, const struct member *member, bool alive)
{
    const char *path = member->tracking.path;
    int reason = reason_in_file(lifecycle, member, alive);
    if (reason == UNKNOWN_CHOICE)
        reason = member->tracking.seen_reason;
    if (reason != UNKNOWN_CHOICE)
        return reason;
    const struct member *parent = tree_find(lifecycle->tree, member->ppid);
    /* The parent may have lost its environment only after it started this process, which then was
     * announced or has the shim. */
    bool parent_lost_it = parent && parent->tracking.reason == REASON_ENVIRONMENT && !path &&
                          !(alive && lifecycle->probe->has_mapped(member->pid, WIRE_SHIM_NAME));
    if (member->tracking.environment_lost || parent_lost_it)
        return REASON_ENVIRONMENT;
    if (alive || path || member->tracking.was_seen)
        return REASON_SILENT;
    const int *namesake = map_find(&lifecycle->statics, text_of(member->usage.stat.name));
    return namesake ? *namesake : REASON_BRIEF;
}

/* Something that happened elsewhere in the job may be why a program has said nothing. */
static int explain_silence(const struct lifecycle *lifecycle, const struct member *member,
                           int reason)
{
    struct workspace *workspace = lifecycle->setting.workspace;
    if (reason != REASON_SILENT && reason != REASON_BRIEF)
        return reason;
    if (workspace && workspace_was_missing(workspace, member->tracking.awaiting_since - SURE_AFTER))
        return REASON_FOLDER_REMOVED;
    return lifecycle->any_confined ? REASON_SECCOMP : reason;
}

static void record_uncovered(struct lifecycle *lifecycle, struct member *member, int reason,
                             int64_t t_ns)
{
    const char *path = member->tracking.path;
    if (path && path[0])
        set_name(member, text_of(basename(path)));
    else if (member->usage.has_stat)
        set_name(member, text_of(member->usage.stat.name));
    record_program(lifecycle, member, COVERAGE_NONE, explain_silence(lifecycle, member, reason),
                   t_ns);
}

static void record_exit(struct lifecycle *lifecycle, struct member *member, int64_t t_ns)
{
    if (member->tracking.recorded)
        emit_change(lifecycle, member, PROCESS_EXIT, t_ns);
    lifecycle->recent[member->pid % LIFECYCLE_RECENT] =
        (struct departure){member->pid, lifecycle->emitter->clock()};
    tree_remove(lifecycle->tree, member);
}

static bool left_since(const struct lifecycle *lifecycle, pid_t pid, int64_t clock_ns)
{
    struct departure last = lifecycle->recent[pid % LIFECYCLE_RECENT];
    return last.pid == pid && last.at >= clock_ns;
}

static void hear_hello(struct lifecycle *lifecycle, struct member *member,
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
    struct tracking *tracking = &member->tracking;
    bool already_recorded =
        tracking->presumed || (record->flags & WIRE_FORKED && tracking->recorded);
    tracking->presumed = false;
    if (already_recorded)
        return;
    set_name(member, message->text);
    record_program(lifecycle, member, MEANINGS[record->detail].coverage,
                   MEANINGS[record->detail].reason, t_ns);
    tracking->forked_only = record->flags & WIRE_FORKED;
}

void lifecycle_hear(struct lifecycle *lifecycle, const struct message *message, int64_t t_ns)
{
    const struct wire_record *record = &message->record;
    struct member *member = tree_find(lifecycle->tree, record->pid);
    /* The parent speaks only once posix_spawn has returned, so the child may have been quicker. */
    if (record->kind == WIRE_SPAWN &&
        (member ? member->tracking.recorded && !member->tracking.forked_only
                : left_since(lifecycle, record->pid, record->start_ns)))
        return;
    if (!member)
        member = tree_add(lifecycle->tree, record->pid, (pid_t)record->result);
    struct member *parent = tree_find(lifecycle->tree, member->ppid);
    if (parent)
        record_waiting_fork(lifecycle, parent, t_ns);

    if (record->kind == WIRE_HELLO) {
        hear_hello(lifecycle, member, message, t_ns);
    } else if (record->kind != WIRE_EXEC_FAILED) {
        member->tracking.presumed = false;
        await_hello(lifecycle, member, message->text, record->flags & WIRE_ENV_LOST);
    } else {
        stop_awaiting(&member->tracking);
    }
}

void lifecycle_heard_from(struct lifecycle *lifecycle, pid_t pid, int64_t t_ns)
{
    struct member *known = tree_find(lifecycle->tree, pid);
    if (known)
        record_waiting_fork(lifecycle, known, t_ns);
    if (known || left_since(lifecycle, pid, lifecycle->emitter->clock() - SURE_AFTER))
        return;
    struct member *member = tree_add(lifecycle->tree, pid, 0);
    struct proc_stat stat;
    if (lifecycle->tree->has_proc && lifecycle->probe->read_stat(pid, &stat)) {
        member->ppid = stat.ppid;
        set_name(member, text_of(stat.name));
    }
    record_program(lifecycle, member, COVERAGE_PRELOAD, UNKNOWN_CHOICE, t_ns);
    member->tracking.forked_only = true;
}

/* An exec that nobody announced: by a static program, or by a raw system call. */
static bool has_new_image(const struct member *member)
{
    const struct proc_stat *stat = &member->usage.stat;
    const struct tracking *tracking = &member->tracking;
    if (!member->usage.has_stat || !stat->stack_start || member->gone_at)
        return false;
    return tracking->image ? stat->stack_start != tracking->image
                           : tracking->forked_only && !stat->forked_only;
}

static bool needs_attention(const struct member *member)
{
    const struct tracking *tracking = &member->tracking;
    return member->gone_at || !tracking->recorded || tracking->awaiting_hello ||
           has_new_image(member) || (!tracking->image && member->usage.stat.stack_start);
}

EACH_TICK bool lifecycle_unsettled(const struct lifecycle *lifecycle)
{
    map_each (const struct member, member, &lifecycle->tree->members)
        if (needs_attention(member))
            return true;
    return false;
}

static bool is_connected(const struct lifecycle *lifecycle, pid_t pid)
{
    char page[WIRE_FOLDER_MAX + 16];
    snprintf(page, sizeof page, "%s/" WIRE_PAGE_NAME, lifecycle->setting.folder);
    return lifecycle->probe->has_mapped(pid, page);
}

static void judge_silence(struct lifecycle *lifecycle, struct member *member, int64_t now,
                          bool final)
{
    const struct tracking *tracking = &member->tracking;
    int64_t t_ns = emitter_time(lifecycle->emitter, now);
    int64_t waited = now - tracking->awaiting_since;
    bool alive = member->verified && !member->gone_at;
    bool sure = final || waited >= SURE_AFTER || (member->gone_at && member->verified);
    if ((!sure && !alive) || (alive && !final && now < tracking->next_look_at))
        return;
    member->tracking.next_look_at = now + max64(waited / 2, FIRST_LOOK_AFTER);

    /* Its hello may have been lost, or have borne another pid. */
    if (alive && (sure || !tracking->path) && is_connected(lifecycle, member->pid)) {
        if (member->usage.has_stat)
            set_name(member, text_of(member->usage.stat.name));
        record_program(lifecycle, member, COVERAGE_PRELOAD, UNKNOWN_CHOICE, t_ns);
        member->tracking.presumed = true;
        return;
    }
    int reason = reason_for(lifecycle, member, alive);
    bool still_loading = alive && !final && reason == REASON_SILENT && waited < LOADING_AT_MOST &&
                         lifecycle->probe->has_mapped(member->pid, WIRE_SHIM_NAME);
    if (!still_loading && (sure || (reason != REASON_SILENT && !lifecycle->setting.traced)))
        record_uncovered(lifecycle, member, reason, t_ns);
}

/* A process that reports but is no descendant is marked as gone, so that it is not sampled. Its
 * exit record must still wait for its real end. */
static bool lives_outside_tree(struct lifecycle *lifecycle, struct member *member, int64_t now)
{
    const struct children *children = lifecycle->tree->children;
    if (member->verified || !children || !lifecycle->probe->is_process(member->pid))
        return false;
    if (member->tracking.outside)
        return true;
    /* A pid from another pid namespace may be one of benchline's own here. */
    if (member->pid == getpid() || children_is_excluded(children, member->pid) ||
        !is_connected(lifecycle, member->pid))
        return false;
    /* Its parent may have been dying at the first look. */
    tree_verify(lifecycle->tree, member, now);
    member->tracking.outside = !member->verified;
    if (member->tracking.outside)
        elsewhere_seen(&lifecycle->elsewhere, lifecycle->emitter, member);
    return true;
}

/* Most forks exec at once. Waiting for that gives them one record, under the right name. */
static bool may_exec_soon(struct member *member, int64_t now)
{
    if (!member->tracking.fork_seen_at)
        member->tracking.fork_seen_at = now;
    return !member->gone_at && member->usage.cpu_ns < FORK_AT_WORK_FROM &&
           now - member->tracking.fork_seen_at < FIRST_LOOK_AFTER;
}

static void settle_member(struct lifecycle *lifecycle, struct member *member, int64_t now,
                          bool final)
{
    struct tracking *tracking = &member->tracking;
    const struct usage *usage = &member->usage;
    int64_t t_ns = emitter_time(lifecycle->emitter, now);
    if (!tracking->recorded && !tracking->awaiting_hello) {
        struct member *parent = tree_find(lifecycle->tree, member->ppid);
        if (parent)
            record_waiting_fork(lifecycle, parent, t_ns);
        bool forked = !usage->has_stat || usage->stat.forked_only;
        if (!forked || lifecycle->setting.reason_for_all != UNKNOWN_CHOICE)
            await_unannounced(lifecycle, member);
        else if (final || ((!parent || parent->tracking.recorded) && !may_exec_soon(member, now)))
            record_fork(lifecycle, member, t_ns);
    } else if (!tracking->awaiting_hello && has_new_image(member)) {
        await_unannounced(lifecycle, member);
    } else if (!tracking->awaiting_hello && !tracking->image) {
        tracking->image = usage->stat.stack_start;
    }

    if (tracking->awaiting_hello && lifecycle->setting.reason_for_all != UNKNOWN_CHOICE)
        record_uncovered(lifecycle, member, lifecycle->setting.reason_for_all, t_ns);
    else if (tracking->awaiting_hello)
        judge_silence(lifecycle, member, now, final);
    if (member->gone_at && !tracking->awaiting_hello && !lives_outside_tree(lifecycle, member, now))
        record_exit(lifecycle, member, t_ns);
}

void lifecycle_settle(struct lifecycle *lifecycle, int64_t now, bool final)
{
    for (struct member *member = map_first(&lifecycle->tree->members), *next; member;
         member = next) {
        next = map_next(member);
        if (needs_attention(member))
            settle_member(lifecycle, member, now, final);
    }
    if (final)
        map_free(&lifecycle->statics);
}
