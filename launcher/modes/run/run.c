/* Run mode: sets up, starts the command and hands over to the loop. Errors are fatal only until the
 * command has started; after that, a part that fails warns once and the rest carries on. */
#include "modes/run/run.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "analysis/what_if.h"
#include "base/fd.h"
#include "modes/naming.h"
#include "sources/wire/sampler.h"

#define TUNABLES "GLIBC_TUNABLES"
#define HUGE_PAGES_FROM_GLIBC "2.35"

/* What set-up learns before there is a timeline to put it in. */
struct start {
    struct program program;
    struct spawn spawn;
    const char *workspace_problem;
    const char *gpu_problem;
    const char *what_if_obstacle;
    int capture_error;
    bool tracing;
    int trace_error;
    int static_reason;
    int64_t origin_ns;
};

static const char *huge_pages_obstacle(void)
{
    char modes[64];
    file_read(modes, sizeof modes, "/sys/kernel/mm/transparent_hugepage/enabled");
    if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1)
        return "could not take effect: huge pages are off for this process (PR_SET_THP_DISABLE)";
    if (strstr(modes, "[always]"))
        return "could not take effect: this machine gives huge pages without being asked";
    if (!strstr(modes, "[madvise]"))
        return "could not take effect: transparent huge pages are off on this machine";
    if (strverscmp(gnu_get_libc_version(), HUGE_PAGES_FROM_GLIBC) < 0)
        return "could not take effect: it needs glibc " HUGE_PAGES_FROM_GLIBC;
    return NULL;
}

/* Of two settings of one tunable, the later counts. Returns false if they were there already. */
static bool add_tunables(const char *added)
{
    const char *own = getenv(TUNABLES);
    bool is_new = !own || !strstr(own, added);
    struct buffer all = {0};
    buffer_printf(&all, "%s%s%s", own ? own : "", own && own[0] ? ":" : "", added);
    setenv(TUNABLES, buffer_string(&all), 1);
    buffer_free(&all);
    return is_new;
}

/* Makes the change of a --what-if, if there is one. Returns why it may not work here, or NULL. The
 * shim skips trims when the shared page says so. The other changes are glibc's tunables. */
static const char *apply_what_if(int id, const struct program *program, struct wire_page *page)
{
    if (id == UNKNOWN_CHOICE)
        return NULL;
    page->skips_trims = id == WHAT_IF_NO_TRIM;
    const char *tunables = WHAT_IFS[id].tunables;
    if (tunables && !add_tunables(tunables))
        return "could not take effect: " TUNABLES " asks for the same on both sides";
    const char *obstacle = id == WHAT_IF_HUGE_PAGES ? huge_pages_obstacle() : NULL;
    if (obstacle || program->kind != PROGRAM_STATIC)
        return obstacle;
    return tunables ? "may not have taken effect: the program is static, and its malloc may not "
                      "be glibc's"
                    : "could not take effect in a static program";
}

static void prepare(struct run *run, struct start *start)
{
    const struct options *options = run->options;
    children_init(&run->children);
    if (options->gpu) {
        start->gpu_problem = gpu_start(&run->gpu);
        children_exclude(&run->children, run->gpu.helper);
    }
    spawn_prepare(&start->spawn);
    static const char *const VARIANTS[2][2] = {{"", ".heap"}, {".profile", ".profile.heap"}};
    start->workspace_problem =
        workspace_create(&run->workspace, VARIANTS[options->profile][options->heap]);
    run->workspace.page->wants_heap = options->heap;
    run->workspace.page->heap_step = WIRE_HEAP_STEP;
    run->workspace.page->wants_profile = options->profile && sampler_is_safe();
    plans_announce(run->workspace.page, options_list(&options->functions).count);
    struct relay_setting setting = {!options->no_capture, options->pty, options->live,
                                    .files_are_shared = naming_has_other_ranks()};
    if (!relay_open(&run->relay, run->workspace.page, setting))
        start->capture_error = errno;
    spawn_set_environment(&run->workspace, BUFFER_NAMES[options->buffer],
                          start->program.kind != PROGRAM_FOREIGN);
    start->what_if_obstacle = apply_what_if(options->what_if, &start->program, run->workspace.page);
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

void run_start_keeper(struct run *run)
{
    fd_close(&run->keeper.socket);
    keeper_start(&run->keeper, run->children.command, &run->relay, &run->workspace);
    children_exclude(&run->children, run->keeper.pid);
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
    run_start_keeper(run);
    crash_guard(&run->signals, &run->relay, &run->workspace, &run->children, STATUS_FAILED);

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
        emit_note(emitter, NOTE_NO_SHIM, "benchline %s.", start->workspace_problem);
    if (start->capture_error)
        emit_note(emitter, NOTE_NO_CAPTURE, "benchline %s: %s.", uncaptured,
                  strerror(start->capture_error));
    if (start->gpu_problem)
        gpu_note_problem(emitter, start->gpu_problem);
    if (start->trace_error && start->program.kind != PROGRAM_STATIC)
        emit_note(emitter, NOTE_NO_PTRACE,
                  "ptrace could not be used (%s), so static programs are not covered.",
                  strerror(start->trace_error));
}

void run_begin(struct run *run, int64_t origin_ns, pid_t root, struct children *children,
               struct lifecycle_setting coverage)
{
    const struct options *options = run->options;
    recording_begin(&run->recording, origin_ns, &run->relay.view,
                    (struct patience){run_await_room, run});
    struct samples_setting sampling = {options->interval_ns, options->pss, &run->gpu};
    watch_init(&run->watch, &run->recording.emitter,
               (struct watch_setting){root, children, &SYSTEM_PROBE, sampling, coverage});
    sources_init(&run->sources, &run->watch, &run->relay, &run->workspace,
                 options_line_rules(options), options_list(&options->functions));
    kept_files_init(&run->kept_files, &run->sources, origin_ns);
    run->absence.seen_at = origin_ns;
    timeout_init(&run->timeout, origin_ns, options);
}

static void begin(struct run *run, const struct start *start)
{
    const struct options *options = run->options;
    struct lifecycle_setting coverage = {
        .path = start->program.path,
        .folder = run->workspace.folder[0] ? strrchr(run->workspace.folder, '/') : "",
        .workspace = &run->workspace,
        .traced = start->tracing && !start->trace_error,
        .static_reason = !start->trace_error            ? start->static_reason
                         : start->trace_error == ENOSYS ? REASON_PTRACE_UNAVAILABLE
                                                        : REASON_PTRACE_REFUSED,
    };
    coverage.reason_for_all =
        start->workspace_problem && !coverage.traced ? REASON_NO_SHIM : UNKNOWN_CHOICE;
    run_begin(run, start->origin_ns, run->children.command, &run->children, coverage);
    missing_start(&run->sources.missing, run->children.command, text_of(start->program.path), 0);
    note_problems(&run->recording.emitter, start);
    if (run->workspace.page->wants_profile)
        inbox_grow(&run->sources.order.inbox, run->workspace.pipe_fd);
    else if (options->profile)
        emit_note(&run->recording.emitter, NOTE_NO_PROFILE,
                  "--profile needs Linux 5.10 or later (5.16 on AArch64). On this kernel its "
                  "timers would interrupt the job's system calls, so nothing was sampled.");
    if (start->what_if_obstacle)
        emit_note(&run->recording.emitter, NOTE_WHAT_IF_OBSTACLE, "--what-if %s %s.",
                  WHAT_IFS[options->what_if].name, start->what_if_obstacle);
}

int run_main(const struct options *options)
{
    /* The crash handler points into it until the process ends. Most of it is never touched. */
    static struct run run;
    run.options = options;
    run.keeper.socket = -1;
    run.keeper.timeline = &run.recording.temporary_path;
    struct start start = {0};
    program_inspect(&start.program, options->operands[0]);
    spawn_save_inheritance(&run.inheritance);
    /* A limit on file size must end the timeline, not benchline. */
    signal_mask(SIG_BLOCK, SIGXFSZ);
    signal_mask(SIG_BLOCK, SIGPIPE);
    int failure = timeout_open_recording(&run.recording, options, start.program.path);
    if (failure)
        return failure;
    if (!following_open(&run.logs, &run.recording))
        return STATUS_FAILED;
    sigset_t all;
    sigfillset(&all); /* crash_guard later unblocks those of a crash, and the writers' timer */
    if (!signals_block(&run.signals, &run.keeper, &all)) {
        recording_discard(&run.recording);
        return STATUS_FAILED;
    }
    prepare(&run, &start);
    failure = launch(&run, &start);
    if (failure) {
        recording_discard(&run.recording);
        run_clean_up(&run, false);
        return failure;
    }
    begin(&run, &start);
    return run_finish(&run);
}
