/* The window on records that sum up a period. */
#include "timeline/window.h"

#include "tests/unit/check.h"

static void describe_profile(void *context, const struct event *event)
{
    if (event->type != EVENT_PROFILE)
        return;
    const struct profile_event *profile = &event->profile;
    buffer_printf(context, "%lld to %lld, %lld samples: %.*s\n", (long long)profile->start_ns,
                  (long long)event->t_ns, (long long)profile->samples,
                  TEXT_ARGS(profile->stacks.items[0]));
}

static void ignore_opening(void *context)
{
    (void)context;
}

int main(void)
{
    struct buffer seen = {0};
    struct window window;
    window_init(&window, 175, 350,
                (struct window_sink){describe_profile, describe_profile, ignore_opening, &seen});
    struct text stack = text_of("3;7 400");
    for (int64_t start_ns = 0; start_ns < 500; start_ns += 100) {
        struct event event = event_blank(EVENT_PROFILE, start_ns + 100);
        event.profile = (struct profile_event){start_ns, 8, ABSENT, {&stack, 1}};
        window_accept(&window, &event);
    }
    CHECK(window_finish(&window));
    CHECK(text_is(buffer_text(&seen), "0 to 25, 2 samples: 3;7 100\n"
                                      "25 to 125, 8 samples: 3;7 400\n"
                                      "125 to 175, 4 samples: 3;7 200\n"));
    buffer_free(&seen);
}
