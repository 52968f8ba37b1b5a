/* The emitter keeps the order, moves times no more than it must, and passes on only what reads back
 * the same. */
#include "timeline/emitter.h"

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
    struct emitter emitter;
    /* With its origin in the future the clock stays at 0, so it stops at the latest event. */
    emitter_init(&emitter, (struct sink){receive, &received}, clock_now, INT64_MAX);
    struct maker maker = {.raw = true};
    int64_t stop_at = below(100);
    int64_t latest = 0;
    for (int64_t i = 0; i < 50; i++) {
        if (i == stop_at)
            emitter_stop_clock(&emitter);
        int64_t t_ns = 10 * i + below(100) - 50;
        latest = i < stop_at ? max64(latest, t_ns) : latest;
        struct event event;
        random_event(&maker, &event, t_ns);
        emit_event(&emitter, &event);
        CHECK_EQUAL(received.count, i + 1);
        CHECK_EQUAL(received.type, event.type);
        CHECK_EQUAL(received.t_ns, latest);
    }
    emit_note(&emitter, NOTE_PAUSED, "bad %s", "\xff");
    CHECK(received.type == EVENT_NOTE && received.t_ns == latest);
}

int main(void)
{
    for_seeds(200, keeps_order);

    struct emitter emitter;
    emitter_init(&emitter, (struct sink){0}, clock_now, 1000);
    CHECK_EQUAL(emitter_time(&emitter, 1500), 500);
    CHECK_EQUAL(emitter_time(&emitter, 999), 0);
    return 0;
}
