/* A job that exists only in the test: its clock, its processes and what /proc would say of them. */
#ifndef TESTS_UNIT_JOB_H
#define TESTS_UNIT_JOB_H

#include <unistd.h>

#include "sources/watch/watch.h"
#include "tests/unit/check.h"

#define MS MILLISECOND
#define ROOT 5000000 /* above any real pid */
#define PROCESSES 40
#define EVENTS_MAX 4096
#define WORKSPACE "/benchline-test"

struct fake_process {
    bool alive;
    struct proc_stat stat;
    int64_t rss_bytes;
    int64_t cpu_ns;
    enum program_kind kind;
    bool has_shim;
    bool connected;
    int readings;
};

static struct {
    int64_t now;
    int64_t launcher_cpu_ns;
    int64_t reading_cost_ns; /* of the launcher's CPU time, for each process */
    int64_t hold_up_ns;      /* passes during the next reading */
    struct fake_process processes[PROCESSES];
    struct children children;
    struct gpu gpu;
    struct emitter emitter;
    struct watch watch;
    struct event events[EVENTS_MAX]; /* without their texts */
    char texts[EVENTS_MAX][32];      /* a line, a name or a note's code */
    size_t count;
} job;

static inline struct fake_process *process_of(pid_t pid)
{
    static struct fake_process nobody;
    return pid >= ROOT && pid < ROOT + PROCESSES ? &job.processes[pid - ROOT] : &nobody;
}

static inline int64_t fake_clock(void)
{
    return job.now;
}

static inline int64_t fake_cpu_used(void)
{
    return job.launcher_cpu_ns;
}

static inline bool fake_is_process(pid_t pid)
{
    return process_of(pid)->alive;
}

static inline bool fake_read_stat(pid_t pid, struct proc_stat *stat)
{
    *stat = process_of(pid)->stat;
    return process_of(pid)->alive;
}

static inline bool fake_has_mapped(pid_t pid, const char *part)
{
    return strstr(part, WORKSPACE) ? process_of(pid)->connected : process_of(pid)->has_shim;
}

/* A path is /proc/PID/exe, or /static for a static program. */
static inline void fake_inspect(struct program *program, const char *path)
{
    bool by_pid = !strncmp(path, "/proc/", strlen("/proc/"));
    program->kind = by_pid ? process_of((pid_t)proc_column(path + strlen("/proc/"), 0))->kind
                    : strcmp(path, "/static") ? PROGRAM_DYNAMIC
                                              : PROGRAM_STATIC;
}

static inline bool fake_refresh(struct usage *usage, const struct usage_pace *pace)
{
    struct fake_process *process = process_of(usage->pid);
    process->readings++;
    job.launcher_cpu_ns += job.reading_cost_ns;
    job.now += job.hold_up_ns;
    job.hold_up_ns = 0;
    if (!process->alive)
        return false;
    if (process->cpu_ns != usage->cpu_ns)
        usage->ran_at = pace->now;
    usage->has_stat = true;
    usage->stat = process->stat;
    usage->cpu_ns = process->cpu_ns;
    usage->rss_bytes = process->rss_bytes;
    return true;
}

static inline void fake_detail(struct usage *usage, const struct usage_pace *pace)
{
    (void)pace;
    usage->anon_bytes = usage->rss_bytes;
}

static inline void keep_event(void *context, const struct event *event)
{
    (void)context;
    CHECK(job.count < EVENTS_MAX);
    struct text text = event->type == EVENT_LINE      ? event->line.text
                       : event->type == EVENT_PROCESS ? event->process.name
                       : event->type == EVENT_CALL    ? event->call.op
                       : event->type == EVENT_NOTE    ? event->note.code
                                                      : (struct text){0};
    snprintf(job.texts[job.count], sizeof job.texts[0], "%.*s", TEXT_ARGS(text));
    job.events[job.count++] = *event;
}

/* A process that has called exec. The tree does not know it yet. */
static inline struct fake_process *start_process(pid_t pid, pid_t parent)
{
    *process_of(pid) = (struct fake_process){
        .alive = true,
        .rss_bytes = 100 * MIB,
        .stat = {.name = "job", .state = 'S', .ppid = parent, .threads = 1, .stack_start = 1}};
    return process_of(pid);
}

/* Starts afresh, with the command alone. */
static inline struct fake_process *start_job(int64_t interval_ns)
{
    static const struct probe PROBE = {fake_cpu_used,   fake_is_process, fake_read_stat,
                                       fake_has_mapped, fake_inspect,    fake_refresh,
                                       fake_detail};
    if (job.now)
        tree_free(&job.watch.tree);
    map_free(&job.watch.lifecycle.statics);
    memset(&job, 0, sizeof job);
    job.now = SECOND;
    emitter_init(&job.emitter, (struct sink){keep_event, NULL}, fake_clock, job.now);
    watch_init(&job.watch, &job.emitter,
               (struct watch_setting){
                   ROOT,
                   &job.children,
                   &PROBE,
                   {interval_ns, false, &job.gpu},
                   {"/job", WORKSPACE, UNKNOWN_CHOICE, REASON_PTRACE_REFUSED, false, NULL}});
    job.watch.states.due = INT64_MAX; /* they read the real /proc */
    return start_process(ROOT, getpid());
}

/* Moves on to the next tick, and takes it. */
static inline void tick(void)
{
    job.now = max64(job.now, job.watch.due);
    watch_tick(&job.watch, job.now);
    lifecycle_settle(&job.watch.lifecycle, job.now, false);
}

static inline void pass_time(int64_t ns)
{
    for (int64_t end = job.now + ns; job.now < end;)
        tick();
}

static inline size_t count_events(enum event_type type)
{
    size_t count = 0;
    for (size_t i = 0; i < job.count; i++)
        count += job.events[i].type == type;
    return count;
}

static inline const struct event *nth_event(enum event_type type, size_t n)
{
    for (size_t i = 0; i < job.count; i++)
        if (job.events[i].type == type && !n--)
            return &job.events[i];
    CHECK(!"there is such an event");
    return job.events;
}

static inline bool has_note(const char *code)
{
    for (size_t i = 0; i < job.count; i++)
        if (job.events[i].type == EVENT_NOTE && !strcmp(job.texts[i], code))
            return true;
    return false;
}

static inline struct exit_event end_job(void)
{
    struct exit_event exit = event_blank(EVENT_EXIT, 0).exit;
    watch_finish(&job.watch, &exit);
    return exit;
}

/* A load record, or the announcement of an exec or spawn that began a millisecond ago. */
static inline void hear(enum wire_kind kind, pid_t pid, uint32_t flags, const char *text)
{
    struct message message = {{.kind = (uint8_t)kind,
                               .flags = flags,
                               .pid = pid,
                               .tid = pid,
                               .result = process_of(pid)->stat.ppid,
                               .start_ns = job.now - MS},
                              text_of(text)};
    lifecycle_hear(&job.watch.lifecycle, &message, emitter_now(&job.emitter));
}

#endif
