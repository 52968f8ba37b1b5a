/* Decides each process's coverage. */
#include "sources/watch/lifecycle.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "inspect/program.h"

/* How long a program may take to say hello before /proc is asked why it does not. */
#define FIRST_LOOK_AFTER (50 * MILLISECOND)
/* An announced exec may not have happened yet; and a pid that looks gone may be one from inside
 * another pid namespace. Neither lasts this long. */
#define SURE_AFTER SECOND
#define LOADING_AT_MOST (300 * SECOND) /* large libraries, from a busy file server */

void lifecycle_init(struct lifecycle *lifecycle, struct emitter *emitter, struct tree *tree)
{
    *lifecycle = (struct lifecycle){.emitter = emitter,
                                    .tree = tree,
                                    .folder = "",
                                    .reason_for_all = UNKNOWN_CHOICE,
                                    .static_reason = REASON_STATIC};
}

static void emit_change(struct lifecycle *lifecycle, const struct member *member,
                        enum process_change change, int64_t t_ns)
{
    struct event event;
    event_init(&event, EVENT_PROCESS, t_ns);
    struct process_event *process = &event.process;
    process->change = (int)change;
    process->pid = member->pid;
    process->ppid = member->ppid > 0 ? member->ppid : ABSENT;
    process->name = text_of(member->name);
    process->coverage = member->tracking.coverage;
    process->reason = member->tracking.reason;
    if (change == PROCESS_EXIT) {
        process->peak_rss_bytes = member->usage.hwm_bytes;
        process->cpu_ns = member->usage.cpu_ns;
    }
    emit_event(lifecycle->emitter, &event);
}

static void set_name(struct member *member, struct text name)
{
    snprintf(member->name, sizeof member->name, "%.*s", TEXT_ARGS(name));
}

static void stop_awaiting(struct tracking *tracking)
{
    tracking->awaiting_hello = tracking->environment_lost = false;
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
    tracking->presumed = tracking->forked_only = false;
    member->usage.stat_read_at = 0;
    member->usage.stale[USAGE_STAT] = true;
    member->usage.stat.stack_start = 0;
    emit_change(lifecycle, member, tracking->recorded ? PROCESS_EXEC : PROCESS_START, t_ns);
    tracking->recorded = true;
    elsewhere_check_name(&lifecycle->elsewhere, lifecycle->emitter, member->name);
}

static void await_hello(struct member *member, struct text path, bool environment_lost)
{
    struct tracking *tracking = &member->tracking;
    stop_awaiting(tracking);
    tracking->awaiting_hello = true;
    tracking->awaiting_since = clock_now();
    tracking->next_look_at = tracking->awaiting_since + FIRST_LOOK_AFTER;
    tracking->environment_lost = environment_lost;
    tracking->path = path.data ? text_copy(path) : NULL;
}

void lifecycle_expect_root(struct lifecycle *lifecycle, const char *path)
{
    await_hello(tree_find(lifecycle->tree, lifecycle->tree->root), text_of(path), false);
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

static int reason_for(const struct lifecycle *lifecycle, const struct member *member, bool alive)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", member->pid);
    const char *path = member->tracking.path;
    struct program program;
    program_inspect(&program, alive || !path ? link : path);
    if (program.kind == PROGRAM_DYNAMIC && alive && path) /* a privileged process hides its link */
        program_inspect(&program, path);
    if (program.kind == PROGRAM_STATIC)
        return member->pid == lifecycle->tree->root && !member->tracking.recorded
                   ? lifecycle->static_reason
                   : REASON_STATIC;
    if (program.kind != PROGRAM_DYNAMIC)
        return program.kind == PROGRAM_FOREIGN ? REASON_FOREIGN : REASON_PRIVILEGED;
    const struct member *parent = tree_find(lifecycle->tree, member->ppid);
    /* One that was announced, or has the shim, may have been started before its parent's loss. */
    bool parent_lost_it = parent && parent->tracking.reason == REASON_ENVIRONMENT && !path &&
                          !(alive && proc_has_mapped(member->pid, WIRE_SHIM_NAME));
    return member->tracking.environment_lost || parent_lost_it ? REASON_ENVIRONMENT : REASON_SILENT;
}

static void record_uncovered(struct lifecycle *lifecycle, struct member *member, int reason,
                             int64_t t_ns)
{
    const char *path = member->tracking.path;
    if (path && path[0])
        set_name(member, text_of(strrchr(path, '/') ? strrchr(path, '/') + 1 : path));
    else if (member->usage.has_stat)
        set_name(member, text_of(member->usage.stat.name));
    record_program(lifecycle, member, COVERAGE_NONE, reason, t_ns);
}

static void record_exit(struct lifecycle *lifecycle, struct member *member, int64_t t_ns)
{
    if (member->tracking.recorded)
        emit_change(lifecycle, member, PROCESS_EXIT, t_ns);
    lifecycle->recent[member->pid % LIFECYCLE_RECENT].pid = member->pid;
    lifecycle->recent[member->pid % LIFECYCLE_RECENT].at = clock_now();
    tree_remove(lifecycle->tree, member);
}

static bool left_since(const struct lifecycle *lifecycle, pid_t pid, int64_t clock_ns)
{
    return lifecycle->recent[pid % LIFECYCLE_RECENT].pid == pid &&
           lifecycle->recent[pid % LIFECYCLE_RECENT].at >= clock_ns;
}

static void hear_hello(struct lifecycle *lifecycle, struct member *member,
                       const struct message *message, int64_t t_ns)
{
    static const int COVERAGE[COVER_COUNT] = {COVERAGE_PRELOAD, COVERAGE_PTRACE, COVERAGE_NONE,
                                              COVERAGE_NONE, COVERAGE_NONE};
    static const int REASON[COVER_COUNT] = {UNKNOWN_CHOICE, UNKNOWN_CHOICE, REASON_STRIPPED,
                                            REASON_NO_LIBC, REASON_NO_REGISTERS};
    const struct wire_record *record = &message->record;
    struct tracking *tracking = &member->tracking;
    bool old_news = tracking->presumed || (record->flags & WIRE_FORKED && tracking->recorded);
    tracking->presumed = false;
    if (old_news)
        return;
    set_name(member, message->text);
    record_program(lifecycle, member, COVERAGE[record->detail], REASON[record->detail], t_ns);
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

    if (record->kind == WIRE_HELLO) {
        hear_hello(lifecycle, member, message, t_ns);
    } else if (record->kind != WIRE_EXEC_FAILED) {
        member->tracking.presumed = false;
        await_hello(member, message->text, record->flags & WIRE_ENV_LOST);
    } else {
        stop_awaiting(&member->tracking);
    }
}

void lifecycle_heard_from(struct lifecycle *lifecycle, pid_t pid, int64_t t_ns)
{
    if (tree_find(lifecycle->tree, pid) || left_since(lifecycle, pid, clock_now() - SURE_AFTER))
        return;
    struct member *member = tree_add(lifecycle->tree, pid, 0);
    struct proc_stat stat;
    if (lifecycle->tree->has_proc && proc_read_stat(pid, &stat)) {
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

bool lifecycle_unsettled(const struct lifecycle *lifecycle)
{
    map_each (const struct member, member, &lifecycle->tree->members)
        if (needs_attention(member))
            return true;
    return false;
}

static bool is_connected(const struct lifecycle *lifecycle, pid_t pid)
{
    char page[WIRE_FOLDER_MAX + 16];
    snprintf(page, sizeof page, "%s/" WIRE_PAGE_NAME, lifecycle->folder);
    return proc_has_mapped(pid, page);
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
                         proc_has_mapped(member->pid, WIRE_SHIM_NAME);
    if (!still_loading && (sure || (reason != REASON_SILENT && !lifecycle->traced)))
        record_uncovered(lifecycle, member, reason, t_ns);
}

/* For a member that counts as gone, as does one that /proc did not show to be in the tree. */
static bool lives_on(struct lifecycle *lifecycle, struct member *member, int64_t now)
{
    const struct children *children = lifecycle->tree->children;
    if (member->verified || !children || !usage_is_process(member->pid))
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

static void settle_member(struct lifecycle *lifecycle, struct member *member, int64_t now,
                          bool final)
{
    struct tracking *tracking = &member->tracking;
    const struct usage *usage = &member->usage;
    int64_t t_ns = emitter_time(lifecycle->emitter, now);
    if (!tracking->recorded && !tracking->awaiting_hello) {
        const struct member *parent = tree_find(lifecycle->tree, member->ppid);
        bool forked = !usage->has_stat || usage->stat.forked_only;
        if (!forked || lifecycle->reason_for_all != UNKNOWN_CHOICE)
            await_hello(member, (struct text){0}, false);
        else if (!parent || parent->tracking.recorded || final)
            record_fork(lifecycle, member, t_ns);
    } else if (!tracking->awaiting_hello && has_new_image(member)) {
        await_hello(member, (struct text){0}, false);
    } else if (!tracking->awaiting_hello && !tracking->image) {
        tracking->image = usage->stat.stack_start;
    }

    if (tracking->awaiting_hello && lifecycle->reason_for_all != UNKNOWN_CHOICE)
        record_uncovered(lifecycle, member, lifecycle->reason_for_all, t_ns);
    else if (tracking->awaiting_hello)
        judge_silence(lifecycle, member, now, final);
    if (member->gone_at && !tracking->awaiting_hello && !lives_on(lifecycle, member, now))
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
}
