/* Run mode: sets up, starts the command, waits for it and sums up. Errors are fatal only until the
 * command has started; after that, a part that fails warns once and the rest carries on. */
#include "modes/run/run.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/units.h"
#include "process/environment.h"

#define OBSERVE_BEFORE_TIMEOUT (400 * MILLISECOND)
#define SETTLE_NS (250 * MILLISECOND)
#define LEAVING_CPU_NS (60 * MILLISECOND) /* more is real work, which the user must hear of */
#define TRACER_LEAVES_WITHIN (5 * SECOND)
#define SURVIVORS_NAMED 3

/* What set-up learns before there is a timeline to put it in. */
struct start {
    struct program program;
    struct spawn spawn;
    const char *workspace_problem;
    const char *gpu_problem;
    int capture_error;
    bool tracing;
    int trace_error;
    int static_reason;
    int64_t origin_ns;
};

static void prepare(struct run *run, struct start *start)
{
    const struct options *options = run->options;
    children_init(&run->children);
    if (options->gpu) {
        start->gpu_problem = gpu_start(&run->gpu);
        children_exclude(&run->children, run->gpu.helper);
    }
    spawn_prepare(&start->spawn);
    start->workspace_problem = workspace_create(&run->workspace);
    if (!relay_open(&run->relay, run->workspace.page,
                    (struct relay_setting){!options->no_capture, options->pty, options->live}))
        start->capture_error = errno;
    environment_prepare(&run->workspace, BUFFER_NAMES[options->buffer],
                        start->program.kind != PROGRAM_FOREIGN);
    start->tracing = tracer_is_wanted((enum ptrace_mode)options->ptrace, &start->program,
                                      &start->static_reason) &&
                     run->workspace.pipe_fd >= 0;
}

static int explain_failure(const struct run *run, const struct start *start, int error)
{
    const char *name = run->options->operands[0];
    struct stat status;
    if (error == ENOENT && start->program.path[0] && access(start->program.path, F_OK) == 0)
        complain("cannot run %s: its interpreter or loader was not found", name);
    else if (error == ENOENT)
        complain("cannot run %s: %s", name,
                 strchr(name, '/') ? strerror(error) : "command not found");
    else
        complain("cannot run %s: %s", name,
                 strerror(stat(name, &status) == 0 && S_ISDIR(status.st_mode) ? EISDIR : error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
}

/* Returns 0, or the status to leave with. */
static int launch(struct run *run, struct start *start)
{
    const struct options *options = run->options;
    struct spawn *spawn = &start->spawn;
    start->origin_ns = clock_now();
    if (!spawn_start(spawn, options->operands, &run->inheritance, &run->relay, start->tracing)) {
        complain("cannot start a process: %s", strerror(errno));
        return STATUS_FAILED;
    }
    run->children.command = run->signals.command = spawn->pid;
    relay_started(&run->relay);
    /* What the command closes must then be closed: a pipe's other end may be waiting for that. */
    fd_close_inherited();
    fd_retire(STDIN_FILENO);
    if (start->tracing) {
        run->children.tracer =
            tracer_start(spawn, &run->workspace, &run->relay, (enum ptrace_mode)options->ptrace,
                         (enum buffer_mode)options->buffer, &start->trace_error);
        children_exclude(&run->children, run->children.tracer);
    }
    keeper_start(&run->keeper, spawn->pid, &run->relay, &run->workspace);
    children_exclude(&run->children, run->keeper.pid);
    crash_guard(&run->signals, &run->relay, &run->workspace, &run->children);

    int error = spawn_finish(spawn);
    if (!error)
        return 0;
    children_await(&run->children, spawn->pid);
    return explain_failure(run, start, error);
}

/* One warning is enough on the spot, since one cause often has several effects. */
static void note_problems(struct emitter *emitter, const struct start *start)
{
    const char *uncaptured = "cannot capture all of the output as asked";
    if (start->workspace_problem)
        complain("%s", start->workspace_problem);
    else if (start->capture_error)
        complain("%s: %s", uncaptured, strerror(start->capture_error));
    if (start->workspace_problem)
        emit_note(emitter, "no_shim", "benchline %s.", start->workspace_problem);
    if (start->capture_error)
        emit_note(emitter, "no_capture", "benchline %s: %s.", uncaptured,
                  strerror(start->capture_error));
    if (start->gpu_problem)
        gpu_note_problem(emitter, start->gpu_problem);
    if (start->trace_error && start->program.kind != PROGRAM_STATIC)
        emit_note(emitter, "no_ptrace",
                  "ptrace could not be used (%s), so static programs are not covered.",
                  strerror(start->trace_error));
}

static void begin(struct run *run, const struct start *start)
{
    const struct options *options = run->options;
    struct emitter *emitter = &run->recording.emitter;
    recording_begin(&run->recording, start->origin_ns, &run->relay.view);
    watch_init(&run->watch, emitter, run->children.command, &run->children,
               (struct samples_setting){options->interval_ns, options->pss, &run->gpu});
    char problem[128];
    for (size_t i = 0; i < options_phases(options).count; i++)
        patterns_add(&run->phases, options_phases(options).items[i], problem, sizeof problem);
    order_init(&run->order, &run->watch, &run->relay, &run->workspace, &run->phases);

    struct lifecycle *lifecycle = &run->watch.lifecycle;
    lifecycle->folder = run->workspace.folder[0] ? strrchr(run->workspace.folder, '/') : "";
    lifecycle->traced = start->tracing && !start->trace_error;
    lifecycle->static_reason = !start->trace_error            ? start->static_reason
                               : start->trace_error == ENOSYS ? REASON_PTRACE_UNAVAILABLE
                                                              : REASON_PTRACE_REFUSED;
    if (start->workspace_problem && !lifecycle->traced)
        lifecycle->reason_for_all = REASON_NO_SHIM;
    lifecycle_expect_root(lifecycle, start->program.path);

    note_problems(emitter, start);
    run->timeout_due = options->timeout_ns == ABSENT
                           ? INT64_MAX
                           : start->origin_ns + options->timeout_ns -
                                 min64(OBSERVE_BEFORE_TIMEOUT, options->timeout_ns / 2);
}

static bool timed_out(const struct run *run)
{
    return run->timeout_stage >= TIMEOUT_TERMINATING;
}

static void wait_for_job(struct run *run)
{
    while (!run->children.ended)
        run_turn(run, INT64_MAX);
    /* The last process to go is an orphan, and so the launcher's own child. After a SIGKILL, one
     * that is stuck in the kernel or belongs to another user is not waited for. */
    int64_t give_up = INT64_MAX;
    while ((run->options->wait_all || timed_out(run)) && !run->ending_signal &&
           clock_now() < give_up && (!run->reaped || watch_count_running(&run->watch))) {
        run_turn(run, give_up);
        if (run->timeout_stage == TIMEOUT_KILLING)
            give_up = min64(give_up, clock_now() + run->options->kill_after_ns + SECOND);
    }
    run->timeout_due = run->watch.due = INT64_MAX;
    emitter_stop_clock(&run->recording.emitter);
}

/* A process that the command started just before it ended may still be on its way to its exec, and
 * a helper that its end has woken, such as Python's resource tracker, on its way out. */
static bool is_settled(struct watch *watch)
{
    bool may_be_leaving = samples_cpu_since_stop(&watch->samples) < LEAVING_CPU_NS;
    map_each (const struct member, member, &watch->tree.members) {
        char state = tree_state(member);
        bool starting = member->tracking.awaiting_hello ||
                        (!member->tracking.recorded && !member->usage.stat.forked_only);
        bool leaving = may_be_leaving && (state == 'R' || state == 'D');
        if (state && (starting || leaving))
            return false;
    }
    return true;
}

static size_t note_survivors(struct run *run)
{
    int64_t deadline = clock_now() + SETTLE_NS;
    size_t count = watch_count_running(&run->watch);
    if (count)
        samples_stop(&run->watch.samples);
    while (count && !is_settled(&run->watch) && clock_now() < deadline) {
        run_turn(run, clock_now() + MILLISECOND);
        count = watch_count_running(&run->watch);
    }
    struct buffer names = {0};
    size_t named = 0;
    map_each (const struct member, member, &run->watch.tree.members)
        if (tree_is_running(member) && named++ < SURVIVORS_NAMED)
            buffer_printf(&names, "%s%s (pid %d)", names.size ? ", " : "",
                          member->usage.has_stat ? member->usage.stat.name : member->name,
                          member->pid);
    if (named)
        emit_note(&run->recording.emitter, "survivors",
                  "%zu %s still running at the end: %s%s. Later output is passed on but not "
                  "recorded; --wait-all waits.",
                  named, plural((int64_t)named, "process was", "processes were"),
                  buffer_string(&names), named > SURVIVORS_NAMED ? " and others" : "");
    buffer_free(&names);
    return count;
}

static void release_tracer(struct run *run)
{
    pid_t tracer = run->children.tracer;
    if (tracer && children_is_excluded(&run->children, tracer))
        kill(tracer, SIGTERM);
    int64_t deadline = clock_now() + TRACER_LEAVES_WITHIN;
    while (tracer && children_is_excluded(&run->children, tracer) && clock_now() < deadline)
        run_turn(run, deadline);
}

static void note_oom_kill(struct run *run, int64_t peak_rss_bytes)
{
    struct buffer text = {0};
    if (run->oom_watched &&
        oom_explain(&run->oom, run->children.status, run->watch.samples.written.sample.rss_bytes,
                    peak_rss_bytes, &text))
        emit_note(&run->recording.emitter, "oom_kill", "%s", buffer_string(&text));
    buffer_free(&text);
}

static void end_timeline(struct run *run)
{
    struct emitter *emitter = &run->recording.emitter;
    int status = run->children.status;
    struct event event;
    event_init(&event, EVENT_EXIT, emitter->end_t_ns);
    struct label signal_name = label_signal(WTERMSIG(status));
    if (WIFSIGNALED(status)) {
        event.exit.signal = WTERMSIG(status);
        event.exit.signal_name = text_of(signal_name.s);
    } else {
        event.exit.code = WEXITSTATUS(status);
    }
    order_finish(&run->order);
    watch_finish(&run->watch, &event.exit);
    note_oom_kill(run, event.exit.peak_rss_bytes);
    /* Samples may be too old for this, but they have the processes that nobody waited for. */
    int64_t writes = run->order.lines.count ? proc_reaped_write_calls() : ABSENT;
    if (writes > 0)
        event.exit.write_calls = max64(writes, run->watch.samples.totals.floor.write_calls);
    event.exit.timed_out = timed_out(run);
    event.exit.dropped = (int64_t)run->workspace.page->dropped;
    event.exit.launcher_cpu_ns = clock_cpu_used() + run->children.tracer_cpu_ns;
    recording_end(&run->recording, &event);
}

/* The summary comes after all of the command's output, and the exports wait for neither. */
static void deliver(struct run *run)
{
    struct relay *relay = &run->relay;
    struct outlet summary;
    outlet_init(&summary, STDERR_FILENO);
    recording_close(&run->recording, &summary.data, STDERR_FILENO);
    struct outlet *const outlets[] = {&relay->lanes[0].outlet, &relay->lanes[1].outlet,
                                      &relay->view, &summary};
    if (run_deliver(run, outlets, 3) || timed_out(run))
        run_deliver(run, outlets + 3, 1);
    buffer_free(&summary.data);
}

/* Returns whether anyone is left who may need the keeper. */
static bool finish(struct run *run)
{
    struct lane *lanes = run->relay.lanes;
    signals_reclaim_terminal(&run->signals);
    release_tracer(run);
    size_t survivors = note_survivors(run);
    workspace_close(&run->workspace);
    for (int i = 0; i < WIRE_STREAMS; i++)
        fd_close(&lanes[i].command_end);
    order_pump(&run->order, ORDER_DRY);
    bool keeper_needed = lanes[0].source >= 0 || lanes[1].source >= 0 ||
                         (survivors && run->workspace.shim_is_linked);
    if (!keeper_needed)
        keeper_dismiss(&run->keeper);
    end_timeline(run);
    deliver(run);
    return keeper_needed && run->keeper.socket >= 0;
}

static void clean_up(struct run *run, bool keeper_stays)
{
    gpu_stop(&run->gpu);
    if (!keeper_stays) {
        keeper_dismiss(&run->keeper);
        workspace_remove(&run->workspace);
        children_await(&run->children, run->keeper.pid);
    }
    children_await(&run->children, run->gpu.helper);
    relay_free(&run->relay);
    patterns_free(&run->phases);
    buffer_free(&run->children.excluded);
}

static int final_status(const struct run *run)
{
    const struct relay *relay = &run->relay;
    int status = run->children.status;
    if (timed_out(run))
        return STATUS_TIMED_OUT;
    if (WIFSIGNALED(status))
        children_exit_as(status);
    bool lost_output =
        relay->lanes[0].outlet.error || relay->lanes[1].outlet.error || relay->view.error;
    return status == 0 && lost_output ? STATUS_FAILED : WEXITSTATUS(status);
}

int run_main(const struct options *options)
{
    static struct run run; /* the crash handler points into it until the process ends */
    run = (struct run){.options = options, .keeper = {.socket = -1}};
    struct start start = {0};
    program_inspect(&start.program, options->operands[0]);
    spawn_save_inheritance(&run.inheritance);
    /* A limit on file size must end the timeline, not benchline. */
    sigset_t write_signals;
    sigemptyset(&write_signals);
    sigaddset(&write_signals, SIGXFSZ);
    sigaddset(&write_signals, SIGPIPE);
    sigprocmask(SIG_BLOCK, &write_signals, NULL);
    if (!recording_open(&run.recording, options, options->operands, start.program.path))
        return STATUS_FAILED;
    signals_block(&run.signals, &run.keeper);
    prepare(&run, &start);
    int failure = launch(&run, &start);
    if (failure) {
        recording_discard(&run.recording);
        clean_up(&run, false);
        return failure;
    }
    begin(&run, &start);
    wait_for_job(&run);
    clean_up(&run, finish(&run));
    return final_status(&run);
}
