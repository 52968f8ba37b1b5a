/* The end of a run: waiting for the job, survivors, the exit record, the summary and the status. */
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "modes/run/run.h"

#define TRACER_LEAVES_WITHIN (5 * SECOND)
#define DELIVER_AFTER_TIMEOUT SECOND
#define DELIVER_POLL_MS 100

static void wait_for_job(struct run *run)
{
    while (!run->children.ended)
        run_turn(run, INT64_MAX);
    /* The last process to go is an orphan, and so the launcher's own child. */
    while ((run->options->wait_all || timeout_passed(&run->timeout)) && !run->ending_signal &&
           clock_now() < run->timeout.give_up_at &&
           (!run->reaped || watch_count_running(&run->watch)))
        run_turn(run, run->timeout.give_up_at);
    run->timeout.due = run->watch.due = INT64_MAX;
    sources_stop(&run->sources);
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

static size_t note_survivors(struct run *run)
{
    int64_t began = clock_now();
    size_t count;
    while ((count = watch_count_running(&run->watch)) &&
           watch_survivors_unsettled(&run->watch, began))
        run_turn(run, clock_now() + MILLISECOND);
    watch_note_survivors(&run->watch, run->keeper.socket >= 0);
    return count;
}

static void finish_output(struct run *run)
{
    const struct options *options = run->options;
    struct lines *lines = &run->sources.lines;
    logs_finish(&run->logs, lines);
    rescue_finish(&run->timeout.rescue, lines);
    struct ending ending = {
        .status = run->children.status,
        .timeout_ns = timeout_passed(&run->timeout) ? options->timeout_ns : ABSENT,
        .buffer = options->buffer,
        .on_terminal = options->no_capture ? isatty(STDOUT_FILENO)
                                           : run->relay.streams[0].shared->channel == CHANNEL_PTY,
        .rescue = &run->timeout.rescue,
        .unflushed_log = logs_unflushed(&run->logs),
        .collector = options->no_capture ? (struct reader){0} : run->timeout.rescue.collector,
    };
    missing_note(&run->sources.missing, &run->watch, lines, ending);
    rescue_free(&run->timeout.rescue);
}

static void note_absence(const struct absence *absence, struct emitter *emitter)
{
    if (!absence->total_ns)
        return;
    bool ended_within = emitter->end_t_ns < absence->last_to - emitter->origin_ns;
    emit_note(emitter, NOTE_LAUNCHER_STOPPED,
              "benchline was stopped for %s in all, last from %s on, and took no samples then. %s.",
              label_duration(absence->total_ns).s,
              label_duration(emitter_time(emitter, absence->last_from)).s,
              ended_within ? "The command ended meanwhile, and wall time ends there"
                           : "Wall time includes that, and the job may have been stopped, held up "
                             "or over");
}

static void end_timeline(struct run *run)
{
    int status = run->children.status;
    struct event event = event_blank(EVENT_EXIT, emitter_now(&run->recording.emitter));
    struct label signal_name = label_signal(WTERMSIG(status));
    if (WIFSIGNALED(status)) {
        event.exit.signal = WTERMSIG(status);
        event.exit.signal_name = text_of(signal_name.s);
    } else {
        event.exit.code = WEXITSTATUS(status);
    }
    /* Read now: the work below comes after the job has ended, so it is no overhead. */
    event.exit.launcher_cpu_ns = clock_cpu_used() + run->children.tracer_cpu_ns;
    note_absence(&run->absence, &run->recording.emitter);
    finish_output(run);
    sources_finish(&run->sources, &event.exit);
    struct buffer text = {0};
    if (oom_explain(&run->oom, status, samples_last_rss(&run->watch.samples),
                    event.exit.peak_rss_bytes, &text))
        emit_note(&run->recording.emitter, NOTE_OOM_KILL, "%s", buffer_string(&text));
    buffer_free(&text);
    event.exit.timed_out = timeout_passed(&run->timeout);
    recording_end(&run->recording, &event);
}

/* Waits until the writers, up to a NULL, are empty. Returns false if a signal to end cut that
 * short, or if the timeout is over and the reader is still not reading. */
static bool drain(struct run *run, struct writer *const *writers)
{
    int64_t deadline = max64(run->timeout.ends_at, clock_now() + DELIVER_AFTER_TIMEOUT);
    for (;;) {
        struct pollfd polled[1 + RELAY_POLLED] = {{run->signals.fd, POLLIN, 0}};
        nfds_t used = 1;
        for (struct writer *const *writer = writers; *writer; writer++) {
            writer_send(*writer);
            if (writer_pending(*writer))
                polled[used++] = (struct pollfd){(*writer)->fd, POLLOUT, 0};
        }
        if (used == 1)
            return true;
        if (clock_now() > deadline) {
            run->readers_too_late = true;
            return false;
        }
        poll(polled, used, DELIVER_POLL_MS);
        int ending = signals_read(&run->signals).ending;
        if (ending) { /* without benchline, the command would still have been writing */
            run->children.status = ending;
            return false;
        }
    }
}

/* A file's reader is waited for like that of the output, which may be the same and want that first.
 * Once the job has been told to end or the timeout is over, it gets only a moment. */
bool run_await_room(void *context, int fd)
{
    struct run *run = context;
    struct pollfd polled[2 + RELAY_POLLED] = {{fd, POLLOUT, 0}, {run->signals.fd, POLLIN, 0}};
    relay_poll(&run->relay, polled + 2, false);
    poll(polled, COUNT_OF(polled), DELIVER_POLL_MS);
    relay_serve(&run->relay, polled + 2);
    run->told_to_end |= signals_read(&run->signals).ending != 0;
    if (polled[0].revents)
        run->files_given_up_at = 0;
    else if (!run->files_given_up_at && (run->told_to_end || timeout_is_over(&run->timeout)))
        run->files_given_up_at = clock_now() + DELIVER_AFTER_TIMEOUT;
    bool patient = !run->files_given_up_at || clock_now() < run->files_given_up_at;
    run->readers_too_late |= !patient && !run->told_to_end;
    return patient;
}

/* The summary comes after all of the command's output, and the exports wait for neither. */
static void deliver(struct run *run)
{
    struct relay *relay = &run->relay;
    struct writer summary;
    writer_init(&summary, STDERR_FILENO);
    recording_close(&run->recording, &summary.data, STDERR_FILENO);
    struct writer *const output[] = {&relay->streams[0].writer, &relay->streams[1].writer,
                                     &relay->view, NULL};
    bool delivered = drain(run, output);
    if (!delivered && timeout_is_over(&run->timeout))
        buffer_puts(&summary.data, "benchline: the reader of the command's output is not reading; "
                                   "the rest is lost at the timeout\n");
    if (delivered || timeout_is_over(&run->timeout))
        drain(run, (struct writer *const[]){&summary, NULL});
    buffer_free(&summary.data);
}

void run_clean_up(struct run *run, bool keeper_stays)
{
    gpu_stop(&run->gpu);
    if (!keeper_stays) {
        keeper_dismiss(&run->keeper);
        workspace_remove(&run->workspace);
        children_await(&run->children, run->keeper.pid);
    }
    children_await(&run->children, run->gpu.helper);
    logs_free(&run->logs);
    relay_free(&run->relay);
    buffer_free(&run->children.excluded);
}

int run_finish(struct run *run)
{
    wait_for_job(run);
    signals_reclaim_terminal(&run->signals);
    release_tracer(run);
    size_t survivors = note_survivors(run);
    workspace_close(&run->workspace);
    relay_ended(&run->relay);
    kept_files_finish(&run->kept_files);
    sources_pump(&run->sources, ORDER_DRY);
    bool keeper_needed =
        relay_has_writers(&run->relay) || (survivors && run->workspace.shim_is_linked);
    if (!keeper_needed)
        keeper_dismiss(&run->keeper);
    end_timeline(run);
    deliver(run);
    run_clean_up(run, run->keeper.socket >= 0);

    int status = run->children.status;
    if (timeout_passed(&run->timeout) || run->readers_too_late)
        return STATUS_TIMED_OUT;
    if (WIFSIGNALED(status))
        children_exit_as(status);
    return status == 0 && relay_lost_output(&run->relay) ? STATUS_FAILED : WEXITSTATUS(status);
}
