/* Adds up the threads' counters by subject, and takes back those of threads that have ended. */
#include "sources/wire/counters.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_PERIOD (50 * MILLISECOND)
#define PERIOD_ONE_IN 100                     /* of the time so far */
#define BEFORE_TEXT_EVERY (200 * MILLISECOND) /* in the long run */
#define BEFORE_TEXT_AT_ONCE 100
#define RECLAIM_FROM (WIRE_COUNTERS / 2)

struct sum {
    struct wire_totals totals;
    int64_t longest_ns; /* the most that one thread spent */
    double uncovered;   /* the share of the period in which no thread was in such a call */
};

/* When the threads made their calls is not known, so they are taken to be independent. */
static void add_thread(struct sum *sum, struct wire_totals more, int64_t period_ns)
{
    double share = ratio(min64(max64(more.total_ns, 0), period_ns), period_ns);
    sum->uncovered = (sum->totals.count || sum->totals.total_ns ? sum->uncovered : 1) * (1 - share);
    sum->longest_ns = max64(sum->longest_ns, more.total_ns);
    sum->totals = (struct wire_totals){sum64(sum->totals.count, max64(more.count, 0)),
                                       sum64(sum->totals.total_ns, max64(more.total_ns, 0)),
                                       max64(sum->totals.max_ns, more.max_ns),
                                       sum64(sum->totals.bytes, max64(more.bytes, 0)),
                                       max64(sum->totals.ended_ns, more.ended_ns)};
}

static void emit_sum(const struct counters *counters, struct emitter *emitter, unsigned subject,
                     const struct sum *sum, int64_t t_ns)
{
    struct call_kind kind = calls_kind_counted(subject, counters->functions);
    int64_t end_ns = min64(emitter_time(emitter, sum->totals.ended_ns), t_ns);
    int64_t wall_ns = round64((1 - sum->uncovered) * (double)(t_ns - counters->read_ns));
    wall_ns = min64(min64(max64(wall_ns, sum->longest_ns), sum->totals.total_ns), end_ns);
    struct event event = {EVENT_COUNTS, t_ns,
                          .counts = {kind.op, kind.name, sum->totals.count, sum->totals.total_ns,
                                     sum->totals.max_ns,
                                     kind.bytes == BYTES_COPIED ? sum->totals.bytes : ABSENT,
                                     min64(counters->read_ns, end_ns - wall_ns), end_ns, wall_ns}};
    emit_event(emitter, &event);
}

static void read_all(struct counters *counters, struct emitter *emitter, struct wire_page *page,
                     int64_t t_ns)
{
    if (counters->finished)
        return;
    struct sum sums[WIRE_SUBJECTS] = {0};
    for (struct wire_counter *each = wire_counters(page), *end = wire_counters_end(page);
         each < end; each++) {
        unsigned subject = each->subject;
        if (subject < WIRE_SUBJECTS && (each->count || each->total_ns))
            add_thread(&sums[subject], wire_take(each), t_ns - counters->read_ns);
    }
    for (unsigned subject = 0; subject < WIRE_SUBJECTS; subject++)
        if (sums[subject].totals.count || sums[subject].totals.total_ns)
            emit_sum(counters, emitter, subject, &sums[subject], t_ns);
    counters->read_ns = max64(t_ns, counters->read_ns);
}

/* For a counter whose thread has ended, or at the end of the run. */
static void emit_left(const struct counters *counters, struct emitter *emitter,
                      struct wire_counter *counter)
{
    unsigned subject = counter->subject;
    int64_t t_ns = emitter_now(emitter);
    if (subject == WIRE_SUBJECT_RANGE && counter->addr) {
        struct event event = {
            EVENT_RANGE, t_ns,
            .range = {counter->pid, (int64_t)counter->addr, counter->bytes, counter->count, false}};
        emit_event(emitter, &event);
    } else if (subject < WIRE_FIRST_FUNCTION && cause_is_counted(OPS[subject].cause) &&
               wire_waiting_since(counter, emitter->clock())) {
        struct call_kind kind = calls_kind_counted(subject, counters->functions);
        struct event event = event_blank(EVENT_ENTER, t_ns);
        event.call.op = kind.op;
        event.call.pid = counter->pid;
        event.call.tid = counter->tid;
        event.call.start_ns = emitter_time(emitter, counter->entered_ns);
        emit_event(emitter, &event);
    } else if (subject >= WIRE_FIRST_FUNCTION && subject < WIRE_SUBJECTS && counter->untimed > 0) {
        struct event event = event_blank(EVENT_FUNCTION, t_ns);
        event.function.name = calls_kind_counted(subject, counters->functions).name;
        event.function.untimed = counter->untimed;
        emit_event(emitter, &event);
    }
}

static bool has_ended(const struct wire_counter *counter)
{
    pid_t pid = counter->pid;
    return pid > 0 &&
           (counter->tid ? syscall(SYS_tgkill, pid, counter->tid, 0) : kill(pid, 0)) != 0 &&
           errno == ESRCH;
}

static void reclaim(const struct counters *counters, struct emitter *emitter,
                    struct wire_page *page)
{
    for (struct wire_counter *each = wire_counters(page), *end = wire_counters_end(page);
         each < end; each++) {
        /* What it has counted since the last reading is read first. */
        if (!has_ended(each) || (each->subject != WIRE_SUBJECT_RANGE && each->count))
            continue;
        emit_left(counters, emitter, each);
        wire_take(each);
        each->entered_ns = 0;
        each->tid = 0;
        each->pid = 0;
    }
}

void counters_tick(struct counters *counters, struct emitter *emitter, struct wire_page *page)
{
    if (!page->counters_used)
        return;
    int64_t t_ns = emitter_now(emitter);
    if (t_ns - counters->read_ns >= min64(max64(t_ns / PERIOD_ONE_IN, SHORTEST_PERIOD), SECOND))
        read_all(counters, emitter, page, t_ns);
    if (page->counters_used >= RECLAIM_FROM && t_ns - counters->reclaimed_ns >= SECOND) {
        reclaim(counters, emitter, page);
        counters->reclaimed_ns = t_ns;
    }
}

void counters_before_text(struct counters *counters, struct emitter *emitter,
                          struct wire_page *page, int64_t t_ns)
{
    if (!page->counters_used ||
        counters->paid_until_ns > t_ns + BEFORE_TEXT_AT_ONCE * BEFORE_TEXT_EVERY)
        return;
    counters->paid_until_ns = max64(counters->paid_until_ns, t_ns) + BEFORE_TEXT_EVERY;
    read_all(counters, emitter, page, t_ns);
}

void counters_hear(const struct counters *counters, struct emitter *emitter,
                   const struct message *message, int64_t t_ns)
{
    struct wire_totals totals;
    memcpy(&totals, message->text.data, sizeof totals);
    struct sum sum = {0};
    add_thread(&sum, totals, t_ns - counters->read_ns);
    emit_sum(counters, emitter, message->record.detail, &sum, t_ns);
}

void counters_finish(struct counters *counters, struct emitter *emitter, struct wire_page *page)
{
    if (page->counters_used)
        read_all(counters, emitter, page, emitter_now(emitter));
    counters->finished = true;
    for (struct wire_counter *each = wire_counters(page), *end = wire_counters_end(page);
         each < end; each++)
        emit_left(counters, emitter, each);
}
