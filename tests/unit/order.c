/* Lines and records come out in program order, however they arrive. */
#include "sources/sources.h"

#include <fcntl.h>

#include "common/hooks.h"
#include "common/sender.h"
#include "tests/unit/job.h"

static struct {
    struct wire_page page;
    struct workspace workspace;
    struct relay relay;
    struct sources sources;
    int output;
    int events;
    int64_t written;
} rig;

/* Both channels are pipes; the order is told that the output is a `channel`. */
static void start(enum wire_channel channel)
{
    start_job(ABSENT);
    memset(&rig, 0, sizeof rig);
    int output[2];
    int events[2];
    CHECK(pipe2(output, O_NONBLOCK) == 0 && pipe2(events, O_NONBLOCK) == 0);
    rig.output = output[1];
    rig.events = events[1];
    rig.workspace = (struct workspace){.pipe_fd = events[0], .page = &rig.page};
    relay_open(&rig.relay, &rig.page, (struct relay_setting){0});
    rig.relay.streams[0].source = output[0];
    rig.page.streams[0].channel = channel;
    sources_init(&rig.sources, &job.watch, &rig.relay, &rig.workspace, (struct line_rules){0},
                 (struct text_list){0});
}

static void print(const char *text)
{
    CHECK(write(rig.output, text, strlen(text)) == (ssize_t)strlen(text));
    rig.written += (int64_t)strlen(text);
}

static void send_call(enum hook_id hook, int64_t position, uint32_t ticket)
{
    struct wire_record record;
    sender_begin(&record, WIRE_CALL, ROOT, ROOT);
    record.size = sizeof record;
    record.detail = (uint8_t)hook;
    record.position[0] = position;
    record.start_ns = record.end_ns = job.now += MS;
    record.ticket = ticket;
    record.flags = ticket ? WIRE_WAITING : 0;
    CHECK(write(rig.events, &record, sizeof record) == sizeof record);
}

static void trim(void)
{
    send_call(HOOK_malloc_trim, rig.written, 0);
}

/* Ends the run, and compares its lines and calls. */
static void check_order(const char *expected)
{
    sources_pump(&rig.sources, ORDER_DRY);
    sources_finish(&rig.sources, &(struct exit_event){0});
    struct buffer story = {0};
    for (size_t i = 0; i < job.count; i++)
        if (job.events[i].type == EVENT_LINE || job.events[i].type == EVENT_CALL)
            buffer_printf(&story, "%s%s", story.size ? " " : "", job.texts[i]);
    check(!strcmp(buffer_string(&story), expected), buffer_string(&story), __FILE__, __LINE__);
    buffer_free(&story);
    relay_free(&rig.relay);
    const int fds[] = {rig.output, rig.events, rig.workspace.pipe_fd, rig.relay.streams[0].source};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        close(fds[i]);
}

static void any_pumping_gives_program_order(void)
{
    start(CHANNEL_PIPE);
    struct buffer expected = {0};
    for (int step = 0; step < 100; step++) {
        char line[16];
        snprintf(line, sizeof line, "%d", step);
        bool calls = !below(3);
        if (calls) {
            trim();
        } else {
            print(line);
            if (!below(4)) /* a line in pieces */
                sources_pump(&rig.sources, ORDER_READY);
            print("\n");
        }
        buffer_printf(&expected, "%s%s", step ? " " : "", calls ? "trim" : line);
        if (!below(5))
            sources_pump(&rig.sources, (enum order_depth)below(ORDER_DRY + 1));
    }
    check_order(buffer_string(&expected));
    buffer_free(&expected);
}

static void lines_take_the_time_of_the_call_that_follows(void)
{
    start(CHANNEL_PIPE);
    print("a\n");
    trim();
    print("b\n");
    job.now += 5 * MS;
    check_order("a trim b");
    CHECK_EQUAL(nth_event(EVENT_LINE, 0)->t_ns, MS);
    CHECK_EQUAL(nth_event(EVENT_CALL, 0)->t_ns, MS);
    CHECK_EQUAL(nth_event(EVENT_LINE, 1)->t_ns, 6 * MS);
}

static void a_record_with_no_position_goes_as_late_as_it_can(void)
{
    start(CHANNEL_PIPE);
    print("a\n");
    send_call(HOOK_cuInit, WIRE_UNKNOWN, 0);
    print("b\n");
    trim();
    print("c\n");
    send_call(HOOK_cuInit, WIRE_UNKNOWN, 0);
    check_order("a b gpu_init trim c gpu_init");
}

static void on_a_pty_the_sender_is_let_go_once_it_is_dry(void)
{
    start(CHANNEL_PTY);
    print("a\nb\n");
    send_call(HOOK_malloc_trim, WIRE_UNKNOWN, 7);
    sources_pump(&rig.sources, ORDER_RECORDS);
    CHECK_EQUAL(rig.page.acks[7], 7);
    print("c\n");
    check_order("a b trim c");
}

static void losses_and_garbage_are_noted(void)
{
    start(CHANNEL_PIPE);
    CHECK(write(rig.events, "junk", 4) == 4);
    trim();
    rig.page.dropped = 3;
    check_order("trim");
    CHECK(has_note("bad_events") && has_note("events_dropped") && count_events(EVENT_NOTE) == 2);
}

int main(void)
{
    for_seeds(200, any_pumping_gives_program_order);
    lines_take_the_time_of_the_call_that_follows();
    a_record_with_no_position_goes_as_late_as_it_can();
    on_a_pty_the_sender_is_let_go_once_it_is_dry();
    losses_and_garbage_are_noted();
    return 0;
}
