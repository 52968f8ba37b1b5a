/* Sorts the pending kernels by time, cuts them into intervals, and sums each interval by name. */
#include "sources/wire/kernels.h"

#include <stdlib.h>

#include "base/units.h"
#include "sources/wire/kernel_names.h"

#define SYMBOLS_MAX 20000
#define PENDING_MAX 100000
#define BOUNDARIES_MAX 32768
#define NEW_BOUNDARIES_MAX 256 /* the analysis has to look back over them */
#define SHORTEST_PERIOD (100 * MILLISECOND)
#define PERIOD_ONE_IN 100              /* of the time so far */
#define LINE_EVERY (100 * MILLISECOND) /* in the long run */
#define LINES_AT_ONCE 1000

struct kernel {
    int64_t start_ns;
    int64_t end_ns;
    struct counts_event *sum;
};

static struct counts_event *sum_for(struct kernel_times *times, struct text symbol)
{
    if (times->symbols.count >= SYMBOLS_MAX && !map_find(&times->symbols, symbol))
        symbol = text_of("(others)");
    struct counts_event **sum = map_obtain(&times->symbols, symbol, sizeof(void *), SIZE_MAX);
    if (!*sum) {
        struct buffer name = {0};
        kernel_name(&name, symbol, &times->names);
        *sum = map_obtain(&times->names, buffer_text(&name), sizeof **sum, SIZE_MAX);
        buffer_free(&name);
    }
    return *sum;
}

static void add_kernel(struct counts_event *sum, const struct kernel *kernel)
{
    if (!sum->count++)
        sum->start_ns = sum->end_ns = kernel->start_ns;
    sum->total_ns = sum64(sum->total_ns, kernel->end_ns - kernel->start_ns);
    sum->max_ns = max64(sum->max_ns, kernel->end_ns - kernel->start_ns);
    sum->wall_ns += max64(kernel->end_ns - max64(kernel->start_ns, sum->end_ns), 0);
    sum->end_ns = max64(sum->end_ns, kernel->end_ns);
}

static void emit_sum(struct emitter *emitter, struct counts_event *sum, struct text name)
{
    struct event event = {EVENT_COUNTS, emitter_now(emitter), .counts = *sum};
    event.counts.op = text_of(KERNEL_OP);
    event.counts.name = name;
    event.counts.bytes = ABSENT;
    if (sum->count)
        emit_event(emitter, &event);
    *sum = (struct counts_event){0};
}

/* A record without a name is for all kernels together. */
static void emit_interval(struct emitter *emitter, const struct kernel *first,
                          const struct kernel *end)
{
    struct counts_event all = {0};
    for (const struct kernel *kernel = first; kernel < end; kernel++) {
        add_kernel(kernel->sum, kernel);
        add_kernel(&all, kernel);
    }
    for (const struct kernel *kernel = first; kernel < end; kernel++)
        if (kernel->sum->count)
            emit_sum(emitter, kernel->sum, map_key(kernel->sum));
    emit_sum(emitter, &all, (struct text){0});
}

static int by_start(const void *first, const void *second)
{
    return ORDER_OF(((const struct kernel *)first)->start_ns,
                    ((const struct kernel *)second)->start_ns);
}

/* A line is stamped a moment late, when a kernel that follows it may have started. */
static int64_t middle(const struct kernel *kernel)
{
    return kernel->start_ns + (kernel->end_ns - kernel->start_ns) / 2;
}

static int64_t period_at(int64_t t_ns)
{
    return max64(t_ns / PERIOD_ONE_IN, SHORTEST_PERIOD);
}

static void emit_pending(struct kernel_times *times)
{
    struct kernel *next = BUFFER_ITEMS(&times->pending, struct kernel);
    size_t count = BUFFER_COUNT(&times->pending, struct kernel);
    const int64_t *boundaries = BUFFER_ITEMS(&times->boundaries, int64_t);
    size_t known = BUFFER_COUNT(&times->boundaries, int64_t);
    times->new_boundaries = 0;
    if (!count)
        return;
    qsort(next, count, sizeof *next, by_start);
    size_t passed = 0;
    for (const struct kernel *end = next + count; next < end;) {
        const struct kernel *first = next++;
        while (passed < known && boundaries[passed] <= middle(first))
            passed++;
        int64_t until = min64(passed < known ? boundaries[passed] : INT64_MAX,
                              sum64(first->start_ns, period_at(first->start_ns)));
        while (next < end && middle(next) < until)
            next++;
        emit_interval(times->emitter, first, next);
    }
    times->pending.size = 0;
}

void kernel_times_hear(struct kernel_times *times, const struct message *message)
{
    if (!message->record.result) {
        times->owing += message->record.detail ? 1 : -1;
        return;
    }
    size_t size = (size_t)message->record.result * sizeof(struct wire_kernel);
    struct counts_event *sum =
        sum_for(times, (struct text){message->text.data + size, message->text.size - size});
    int64_t now = emitter_now(times->emitter);
    for (size_t at = 0; at < size; at += sizeof(struct wire_kernel)) {
        struct wire_kernel sent;
        memcpy(&sent, message->text.data + at, sizeof sent);
        int64_t end_ns = min64(emitter_time(times->emitter, sent.end_ns), now);
        struct kernel kernel = {min64(emitter_time(times->emitter, sent.start_ns), end_ns), end_ns,
                                sum};
        buffer_append(&times->pending, &kernel, sizeof kernel);
    }
    if (BUFFER_COUNT(&times->pending, struct kernel) >= PENDING_MAX)
        emit_pending(times);
}

void kernel_times_boundary(struct kernel_times *times, int64_t t_ns, bool is_line)
{
    if (is_line && times->paid_until_ns > t_ns + LINES_AT_ONCE * LINE_EVERY)
        return;
    if (is_line)
        times->paid_until_ns = max64(times->paid_until_ns, t_ns) + LINE_EVERY;
    if (BUFFER_COUNT(&times->boundaries, int64_t) == BOUNDARIES_MAX)
        buffer_drop_front(&times->boundaries, BOUNDARIES_MAX / 2 * sizeof t_ns);
    buffer_append(&times->boundaries, &t_ns, sizeof t_ns);
    times->new_boundaries++;
}

void kernel_times_tick(struct kernel_times *times, int64_t t_ns)
{
    if (t_ns - times->written_ns < period_at(t_ns) && times->new_boundaries < NEW_BOUNDARIES_MAX)
        return;
    times->written_ns = t_ns;
    emit_pending(times);
}

void kernel_times_finish(struct kernel_times *times)
{
    emit_pending(times);
    if (times->owing > 0)
        emit_note(
            times->emitter, NOTE_NO_KERNELS,
            "The last kernels of %d %s may be missing, so the GPU's idle time is not known. A "
            "process reports them at exit, but not at _exit or exec, or when it is killed.",
            times->owing, plural(times->owing, "process", "processes"));
    map_free(&times->names);
    map_free(&times->symbols);
    buffer_free(&times->pending);
    buffer_free(&times->boundaries);
}
