/* Hands out counters, and limits the rate of records for single calls. */
#include "preload/calls/counters.h"

#include <errno.h>
#include <sys/prctl.h>

#include "common/sys.h"
#include "preload/calls/stack.h"
#include "preload/core/channel.h"
#include "preload/core/self.h"
#include "preload/core/shim.h"

#define NOTABLE_NS 1000000
#define NOTABLE_BYTES (1 << 20)
/* The average rate of records. A call that takes this long always gets one. */
#define RECORD_EVERY_NS 100000000LL
#define RECORDS_AT_ONCE 1000

static PER_THREAD struct own {
    int32_t pid;                     /* after a fork, they are the parent's */
    uint16_t numbers[WIRE_SUBJECTS]; /* from 1 */
} own;

/* An unused counter, or else one that the launcher has freed. The prctl only makes the kernel write
 * to the counter first, so that a full disk is an error and not a SIGBUS. */
static struct wire_counter *find_free(struct wire_page *page, int32_t pid)
{
    struct wire_counter *all = wire_counters(page);
    for (uint32_t used = page->counters_used; page->has_ring && used < WIRE_COUNTERS;) {
        if (sys_call(SYS_prctl, PR_GET_PDEATHSIG, &all[used].touched, 0, 0, 0) != 0)
            break;
        int32_t none = 0;
        if (atomic_compare_exchange_strong(&page->counters_used, &used, used + 1) &&
            atomic_compare_exchange_strong(&all[used].pid, &none, pid))
            return &all[used];
    }
    for (struct wire_counter *each = all, *end = wire_counters_end(page); each < end; each++) {
        int32_t none = 0;
        if (!each->pid && atomic_compare_exchange_strong(&each->pid, &none, pid))
            return each;
    }
    return NULL;
}

struct wire_counter *counters_claim(unsigned subject)
{
    int saved_errno = errno;
    struct wire_page *page = channel_page();
    struct ids ids = page ? channel_ids() : (struct ids){0};
    struct wire_counter *counter = page ? find_free(page, ids.pid) : NULL;
    if (counter) {
        counter->subject = subject;
        counter->tid = subject == WIRE_SUBJECT_RANGE ? 0 : ids.tid;
    }
    errno = saved_errno;
    return counter;
}

static struct wire_counter *find_shared(struct wire_page *page, unsigned subject)
{
    for (struct wire_counter *each = wire_counters(page), *end = wire_counters_end(page);
         each < end; each++)
        if (each->pid && each->subject == subject)
            return each;
    return NULL;
}

struct wire_counter *counters_own(unsigned subject)
{
    static struct wire_counter unread;
    struct wire_page *page = channel_page();
    int32_t pid = self_pid();
    if (own.pid != pid)
        own = (struct own){.pid = pid};
    if (page && !own.numbers[subject]) {
        struct wire_counter *counter = counters_claim(subject);
        if (counter || (counter = find_shared(page, subject)))
            own.numbers[subject] = (uint16_t)(counter - wire_counters(page) + 1);
        else
            page->dropped++;
    }
    return page && own.numbers[subject] ? wire_counters(page) + own.numbers[subject] - 1 : &unread;
}

bool counters_allow_record(unsigned subject, int64_t start_ns, int64_t end_ns, int64_t bytes)
{
    /* A token bucket: each record moves this time on, and it may run only so far ahead of now. */
    static _Atomic int64_t paid_until[WIRE_SUBJECTS];
    if (end_ns - start_ns >= RECORD_EVERY_NS)
        return true;
    if (end_ns - start_ns < NOTABLE_NS && bytes < NOTABLE_BYTES)
        return false;
    int64_t until = paid_until[subject];
    if (until > end_ns + RECORDS_AT_ONCE * RECORD_EVERY_NS)
        return false;
    paid_until[subject] = (until > end_ns ? until : end_ns) + RECORD_EVERY_NS;
    return true;
}

void counters_add(struct wire_counter *counter, int64_t start_ns, int64_t end_ns, int64_t bytes)
{
    atomic_store_explicit(&counter->ended_ns, end_ns, memory_order_relaxed);
    if (end_ns - start_ns > counter->max_ns)
        atomic_store_explicit(&counter->max_ns, end_ns - start_ns, memory_order_relaxed);
    if (bytes > 0)
        counter->bytes += bytes;
    counter->total_ns += end_ns - start_ns;
    counter->count++;
}

struct wire_record counters_record(unsigned subject, int64_t start_ns, int64_t end_ns)
{
    struct wire_record record;
    channel_quick_record(&record, WIRE_CALL);
    record.flags |= WIRE_COUNTED;
    record.detail = (uint8_t)subject;
    record.start_ns = start_ns;
    record.end_ns = end_ns;
    return record;
}

void counters_send(struct wire_record *record)
{
    if (record->caller.pc)
        stack_send_with(record, false);
    else
        channel_send(record, NULL);
}

void counters_flush(void)
{
    struct wire_page *page = own.pid && own.pid == self_pid() ? channel_page() : NULL;
    for (size_t subject = 0; page && subject < WIRE_SUBJECTS; subject++) {
        uint16_t number = own.numbers[subject];
        if (!number || !wire_counters(page)[number - 1].count)
            continue;
        struct wire_totals totals = wire_take(&wire_counters(page)[number - 1]);
        struct wire_record record;
        channel_quick_record(&record, WIRE_COUNTS);
        record.detail = (uint8_t)subject;
        channel_send_bytes(&record, (const char *)&totals, sizeof totals);
    }
}
