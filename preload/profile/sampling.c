/* The threads' timers, and the handler that takes a sample. */
#include "preload/profile/sampling.h"

#include <errno.h>
#include <sys/ucontext.h>

#include "common/sys.h"
#include "preload/calls/python_copy.h"
#include "preload/calls/stack.h"
#include "preload/core/channel.h"

#define THREADS_MAX 4096

/* Any thread may have to delete all timers. Each entry is a timer's id plus 1, or 0. */
static _Atomic int timers[THREADS_MAX];
static PER_THREAD _Atomic int *own_timer;
static _Atomic int32_t timers_pid; /* no timer survives a fork */
static atomic_bool is_on;

bool sampling_is_on(void)
{
    return is_on;
}

static void delete_timer(_Atomic int *entry)
{
    int id = *entry && timers_pid == sys_getpid() ? atomic_exchange(entry, 0) - 1 : -1;
    if (id >= 0)
        sys_call(SYS_timer_delete, id);
}

void sampling_stop_thread(void)
{
    if (own_timer)
        delete_timer(own_timer);
    own_timer = NULL;
}

void sampling_start_thread(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SAMPLE_SIGNAL,
                             .sigev_value.sival_ptr = (void *)timers};
    event._sigev_un._tid = sys_gettid();
    int id;
    if (!is_on || timers_pid != sys_getpid() ||
        sys_call(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &id) != 0)
        return;
    signals_unblock();
    for (size_t i = 0; i < THREADS_MAX && !own_timer; i++)
        if (!timers[i] && atomic_compare_exchange_strong(&timers[i], &(int){0}, id + 1))
            own_timer = &timers[i];
    /* The first sample comes at a random time, so that short threads get their share. */
    long first_ns = 1 + (long)((uint64_t)sys_now() * 2654435761U % WIRE_SAMPLE_NS);
    struct itimerspec schedule = {{0, WIRE_SAMPLE_NS}, {0, first_ns}};
    if (!own_timer)
        sys_call(SYS_timer_delete, id);
    else if (is_on)
        sys_call(SYS_timer_settime, id, 0, &schedule, NULL);
}

static void refuse(const char *why)
{
    struct wire_record record = channel_record(WIRE_UNSAMPLED);
    if (channel_page())
        channel_send(&record, why);
}

void profile_stop(const char *why)
{
    int saved_errno = errno;
    if (is_on && timers_pid == sys_getpid() && atomic_exchange(&is_on, false)) {
        for (size_t i = 0; i < THREADS_MAX; i++)
            delete_timer(&timers[i]);
        signals_give_back();
        refuse(why);
    }
    errno = saved_errno;
}

static void send_sample(struct wire_page *page, const mcontext_t *machine, int periods)
{
    struct wire_record record;
    channel_quick_record(&record, WIRE_SAMPLE);
    record.result = periods;
#if defined(__x86_64__)
    record.caller.pc = (uint64_t)machine->gregs[REG_RIP];
    record.caller.sp = (uint64_t)machine->gregs[REG_RSP];
    record.caller.fp = (uint64_t)machine->gregs[REG_RBP];
#else
    record.caller.pc = machine->pc;
    record.caller.sp = machine->sp;
    record.caller.fp = machine->regs[29];
    record.addr = machine->regs[30];
#endif
    if (!stack_send_sample(&record))
        page->lost_cpu_ns += (int64_t)periods * WIRE_SAMPLE_NS;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    ucontext_t *interrupted = context;
    int saved_errno = errno;
    if (info->si_code == SI_TIMER && info->si_value.sival_ptr == (void *)timers) {
        struct wire_page *page = channel_page();
        if (page) /* a long system call may have used up several periods */
            send_sample(page, &interrupted->uc_mcontext, 1 + info->si_overrun);
        else
            sampling_stop_thread();
    } else if (signals_seems_blocked) {
        /* The program may be waiting for this one, with sigwait or a signalfd. */
        sampling_stop_thread();
        sigaddset(&interrupted->uc_sigmask, number);
        sys_call(SYS_kill, sys_getpid(), number);
    }
    errno = saved_errno;
}

void profile_start(void)
{
    static atomic_flag tried = ATOMIC_FLAG_INIT;
    struct wire_page *page = channel_page();
    if (!page || !page->wants_profile || atomic_flag_test_and_set(&tried))
        return;
    int saved_errno = errno;
    timers_pid = sys_getpid();
    python_copy_start();
    if (page->restricted)
        refuse("a seccomp filter may forbid sampling");
    else if (!page->has_ring || !threads_start())
        refuse("there was no room for samples");
    else if (!signals_take(on_signal))
        refuse("it handles SIGURG itself");
    else
        is_on = true;
    sampling_start_thread();
    errno = saved_errno;
}

void profile_after_fork(void)
{
    if (!is_on)
        return;
    int saved_errno = errno;
    for (size_t i = 0; i < THREADS_MAX; i++)
        if (timers[i]) /* so as not to copy pages that hold none */
            timers[i] = 0;
    own_timer = NULL;
    timers_pid = sys_getpid();
    sampling_start_thread();
    errno = saved_errno;
}
