/* -p: samples a tree that is already running, and touches nothing in it. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "modes/following.h"
#include "sources/watch/watch.h"

#define ARGUMENTS_MAX 4096
#define READER_WAIT SECOND
#define READER_POLL_MS 100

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

struct attachment {
    struct recording recording;
    struct watch watch;
    struct logs logs;
    struct patterns wanted;
    struct lines lines;
    struct writer view;
    sigset_t endings;
    int64_t give_up_at; /* on a reader that does not read; 0 until a signal to end has come */
};

/* Sleeps, unless a signal to end comes. */
static void rest(struct attachment *self, int64_t ns)
{
    if (sigtimedwait(&self->endings, NULL, &(struct timespec){ns / SECOND, ns % SECOND}) > 0 &&
        !self->give_up_at)
        self->give_up_at = clock_now() + READER_WAIT;
}

static bool await_room(void *context, int fd)
{
    struct attachment *self = context;
    bool has_room = poll(&(struct pollfd){fd, POLLOUT, 0}, 1, READER_POLL_MS) > 0;
    rest(self, 0);
    return has_room || !self->give_up_at || clock_now() < self->give_up_at;
}

static void look(struct attachment *self, int64_t now)
{
    if (now >= self->watch.due) {
        watch_tick(&self->watch, now);
        lifecycle_settle(&self->watch.lifecycle, now, false);
    }
    logs_tend(&self->logs, &self->lines, &self->watch.samples, now);
}

static void record(struct attachment *self)
{
    struct watch *watch = &self->watch;
    const struct options *options = self->recording.options;
    int64_t end =
        options->for_ns == ABSENT ? INT64_MAX : watch->emitter->origin_ns + options->for_ns;
    while (!self->give_up_at && !self->view.broken) {
        int64_t now = clock_now();
        int64_t due = end;
        if (recording_stalled(&self->recording)) {
            watch_count_running(watch);
            watch->due = now + DEFAULT_INTERVAL;
        } else {
            look(self, now);
            due = min64(due, logs_due(&self->logs));
        }
        recording_tend(&self->recording, now);
        writer_send(&self->view);
        writer_compact(&self->view);
        if (now >= end || !watch_goes_on(watch, options->wait_all))
            return;
        rest(self, max64(min64(watch->due, due) - clock_now(), 0));
    }
}

static void finish_lines(struct attachment *self)
{
    logs_finish(&self->logs, &self->lines);
    lines_finish(&self->lines, emitter_now(&self->recording.emitter));
    logs_free(&self->logs);
    patterns_free(&self->wanted);
}

static void interrupt_write(int number)
{
    (void)number;
}

static void block_signals(sigset_t *endings)
{
    sigemptyset(endings);
    sigaddset(endings, SIGINT);
    sigaddset(endings, SIGTERM);
    sigaddset(endings, SIGQUIT);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(endings, SIGHUP);
    sigprocmask(SIG_BLOCK, endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigaction(WRITER_TIMER_SIGNAL, &(struct sigaction){.sa_handler = interrupt_write}, NULL);
}

static int attach(const struct options *options, char *const *argv)
{
    struct attachment self = {0};
    struct recording *recording = &self.recording;
    block_signals(&self.endings);
    struct gpu gpu = {0};
    const char *gpu_problem = options->gpu ? gpu_start(&gpu) : NULL;
    if (!recording_open(recording, options, argv, "") || !following_open(&self.logs, recording))
        return STATUS_FAILED;
    writer_init(&self.view, STDOUT_FILENO);
    recording_begin(recording, clock_now(), &self.view, (struct patience){await_room, &self});
    if (gpu_problem)
        gpu_note_problem(&recording->emitter, gpu_problem);

    watch_init(&self.watch, &recording->emitter,
               (struct watch_setting){options->pid,
                                      NULL,
                                      &SYSTEM_PROBE,
                                      {options->interval_ns, options->pss, &gpu},
                                      {.reason_for_all = REASON_ATTACHED}});
    lines_want(&self.wanted, options_line_rules(options));
    lines_init(&self.lines, &recording->emitter, &self.wanted, false);
    record(&self);
    gpu_stop(&gpu);

    emitter_stop_clock(&recording->emitter);
    finish_lines(&self);
    bool sampled = self.watch.samples.highest_rss != ABSENT;
    struct event event = event_blank(EVENT_EXIT, recording->emitter.end_t_ns);
    watch_finish(&self.watch, &event.exit);
    event.exit.dropped = 0;
    event.exit.write_calls = ABSENT;
    event.exit.launcher_cpu_ns = clock_cpu_used();
    recording_end(recording, &event);
    recording_close(recording, &self.view.data, STDOUT_FILENO);
    do
        writer_send(&self.view);
    while (writer_pending(&self.view) && await_room(&self, STDOUT_FILENO));
    buffer_free(&self.view.data);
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
