/* The poll loop of a run: output, events, signals, stops and the schedule. */
#include <unistd.h>

#include "base/fd.h"
#include "base/units.h"
#include "modes/run/run.h"

#define END_MISSED_AFTER (50 * MILLISECOND)
#define SIZES_EVERY (250 * MILLISECOND)
#define LONG_GAP (250 * MILLISECOND) /* the loop turns at least every 100 ms */
#define PAUSE_NS MILLISECOND

/* Lines or records within one pause's length that make a flow heavy. The reader of a pipe may be
 * answering each line, and a pause would then cost a millisecond a line. Such a dialogue is far
 * slower than HEAVY_FLOW_TO_READER, so it is never paused. */
#define HEAVY_FLOW 8
#define HEAVY_FLOW_TO_READER 128

enum { POLL_SIGNALS, POLL_EVENTS, POLL_FILE, POLL_RELAY, POLL_COUNT = POLL_RELAY + RELAY_POLLED };

static void wait_for_news(struct run *run, struct pollfd polled[POLL_COUNT], int64_t deadline,
                          bool stalled)
{
    int64_t now = clock_now();
    bool output_paused = now < run->output_pause.until;
    bool events_paused = now < run->event_pause.until;
    deadline = min64(deadline, output_paused ? run->output_pause.until : INT64_MAX);
    deadline = min64(deadline, events_paused ? run->event_pause.until : INT64_MAX);
    deadline = min64(deadline, stalled ? INT64_MAX : logs_due(&run->logs));
    deadline = min64(deadline, stalled ? INT64_MAX : relay_due(&run->relay));

    polled[POLL_SIGNALS] = (struct pollfd){run->signals.fd, POLLIN, 0};
    polled[POLL_FILE] = (struct pollfd){recording_awaited_fd(&run->recording), POLLOUT, 0};
    events_paused |= stalled;
    polled[POLL_EVENTS] = (struct pollfd){events_paused ? -1 : run->workspace.pipe_fd, POLLIN, 0};
    relay_poll(&run->relay, &polled[POLL_RELAY], !output_paused && !stalled);
    int64_t wait = max64(deadline - now, 0);
    ppoll(polled, POLL_COUNT, &(struct timespec){wait / SECOND, wait % SECOND}, NULL);
}

/* Returns whether a pause has begun. */
static bool consider_pause(struct pause *pause, int64_t now, int64_t count, int64_t heavy)
{
    int64_t elapsed = now - pause->window_start;
    bool pausing = count - pause->count_at_start >= heavy * max64(elapsed / PAUSE_NS, 1);
    if (pausing)
        pause->until = now + PAUSE_NS;
    if (pausing || elapsed >= PAUSE_NS) {
        pause->window_start = now;
        pause->count_at_start = count;
    }
    return pausing;
}

/* Reads what is ready, and decides on the next pauses. */
static void pump_and_pace(struct run *run)
{
    struct sources *sources = &run->sources;
    struct relay_stream *streams = run->relay.streams;
    int64_t began = clock_now();
    int64_t read_before[] = {streams[0].read, streams[1].read};
    run->output_pause.until = run->event_pause.until = 0;
    sources_pump(sources, ORDER_READY);
    bool on_pty = relay_uses_pty(&run->relay);
    if (on_pty && streams[0].shared->channel != CHANNEL_PIPE)
        return; /* a pty's buffer is too small for a pause */

    bool has_reader =
        streams[0].writer.kind != WRITER_FILE || streams[1].writer.kind == WRITER_PIPE;
    /* A full read shows that more is waiting, and a pause would only fill the pipe. */
    bool drained = max64(streams[0].read - read_before[0], streams[1].read - read_before[1]) <
                   (int64_t)RELAY_READ_MAX;
    if (drained && consider_pause(&run->output_pause, began, sources->lines.count,
                                  has_reader ? HEAVY_FLOW_TO_READER : HEAVY_FLOW))
        for (int i = 0; i < WIRE_STREAMS; i++)
            if (streams[i].read > read_before[i] && !relay_grow(&streams[i]))
                run->output_pause.until = 0;
    /* On a pty each sender waits for its record to be read. */
    if (!on_pty && consider_pause(&run->event_pause, began, sources->order.records, HEAVY_FLOW))
        inbox_grow(&sources->order.inbox, sources->workspace->pipe_fd);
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

static void find_gap(struct absence *absence, int64_t now)
{
    if (absence->seen_at && now - absence->seen_at >= LONG_GAP) {
        absence->gap_from = absence->seen_at;
        absence->gap_to = now;
    }
    absence->seen_at = now;
}

/* A SIGCONT has come, so the latest gap was a stop and not a busy machine. */
static void count_gap_as_stop(struct absence *absence, int64_t now)
{
    find_gap(absence, now);
    if (!absence->gap_to || now - absence->gap_to >= LONG_GAP)
        return;
    absence->total_ns += absence->gap_to - absence->gap_from;
    absence->last_from = absence->gap_from;
    absence->last_to = absence->gap_to;
    absence->gap_to = 0;
}

static void stop_with_command(struct run *run, int stop_signal)
{
    struct emitter *emitter = &run->recording.emitter;
    sources_pump(&run->sources, ORDER_DRY);
    states_pause(&run->watch.states);
    recording_flush(&run->recording);
    int64_t began = emitter_now(emitter);
    signals_stop_self(&run->signals, stop_signal);
    run->absence.seen_at = clock_now(); /* this stop has a note of its own */
    run->absence.gap_to = 0;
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
        count_gap_as_stop(&run->absence, clock_now());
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
        sources_tick(&run->sources, now);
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
    find_gap(&run->absence, now);
    if (!ended_ns || now - ended_ns < END_MISSED_AFTER || run->children.ended ||
        run->options->wait_all || timeout_passed(&run->timeout))
        return;
    emitter_stop_clock_at(&run->recording.emitter, ended_ns);
}

void run_turn(struct run *run, int64_t deadline)
{
    bool stalled = recording_stalled(&run->recording);
    bool was_paused = run->output_pause.until || run->event_pause.until;
    struct pollfd polled[POLL_COUNT];
    wait_for_news(run, polled, min64(deadline, min64(run->watch.due, run->timeout.due)), stalled);
    workspace_beat(&run->workspace);
    catch_up_with_end(run);
    crash_check(note_cpu_limit, run);

    bool has_output = relay_serve(&run->relay, &polled[POLL_RELAY]);
    if (!stalled && (has_output || was_paused || polled[POLL_EVENTS].revents))
        pump_and_pace(run);
    for (int i = 0; i < WIRE_STREAMS; i++)
        tend_stream(run, i, polled[POLL_RELAY + i].revents);
    run->reaped = false;
    if (polled[POLL_SIGNALS].revents)
        handle_signals(run);
    keep_schedule(run, stalled);
}
