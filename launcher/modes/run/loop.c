/* The poll loop of a run: output, events, signals, the sampling schedule and the timeout. */
#include <poll.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/units.h"
#include "modes/run/run.h"

#define PAUSE_NS MILLISECOND
/* Lines or records within one pause's length that make a flow heavy. Whoever reads a pipe may be
 * answering each line, and must not be slowed: no such exchange comes near the second figure. */
#define HEAVY_FLOW 8
#define HEAVY_FLOW_TO_READER 128
#define POLL_FRESH_NS (MILLISECOND / 2)
#define KILL_AGAIN_EVERY (50 * MILLISECOND)
#define DELIVER_AFTER_TIMEOUT SECOND
#define SIZES_EVERY (250 * MILLISECOND)
#define WITHOUT_SIGNALFD_EVERY (10 * MILLISECOND)

enum {
    POLL_SIGNALS,
    POLL_EVENTS,
    POLL_SOURCES,
    POLL_OUTLETS = POLL_SOURCES + WIRE_STREAMS,
    POLL_VIEW = POLL_OUTLETS + WIRE_STREAMS,
    POLL_COUNT
};

static bool uses_pty(const struct run *run)
{
    const struct wire_stream *streams = run->workspace.page->streams;
    return streams[0].channel == CHANNEL_PTY || streams[1].channel == CHANNEL_PTY;
}

static struct pollfd poll_outlet(const struct outlet *outlet)
{
    /* With no events asked for, poll still reports a reader that has gone. */
    bool watched = outlet->kind != OUTLET_FILE && !outlet->broken;
    short events = outlet_pending(outlet) ? POLLOUT : 0;
    return (struct pollfd){.fd = watched || events ? outlet->fd : -1, .events = events};
}

static void serve_outlet(struct outlet *outlet, const struct pollfd *polled)
{
    if (polled->revents & (POLLERR | POLLHUP) && outlet->kind != OUTLET_FILE)
        outlet->broken = true;
    if (polled->revents)
        outlet_send(outlet);
}

static void wait_for_news(struct run *run, struct pollfd polled[POLL_COUNT], int64_t deadline)
{
    int64_t now = clock_now();
    bool output_paused = now < run->output_pause.until;
    bool events_paused = now < run->event_pause.until;
    deadline = min64(deadline, output_paused ? run->output_pause.until : INT64_MAX);
    deadline = min64(deadline, events_paused ? run->event_pause.until : INT64_MAX);
    deadline = min64(deadline, run->signals.fd < 0 ? now + WITHOUT_SIGNALFD_EVERY : INT64_MAX);

    polled[POLL_SIGNALS] = (struct pollfd){run->signals.fd, POLLIN, 0};
    polled[POLL_EVENTS] = (struct pollfd){events_paused ? -1 : run->workspace.pipe_fd, POLLIN, 0};
    polled[POLL_VIEW] = poll_outlet(&run->relay.view);
    for (int i = 0; i < WIRE_STREAMS; i++) {
        const struct lane *lane = &run->relay.lanes[i];
        bool wanted = relay_wants_input(&run->relay, lane) && !output_paused;
        polled[POLL_SOURCES + i] = (struct pollfd){wanted ? lane->source : -1, POLLIN, 0};
        polled[POLL_OUTLETS + i] = poll_outlet(&lane->outlet);
    }
    int64_t wait = max64(deadline - now, 0);
    if (ppoll(polled, POLL_COUNT, &(struct timespec){wait / SECOND, wait % SECOND}, NULL) == 0 &&
        !events_paused)
        run->no_records_until = now + wait;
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

static void pump(struct run *run)
{
    struct lane *lanes = run->relay.lanes;
    int64_t began = clock_now();
    int64_t read_before[] = {lanes[0].read, lanes[1].read};
    order_pump(&run->order, ORDER_READY);
    if (uses_pty(run) && lanes[0].shared->channel != CHANNEL_PIPE)
        return; /* a pty holds too little */

    bool has_reader = lanes[0].outlet.kind != OUTLET_FILE || lanes[1].outlet.kind == OUTLET_PIPE;
    /* A full read shows that more is waiting, and a pause would only fill the pipe. */
    bool drained = max64(lanes[0].read - read_before[0], lanes[1].read - read_before[1]) <
                   (int64_t)RELAY_READ_MAX;
    if (drained && consider_pause(&run->output_pause, began, run->order.lines.count,
                                  has_reader ? HEAVY_FLOW_TO_READER : HEAVY_FLOW))
        for (int i = 0; i < WIRE_STREAMS; i++)
            if (lanes[i].read > read_before[i] && !relay_grow(&lanes[i]))
                run->output_pause.until = 0;
    /* On a pty each sender waits for its record to be read. */
    if (!uses_pty(run) && consider_pause(&run->event_pause, began, run->order.records, HEAVY_FLOW))
        inbox_grow(&run->order.inbox, run->workspace.pipe_fd);
}

static bool has_child(const struct tree *tree, pid_t pid)
{
    map_each (const struct member, member, &tree->members)
        if (member->ppid == pid && !member->gone_at)
            return true;
    return false;
}

/* A pty does not tell who wrote to it. Of the processes that could have, those with a child are
 * taken to be waiting for it. */
static void break_pipe(struct run *run, int index)
{
    const struct tree *tree = &run->watch.tree;
    watch_count_running(&run->watch);
    map_each (const struct member, member, &tree->members) {
        char target[64];
        if (member->verified && !member->gone_at && !has_child(tree, member->pid) &&
            proc_read_link(member->pid, index ? "fd/2" : "fd/1", target, sizeof target) &&
            !strcmp(target, run->relay.lanes[index].shared->pty))
            kill(member->pid, SIGPIPE);
    }
}

/* The command must find its output closed when the reader has gone, and the reader must see the end
 * when the command has closed its output. */
static void tend_lane(struct run *run, int index, bool had_input)
{
    struct lane *lane = &run->relay.lanes[index];
    if (lane->source >= 0 && (lane->outlet.broken || run->relay.view.broken)) {
        /* Writing to a closed pty raises no SIGPIPE, so that is sent here, at the next write. */
        bool stands_for_pipe = lane->shared->channel == CHANNEL_PTY && lane->terminal < 0;
        if (stands_for_pipe && !had_input)
            return;
        if (stands_for_pipe)
            break_pipe(run, index);
        keeper_drop_lane(&run->keeper, index);
        order_pump(&run->order, ORDER_READY);
        fd_close(&lane->source);
    }
    if (lane->source >= 0 || outlet_pending(&lane->outlet) || run->lane_dropped[index])
        return;
    run->lane_dropped[index] = true;
    keeper_drop_lane(&run->keeper, index);
    lane->outlet.fd = -1;
    if (index == 0 && !run->options->live && lane->terminal < 0)
        fd_retire(STDOUT_FILENO);
}

static void final_reading(void *context, pid_t pid)
{
    struct run *run = context;
    struct member *member = tree_find(&run->watch.tree, pid);
    if (member && !member->gone_at)
        samples_final_reading(&run->watch.samples, member, clock_now());
    run->reaped = true;
}

static void stop_with_command(struct run *run, int stop_signal)
{
    struct emitter *emitter = &run->recording.emitter;
    order_pump(&run->order, ORDER_DRY);
    states_pause(&run->watch.states);
    output_flush(&run->recording.timeline);
    int64_t began = emitter_now(emitter);
    signals_stop_self(&run->signals, stop_signal);
    states_restart(&run->watch.states);
    run->paused_ns += emitter_now(emitter) - began;
    emit_note(emitter, "paused",
              "The job was suspended for %s in all, last from %s on. Wall times include that.",
              label_duration(run->paused_ns).s, label_duration(began).s);
    run->sizes_due = 0;
}

static void handle_signals(struct run *run)
{
    struct signal_news news = signals_read(&run->signals);
    if (news.resized)
        run->sizes_due = 0;
    if (news.ending && run->children.ended)
        run->ending_signal = news.ending;
    if (news.child)
        children_reap(&run->children, final_reading, run);
    if (run->children.ended)
        run->signals.command = 0;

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

/* The shim answers size queries from the real terminal. A program without it has asked too early
 * if it was quicker than this copy, so it is told again. */
static void copy_sizes(struct run *run, int64_t now)
{
    run->sizes_due = now + SIZES_EVERY;
    const struct member *command = tree_find(&run->watch.tree, run->children.command);
    if (relay_copy_sizes(&run->relay) && run->signals.command && command &&
        command->tracking.coverage != COVERAGE_PRELOAD)
        kill(run->signals.command, SIGWINCH);
}

static void signal_tree(struct run *run, int number)
{
    watch_count_running(&run->watch);
    map_each (const struct member, member, &run->watch.tree.members)
        if (member->verified && !member->gone_at)
            kill(member->pid, number);
}

static void advance_timeout(struct run *run, int64_t now)
{
    const struct options *options = run->options;
    if (run->timeout_stage == TIMEOUT_AHEAD) {
        watch_count_running(&run->watch);
        states_advance(&run->watch.states, now);
        run->timeout_stage = TIMEOUT_OBSERVING;
        run->timeout_due = run->recording.emitter.origin_ns + options->timeout_ns;
    } else if (run->timeout_stage == TIMEOUT_OBSERVING) {
        struct buffer diagnosis = {0};
        states_diagnose(&run->watch.states, &diagnosis);
        emit_note(&run->recording.emitter, "timeout", "At the timeout of %s, %s",
                  label_duration(options->timeout_ns).s, buffer_string(&diagnosis));
        buffer_free(&diagnosis);
        output_flush(&run->recording.timeline);
        signal_tree(run, SIGTERM);
        signal_tree(run, SIGCONT);
        run->timeout_stage = TIMEOUT_TERMINATING;
        run->timeout_due = now + options->kill_after_ns;
    } else {
        signal_tree(run, SIGKILL);
        run->timeout_stage = TIMEOUT_KILLING;
        run->timeout_due = now + KILL_AGAIN_EVERY;
    }
}

static void keep_schedule(struct run *run)
{
    int64_t now = clock_now();
    if (now >= run->sizes_due && uses_pty(run))
        copy_sizes(run, now);
    if (now >= run->watch.due) {
        if (!run->oom_watched) {
            cgroup_of(&run->oom.group, getpid(), "memory");
            oom_start(&run->oom);
            run->oom_watched = true;
        }
        /* A record that has come since the poll would otherwise get the sample's later time. */
        if (now - run->no_records_until > POLL_FRESH_NS)
            order_pump(&run->order, ORDER_RECORDS);
        tree_adopt_forks(&run->watch.tree, &run->workspace.page->forks);
        watch_tick(&run->watch, now);
        if (run->watch.samples.saw_stopped)
            signals_offer_terminal(&run->signals);
        if (lifecycle_unsettled(&run->watch.lifecycle)) {
            order_pump(&run->order, ORDER_RECORDS);
            lifecycle_settle(&run->watch.lifecycle, now, false);
        }
    }
    if (now >= run->timeout_due)
        advance_timeout(run, now);
    recording_tend(&run->recording, now);
}

void run_turn(struct run *run, int64_t deadline)
{
    bool was_paused = run->output_pause.until || run->event_pause.until;
    struct pollfd polled[POLL_COUNT];
    wait_for_news(run, polled, min64(deadline, min64(run->watch.due, run->timeout_due)));
    run->workspace.page->heartbeat++;
    crash_check();

    for (int i = 0; i < WIRE_STREAMS; i++)
        serve_outlet(&run->relay.lanes[i].outlet, &polled[POLL_OUTLETS + i]);
    serve_outlet(&run->relay.view, &polled[POLL_VIEW]);
    if (was_paused || polled[POLL_EVENTS].revents || polled[POLL_SOURCES].revents ||
        polled[POLL_SOURCES + 1].revents) {
        run->output_pause.until = run->event_pause.until = 0;
        pump(run);
    }
    for (int i = 0; i < WIRE_STREAMS; i++)
        tend_lane(run, i, polled[POLL_SOURCES + i].revents);
    run->reaped = false;
    if (polled[POLL_SIGNALS].revents || run->signals.fd < 0)
        handle_signals(run);
    keep_schedule(run);
    outlet_compact(&run->relay.view);
}

bool run_deliver(struct run *run, struct outlet *const *outlets, size_t count)
{
    int64_t deadline =
        run->timeout_stage >= TIMEOUT_TERMINATING ? clock_now() + DELIVER_AFTER_TIMEOUT : INT64_MAX;
    for (;;) {
        struct pollfd polled[POLL_COUNT] = {{run->signals.fd, POLLIN, 0}};
        nfds_t used = 1;
        for (size_t i = 0; i < count; i++) {
            outlet_send(outlets[i]);
            if (outlet_pending(outlets[i]))
                polled[used++] = (struct pollfd){outlets[i]->fd, POLLOUT, 0};
        }
        if (used == 1 || clock_now() > deadline)
            return used == 1;
        poll(polled, used, 100);
        int ending = signals_read(&run->signals).ending;
        if (ending) { /* without benchline, the command would still have been writing */
            run->children.status = ending;
            return false;
        }
    }
}
