/* -p: samples a tree that is already running, and touches nothing in it. */
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "modes/recording.h"
#include "sources/watch/watch.h"

#define ARGUMENTS_MAX 4096

/* The process's arguments, or its name, pointing into `storage`. Free the array. */
static char **read_arguments(pid_t pid, const struct proc_stat *stat, struct buffer *storage)
{
    char **argv = allocate((ARGUMENTS_MAX + 1) * sizeof *argv);
    if (!proc_read_whole(pid, "cmdline", storage))
        buffer_puts(storage, stat->name);
    char *at = buffer_string(storage);
    size_t count = 0;
    do {
        argv[count++] = at;
        at += strlen(at) + 1;
    } while (at < storage->data + storage->size && count < ARGUMENTS_MAX);
    return argv;
}

static void record(struct recording *recording, struct watch *watch, struct outlet *view,
                   const sigset_t *endings)
{
    for (bool interrupted = false; !interrupted && !view->broken;) {
        int64_t now = clock_now();
        watch_tick(watch, now);
        lifecycle_settle(&watch->lifecycle, now, false);
        recording_tend(recording, now);
        view->broken = !fd_write_all(view->fd, view->data.data, view->data.size);
        view->data.size = 0;
        if (!watch_goes_on(watch, recording->options->wait_all))
            return;
        int64_t wait = max64(watch->due - clock_now(), 0);
        interrupted =
            sigtimedwait(endings, NULL, &(struct timespec){wait / SECOND, wait % SECOND}) > 0;
    }
}

static void block_signals(sigset_t *endings)
{
    sigemptyset(endings);
    sigaddset(endings, SIGINT);
    sigaddset(endings, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(endings, SIGHUP);
    sigprocmask(SIG_BLOCK, endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static int attach(const struct options *options, char *const *argv)
{
    sigset_t endings;
    block_signals(&endings);
    struct gpu gpu = {0};
    const char *gpu_problem = options->gpu ? gpu_start(&gpu) : NULL;
    struct recording recording;
    if (!recording_open(&recording, options, argv, ""))
        return STATUS_FAILED;
    struct outlet view = {.fd = STDOUT_FILENO};
    recording_begin(&recording, clock_now(), &view);
    if (gpu_problem)
        gpu_note_problem(&recording.emitter, gpu_problem);

    struct watch watch;
    watch_init(&watch, &recording.emitter,
               (struct watch_setting){options->pid,
                                      NULL,
                                      &SYSTEM_PROBE,
                                      {options->interval_ns, options->pss, &gpu},
                                      {.reason_for_all = REASON_ATTACHED}});
    record(&recording, &watch, &view, &endings);
    gpu_stop(&gpu);

    emitter_stop_clock(&recording.emitter);
    bool sampled = watch.samples.highest_rss != ABSENT;
    struct event event = event_blank(EVENT_EXIT, recording.emitter.end_t_ns);
    watch_finish(&watch, &event.exit);
    event.exit.dropped = 0;
    event.exit.write_calls = ABSENT;
    event.exit.launcher_cpu_ns = clock_cpu_used();
    recording_end(&recording, &event);
    recording_close(&recording, &view.data, STDOUT_FILENO);
    fd_write_all(view.fd, view.data.data, view.data.size);
    buffer_free(&view.data);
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
