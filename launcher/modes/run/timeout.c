/* The stages of a timeout. */
#include "modes/run/timeout.h"

#include "process/crash.h"

#define OBSERVE_FOR (400 * MILLISECOND)
#define KILL_AGAIN_EVERY (50 * MILLISECOND)

void timeout_init(struct timeout *timeout, int64_t origin_ns, const struct options *options)
{
    *timeout = (struct timeout){TIMEOUT_AHEAD, INT64_MAX, INT64_MAX};
    if (options->timeout_ns == ABSENT)
        return;
    int64_t end = origin_ns + options->timeout_ns;
    timeout->due = end - min64(OBSERVE_FOR, options->timeout_ns / 2);
    crash_keep_timeout(end, end + options->kill_after_ns, STATUS_TIMED_OUT);
}

void timeout_tend(struct timeout *timeout, struct recording *recording, struct watch *watch,
                  int64_t now)
{
    const struct options *options = recording->options;
    if (now < timeout->due)
        return;
    if (timeout->stage == TIMEOUT_AHEAD) {
        watch_count_running(watch);
        states_advance(&watch->states, now);
        timeout->stage = TIMEOUT_OBSERVING;
        timeout->due = recording->emitter.origin_ns + options->timeout_ns;
    } else if (timeout->stage == TIMEOUT_OBSERVING) {
        states_note_timeout(&watch->states, options->timeout_ns);
        output_flush(&recording->timeline);
        watch_signal(watch, SIGTERM);
        watch_signal(watch, SIGCONT);
        timeout->stage = TIMEOUT_TERMINATING;
        timeout->due = now + options->kill_after_ns;
    } else {
        /* A process that is stuck in the kernel or belongs to another user does not go. */
        watch_signal(watch, SIGKILL);
        *timeout =
            (struct timeout){TIMEOUT_KILLING, now + KILL_AGAIN_EVERY,
                             min64(timeout->give_up_at, now + options->kill_after_ns + SECOND)};
    }
}
