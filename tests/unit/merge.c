/* The merge keeps the order, moves times no more than it must, and passes on only what reads back
 * the same. */
#include "timeline/merge.h"

#include "tests/unit/events.h"

struct received {
    int64_t count;
    int64_t t_ns;
    enum event_type type;
};

static void receive(void *context, const struct event *event)
{
    struct received *received = context;
    *received = (struct received){received->count + 1, event->t_ns, event->type};
    check_round_trip(event);
}

static void keeps_order(void)
{
    struct received received = {0};
    struct merge merge;
    /* With its origin in the future the clock stays at 0, so it stops at the latest event. */
    merge_init(&merge, (struct sink){receive, &received}, INT64_MAX);
    struct maker maker = {.raw = true};
    int64_t stop_at = below(100);
    int64_t latest = 0;
    for (int64_t i = 0; i < 50; i++) {
        if (i == stop_at)
            merge_stop_clock(&merge);
        int64_t t_ns = 10 * i + below(100) - 50;
        latest = i < stop_at ? max64(latest, t_ns) : latest;
        struct event event;
        random_event(&maker, &event, t_ns);
        merge_emit(&merge, &event);
        CHECK_EQUAL(received.count, i + 1);
        CHECK_EQUAL(received.type, event.type);
        CHECK_EQUAL(received.t_ns, latest);
    }
    merge_note(&merge, "code", "bad %s", "\xff");
    CHECK(received.type == EVENT_NOTE && received.t_ns == latest);
}

int main(void)
{
    for_seeds(200, keeps_order);

    struct merge merge;
    merge_init(&merge, (struct sink){0}, 1000);
    CHECK_EQUAL(merge_time(&merge, 1500), 500);
    CHECK_EQUAL(merge_time(&merge, 999), 0);
    return 0;
}
