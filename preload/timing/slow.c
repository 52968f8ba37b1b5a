/* The rare work of the hook, done with the vector registers saved. */
#if defined(__x86_64__)

#include <errno.h>

#include "preload/calls/counters.h"
#include "preload/core/channel.h"
#include "preload/core/self.h"
#include "preload/timing/state.h"

void slow_prepare_thread(struct timed_thread *thread, struct slow_call *unused)
{
    (void)unused;
    for (unsigned name = 0; name < timing.names; name++)
        thread->tallies[name] = (struct tally){.counter = counters_own(WIRE_FIRST_FUNCTION + name)};
    thread->rss = WIRE_UNKNOWN;
    thread->rss_paid_until_ns = 0;
    atomic_signal_fence(memory_order_seq_cst);
    thread->ready = true;
}

void slow_read_rss(struct timed_thread *thread, struct slow_call *unused)
{
    (void)unused;
    int saved_errno = errno;
    if (channel_page())
        thread->rss = self_memory(self_pid(), false).rss;
    else
        timing.stopped = true; /* the launcher has left */
    errno = saved_errno;
}

void slow_offer_record(struct timed_thread *thread, struct slow_call *call)
{
    unsigned subject = WIRE_FIRST_FUNCTION + call->name;
    int64_t start_ns = call->open->start_ns;
    if (!channel_page() || !counters_allow_record(subject, start_ns, call->end_ns, WIRE_UNKNOWN))
        return;
    struct wire_record record = counters_record(subject, start_ns, call->end_ns);
    slow_read_rss(thread, NULL);
    record.rss_before = call->open->rss;
    record.rss_after = thread->rss;
    record.nested_ns = call->nested_ns;
    if (call->nested_ns)
        counters_flush(); /* so that the calls within come first */
    counters_send(&record);
    call->sent = true;
}

#endif
