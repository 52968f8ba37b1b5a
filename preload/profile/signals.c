/* Keeps the sampling signal handled and unblocked, while the program sees the disposition and the
 * masks that it has set. A program that installs a handler for it gets the signal back. */
#include <errno.h>
#include <stdatomic.h>

#include "preload/core/libc.h"
#include "preload/profile/sampling.h"

PER_THREAD bool signals_seems_blocked;
static struct sigaction programs_action; /* SIG_DFL or SIG_IGN, which mean the same for it */

static bool ignores(sighandler_t handler)
{
    return handler == SIG_DFL || handler == SIG_IGN;
}

static void change_mask(int how, sigset_t *before)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SAMPLE_SIGNAL);
    NEXT(sigprocmask)(how, &set, before);
}

bool signals_take(void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    return NEXT(sigaction)(SAMPLE_SIGNAL, NULL, &programs_action) == 0 &&
           ignores(programs_action.sa_handler) &&
           NEXT(sigaction)(SAMPLE_SIGNAL, &action, NULL) == 0;
}

void signals_unblock(void)
{
    sigset_t before;
    change_mask(SIG_UNBLOCK, &before);
    signals_seems_blocked |= sigismember(&before, SAMPLE_SIGNAL) == 1;
}

/* Once sampling has stopped, each thread gets its true mask at the first opportunity. */
static void restore_mask(void)
{
    if (signals_seems_blocked)
        change_mask(SIG_BLOCK, NULL);
    signals_seems_blocked = false;
}

void signals_give_back(void)
{
    NEXT(sigaction)(SAMPLE_SIGNAL, &programs_action, NULL);
    restore_mask();
}

static int set_mask(__typeof__(sigprocmask) *real, int how, const sigset_t *set, sigset_t *before)
{
    if (!sampling_is_on()) {
        restore_mask();
        return real(how, set, before);
    }
    bool seemed_blocked = signals_seems_blocked;
    bool is_named = set && sigismember(set, SAMPLE_SIGNAL) == 1;
    sigset_t without;
    if (is_named && how != SIG_UNBLOCK) {
        without = *set;
        sigdelset(&without, SAMPLE_SIGNAL);
        set = &without;
    }
    int result = real(how, set, before);
    if (result == 0 && before && seemed_blocked)
        sigaddset(before, SAMPLE_SIGNAL);
    if (result == 0 && set && (is_named || how == SIG_SETMASK))
        signals_seems_blocked = is_named && how != SIG_UNBLOCK;
    return result;
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *before)
{
    return set_mask(NEXT(sigprocmask), how, set, before);
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
    return set_mask(NEXT(pthread_sigmask), how, set, before);
}

/* Whether a call that sets this handler only changes what the program sees. */
static bool is_hidden(int number, sighandler_t handler)
{
    if (number == SAMPLE_SIGNAL && !ignores(handler))
        profile_stop("it handles SIGURG itself");
    return number == SAMPLE_SIGNAL && sampling_is_on() && ignores(handler);
}

/* A signal stack of the program's may have no room for a sample on top of its own handler, so the
 * sample waits until that returns. */
static int set_other_action(int number, const struct sigaction *action, struct sigaction *before)
{
    static atomic_bool is_widened[NSIG];
    bool is_on_stack = action && action->sa_flags & SA_ONSTACK;
    bool widens = is_on_stack && !sigismember(&action->sa_mask, SAMPLE_SIGNAL);
    struct sigaction wider;
    if (widens) {
        wider = *action;
        sigaddset(&wider.sa_mask, SAMPLE_SIGNAL);
    }
    int result = NEXT(sigaction)(number, widens ? &wider : action, before);
    if (result == 0 && before && before->sa_flags & SA_ONSTACK && is_widened[number])
        sigdelset(&before->sa_mask, SAMPLE_SIGNAL);
    if (result == 0 && is_on_stack)
        is_widened[number] = widens;
    return result;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    if (number != SAMPLE_SIGNAL)
        return set_other_action(number, action, before);
    if (!is_hidden(number, action ? action->sa_handler : SIG_DFL))
        return NEXT(sigaction)(number, action, before);
    struct sigaction old = programs_action;
    if (action)
        programs_action = *action;
    if (before)
        *before = old;
    return 0;
}

/* These reach libc's sigaction without passing the hook above. */
#define DEFINE_SIGNAL(name)                                    \
    EXPORT sighandler_t name(int number, sighandler_t handler) \
    {                                                          \
        if (!is_hidden(number, handler))                       \
            return NEXT(name)(number, handler);                \
        sighandler_t old = programs_action.sa_handler;         \
        programs_action.sa_handler = handler;                  \
        return old;                                            \
    }

DEFINE_SIGNAL(signal)
DEFINE_SIGNAL(__sysv_signal) // NOLINT: what `signal` means under -std=c99
DEFINE_SIGNAL(sysv_signal)
