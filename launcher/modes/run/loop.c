/* The poll loop of a run: output, events, signals, stops and the schedule. */
#include <unistd.h>

#include "base/fd.h"
#include "base/units.h"
#include "modes/run/run.h"

#define POLL_FRESH_NS (MILLISECOND / 2)

#define END_MISSED_AFTER (50 * MILLISECOND)
#define SIZES_EVERY (250 * MILLISECOND)
#define WITHOUT_SIGNALFD_EVERY (10 * MILLISECOND)

enum { POLL_SIGNALS, POLL_EVENTS, POLL_FILE, POLL_RELAY, POLL_COUNT = POLL_RELAY + RELAY_POLLED };

static void wait_for_news(struct run *run, struct pollfd polled[POLL_COUNT], int64_t deadline,
                          bool stalled)
{
    int64_t now = clock_now();
    bool output_paused = now < run->pacing.output.until;
    bool events_paused = now < run->pacing.events.until;
    deadline = min64(deadline, output_paused ? run->pacing.output.until : INT64_MAX);
    deadline = min64(deadline, events_paused ? run->pacing.events.until : INT64_MAX);
    deadline = min64(deadline, run->signals.fd < 0 ? now + WITHOUT_SIGNALFD_EVERY : INT64_MAX);
    deadline = min64(deadline, stalled ? INT64_MAX : logs_due(&run->logs));
    deadline = min64(deadline, stalled ? INT64_MAX : relay_due(&run->relay));

    polled[POLL_SIGNALS] = (struct pollfd){run->signals.fd, POLLIN, 0};
    polled[POLL_FILE] = (struct pollfd){recording_awaited_fd(&run->recording), POLLOUT, 0};
    events_paused |= stalled;
    polled[POLL_EVENTS] = (struct pollfd){events_paused ? -1 : run->workspace.pipe_fd, POLLIN, 0};
    relay_poll(&run->relay, &polled[POLL_RELAY], !output_paused && !stalled);
    int64_t wait = max64(deadline - now, 0);
    if (ppoll(polled, POLL_COUNT, &(struct timespec){wait / SECOND, wait % SECOND}, NULL) == 0 &&
        !events_paused)
        run->no_records_until = now + wait;
}

/* The command must find its output closed when the reader has gone, and the reader must see the end
 * when the command has closed its output. */
static void tend_stream(struct run *run, int index, bool had_input)
{
    struct relay_stream *stream = &run->relay.streams[index];
    if (stream->source >= 0 && (stream->writer.broken || run->relay.view.broken)) {
        /* Writing to a closed pty raises no SIGPIPE, so that is sent here, at the next write. */
        bool stands_for_pipe = stream->shared->channel == CHANNEL_PTY && stream->terminal < 0;
        if (stands_for_pipe && !had_input)
            return;
        if (stands_for_pipe) {
            watch_count_running(&run->watch);
            tree_break_pipe(&run->watch.tree, STDOUT_FILENO + index, stream->shared->pty);
        }
        keeper_drop_stream(&run->keeper, index);
        sources_pump(&run->sources, ORDER_READY);
        fd_close(&stream->source);
    }
    if (relay_retire(&run->relay, index))
        keeper_drop_stream(&run->keeper, index);
}

static void final_reading(void *context, pid_t pid)
{
    struct run *run = context;
    watch_final_reading(&run->watch, pid);
    run->reaped = true;
}

static void stop_with_command(struct run *run, int stop_signal)
{
    struct emitter *emitter = &run->recording.emitter;
    sources_pump(&run->sources, ORDER_DRY);
    states_pause(&run->watch.states);
    recording_flush(&run->recording);
    int64_t began = emitter_now(emitter);
    signals_stop_self(&run->signals, stop_signal);
    absence_excuse(&run->absence, clock_now());
    states_restart(&run->watch.states);
    run->paused_ns += emitter_now(emitter) - began;
    emit_note(emitter, NOTE_PAUSED,
              "The job was suspended for %s in all, last from %s on. Wall times include that.",
              label_duration(run->paused_ns).s, label_duration(began).s);
    run->sizes_due = 0;
}

static void handle_signals(struct run *run)
{
    struct signal_news news = signals_read(&run->signals);
    if (news.continued)
        absence_continued(&run->absence, clock_now());
    if (news.resized)
        run->sizes_due = 0;
    run->told_to_end |= news.ending != 0;
    if (news.ending)
        recording_move_here(&run->recording);
    if (news.ending && run->children.ended)
        run->ending_signal = news.ending;
    if (news.child)
        children_reap(&run->children, final_reading, run);
    if (run->children.ended)
        run->signals.command = 0;
    if (run->keeper.socket >= 0 && !children_is_excluded(&run->children, run->keeper.pid))
        run_start_keeper(run);

    int stop_signal = run->children.stop_signal;
    run->children.stop_signal = 0;
    if ((stop_signal == SIGTTIN || stop_signal == SIGTTOU) && signals_offer_terminal(&run->signals))
        return;
    if (run->children.ended && run->signals.stop_requested && run->options->wait_all)
        stop_with_command(run, SIGTSTP);
    else if (stop_signal && !run->children.ended &&
             signals_should_mirror(&run->signals, stop_signal, run->options->timeout_ns != ABSENT))
        stop_with_command(run, stop_signal);
}

/* The shim answers size queries from the real terminal. A program without the shim may have asked
 * the pty before this copy, so it is sent SIGWINCH once more. */
static void copy_sizes(struct run *run, int64_t now)
{
    run->sizes_due = now + SIZES_EVERY;
    if (relay_copy_sizes(&run->relay) && run->signals.command && !watch_root_has_shim(&run->watch))
        kill(run->signals.command, SIGWINCH);
}

static void keep_schedule(struct run *run, bool stalled)
{
    int64_t now = clock_now();
    if (now >= run->sizes_due && relay_uses_pty(&run->relay))
        copy_sizes(run, now);
    if (now >= run->watch.due && stalled) {
        run->watch.due = now + DEFAULT_INTERVAL;
    } else if (now >= run->watch.due) {
        oom_start(&run->oom); /* only now, which spares the shortest runs the cost */
        sources_tick(&run->sources, now, now - run->no_records_until <= POLL_FRESH_NS);
        if (watch_saw_stopped(&run->watch))
            signals_offer_terminal(&run->signals);
    }
    kept_files_tend(&run->kept_files, now);
    if (!stalled)
        logs_tend(&run->logs, &run->sources.lines, &run->watch.samples, now);
    workspace_tend(&run->workspace, now);
    if (!run->children.ended || run->options->wait_all || timeout_passed(&run->timeout))
        timeout_tend(&run->timeout, &run->recording, &run->sources, now);
    recording_tend(&run->recording, now);
}

static void note_cpu_limit(void *context)
{
    struct run *run = context;
    emit_note(&run->recording.emitter, NOTE_CPU_LIMIT,
              "benchline neared the limit on CPU time that it shares with the job, and stopped "
              "recording here.");
    recording_flush(&run->recording);
    complaints_defer(false);
}

/* The launcher may have been stopped or stuck when the command ended. */
static void catch_up_with_end(struct run *run)
{
    int64_t now = clock_now();
    int64_t ended_ns = run->workspace.page->command_ended_ns;
    absence_look(&run->absence, now);
    if (!ended_ns || now - ended_ns < END_MISSED_AFTER || run->children.ended ||
        run->options->wait_all || timeout_passed(&run->timeout))
        return;
    emitter_stop_clock_at(&run->recording.emitter, ended_ns);
}

void run_turn(struct run *run, int64_t deadline)
{
    bool stalled = recording_stalled(&run->recording);
    bool was_paused = run->pacing.output.until || run->pacing.events.until;
    struct pollfd polled[POLL_COUNT];
    wait_for_news(run, polled, min64(deadline, min64(run->watch.due, run->timeout.due)), stalled);
    workspace_beat(&run->workspace);
    catch_up_with_end(run);
    crash_check(note_cpu_limit, run);

    bool has_output = relay_serve(&run->relay, &polled[POLL_RELAY]);
    if (!stalled && (has_output || was_paused || polled[POLL_EVENTS].revents))
        pacing_pump(&run->pacing, &run->sources);
    for (int i = 0; i < WIRE_STREAMS; i++)
        tend_stream(run, i, polled[POLL_RELAY + i].revents);
    run->reaped = false;
    if (polled[POLL_SIGNALS].revents || run->signals.fd < 0)
        handle_signals(run);
    keep_schedule(run, stalled);
}
