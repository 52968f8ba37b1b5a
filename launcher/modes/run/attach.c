/* -p: samples a tree that is already running, and touches nothing in it. */
#include <stdlib.h>
#include <unistd.h>

#include "modes/run/run.h"

#define ARGUMENTS_MAX 4096

/* The process's arguments, or its name, pointing into `storage`. Free the array. */
static char **read_arguments(pid_t pid, const struct proc_stat *stat, struct buffer *storage)
{
    char **argv = allocate((ARGUMENTS_MAX + 1) * sizeof *argv);
    if (!proc_read_whole(pid, "cmdline", storage))
        buffer_puts(storage, stat->name);
    /* A program that sets its title, as Redis does, fills the rest of its arguments with zeros. */
    if (storage->size > 3 && !memcmp(storage->data + storage->size - 3, "\0\0", 3))
        while (storage->size > 1 && !storage->data[storage->size - 1])
            storage->size--;
    char *at = buffer_string(storage);
    size_t count = 0;
    do {
        argv[count++] = at;
        at += strlen(at) + 1;
    } while (at < storage->data + storage->size && count < ARGUMENTS_MAX);
    return argv;
}

/* Other signals keep their usual effect, since there is no command to pass them to. */
static bool catch_ending_signals(struct run *run)
{
    static const int ENDING[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP};
    sigset_t handled;
    sigemptyset(&handled);
    for (size_t i = 0; i < COUNT_OF(ENDING); i++) {
        sigaddset(&handled, ENDING[i]);
        if (ENDING[i] != SIGHUP) /* which nohup ignores on purpose */
            signal(ENDING[i], SIG_DFL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal_interrupts(WRITER_TIMER_SIGNAL);
    return signals_block(&run->signals, &run->keeper, &handled);
}

static void record(struct run *run)
{
    const struct options *options = run->options;
    int64_t end =
        options->for_ns == ABSENT ? INT64_MAX : run->recording.emitter.origin_ns + options->for_ns;
    do {
        run_turn(run, end);
        if (recording_stalled(&run->recording)) /* no sample will show that the job has ended */
            watch_count_running(&run->watch);
    } while (!run->told_to_end && !run->relay.view.broken && clock_now() < end &&
             watch_goes_on(&run->watch, options->wait_all));
}

static void finish(struct run *run)
{
    sources_stop(&run->sources);
    logs_finish(&run->logs, &run->sources.lines);
    struct event event = event_blank(EVENT_EXIT, run->recording.emitter.end_t_ns);
    sources_finish(&run->sources, &event.exit);
    event.exit.write_calls = ABSENT;
    event.exit.launcher_cpu_ns = clock_cpu_used();
    recording_end(&run->recording, &event);
    struct writer *view = &run->relay.view;
    if (!run->options->live)
        writer_init(view, STDOUT_FILENO);
    recording_close(&run->recording, &view->data, STDOUT_FILENO);
    do
        writer_send(view);
    while (writer_pending(view) && run_await_room(run, STDOUT_FILENO));
    run_clean_up(run, false);
}

static int attach(const struct options *options, char *const *argv)
{
    static struct wire_page unshared;
    static struct run run;
    run.options = options;
    run.keeper.socket = -1;
    run.workspace = (struct workspace){.pipe_fd = -1, .page = &unshared};
    if (!catch_ending_signals(&run))
        return STATUS_FAILED;
    const char *gpu_problem = options->gpu ? gpu_start(&run.gpu) : NULL;
    if (!recording_open(&run.recording, options, argv, "") ||
        !following_open(&run.logs, &run.recording))
        return STATUS_FAILED;
    relay_open(&run.relay, &unshared, (struct relay_setting){.live = options->live});
    run.relay.streams[0].retired = true; /* so that stdout stays open for the summary */
    run_begin(&run, clock_now(), options->pid, NULL,
              (struct lifecycle_setting){.reason_for_all = REASON_ATTACHED});
    run.watch.tree.page = NULL; /* the job may have the page of another benchline */
    if (gpu_problem)
        gpu_note_problem(&run.recording.emitter, gpu_problem);
    record(&run);
    bool sampled = run.watch.samples.highest_rss != ABSENT;
    finish(&run);
    if (!sampled)
        complain("no sample could be taken of process %d", options->pid);
    return sampled ? 0 : STATUS_OVER;
}

int attach_main(const struct options *options)
{
    struct proc_stat stat;
    if (!tree_check_root(options->pid, &stat))
        return STATUS_UNREADABLE;
    struct buffer storage = {0};
    char **argv = read_arguments(options->pid, &stat, &storage);
    int status = attach(options, argv);
    free(argv);
    buffer_free(&storage);
    return status;
}
