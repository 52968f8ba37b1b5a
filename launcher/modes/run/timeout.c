/* The stages of a timeout. */
#include "modes/run/timeout.h"

#include <sys/time.h>

#include "process/crash.h"

#define OBSERVE_FOR (400 * MILLISECOND)
#define KILL_AGAIN_EVERY (50 * MILLISECOND)

int timeout_open_recording(struct recording *recording, const struct options *options,
                           const char *protected)
{
    if (options->timeout_ns == ABSENT)
        return recording_open(recording, options, options->operands, protected) ? 0 : STATUS_FAILED;
    int64_t began = clock_now();
    struct sigaction given;
    sigaction(SIGALRM, NULL, &given);
    signal_interrupts(SIGALRM);
    crash_set_alarm(options->timeout_ns);
    bool opened = recording_open(recording, options, options->operands, protected);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    sigaction(SIGALRM, &given, NULL);
    if (opened)
        return 0;
    return clock_now() - began >= options->timeout_ns ? STATUS_TIMED_OUT : STATUS_FAILED;
}

void timeout_init(struct timeout *timeout, int64_t origin_ns, const struct options *options)
{
    *timeout = (struct timeout){.due = INT64_MAX, .give_up_at = INT64_MAX, .ends_at = INT64_MAX};
    if (options->timeout_ns == ABSENT)
        return;
    int64_t end = timeout->ends_at = origin_ns + options->timeout_ns;
    timeout->due = end - min64(OBSERVE_FOR, options->timeout_ns / 2);
    crash_keep_timeout(end, end + options->kill_after_ns, STATUS_TIMED_OUT);
}

static void copy_stdout_buffers(struct timeout *timeout, struct sources *sources)
{
    watch_count_running(sources->watch);
    rescue_copy(&timeout->rescue, &sources->watch->tree, &sources->lines,
                sources->workspace->page->streams[0].identity);
}

void timeout_tend(struct timeout *timeout, struct recording *recording, struct sources *sources,
                  int64_t now)
{
    const struct options *options = recording->options;
    struct watch *watch = sources->watch;
    if (now < timeout->due)
        return;
    if (timeout->stage == TIMEOUT_AHEAD) {
        watch_count_running(watch);
        states_advance(&watch->states, now);
        timeout->stage = TIMEOUT_OBSERVING;
        timeout->due = recording->emitter.origin_ns + options->timeout_ns;
    } else if (timeout->stage == TIMEOUT_OBSERVING) {
        states_note_timeout(&watch->states, options->timeout_ns);
        recording_flush(recording);
        copy_stdout_buffers(timeout, sources);
        watch_signal(watch, SIGTERM);
        watch_signal(watch, SIGCONT);
        timeout->stage = TIMEOUT_TERMINATING;
        /* Reading the threads may have taken a while, which must not shorten the grace period. */
        timeout->due = clock_now() + options->kill_after_ns;
    } else {
        if (timeout->stage == TIMEOUT_TERMINATING)
            copy_stdout_buffers(timeout, sources);
        /* A process that is stuck in the kernel or belongs to another user does not go. */
        watch_signal(watch, SIGKILL);
        timeout->stage = TIMEOUT_KILLING;
        timeout->due = now + KILL_AGAIN_EVERY;
        timeout->give_up_at = min64(timeout->give_up_at, now + options->kill_after_ns + SECOND);
    }
}
