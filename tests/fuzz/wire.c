/* Bytes on the event pipe, in two reads, through to the analysis of their calls, marks, samples
 * and kernels. */
#include <unistd.h>

#include "analysis/findings/findings.h"
#include "sources/wire/calls.h"
#include "sources/wire/counters.h"
#include "sources/wire/kernels.h"
#include "sources/wire/sampler.h"
#include "tests/fuzz/fuzz.h"

struct hearers {
    struct marks marks;
    struct stacks stacks;
    struct sampler sampler;
    struct kernel_times kernels;
};

static void analyse(void *context, const struct event *event)
{
    analysis_accept(context, event);
}

/* As from this process, somewhere in libc, with the input for its stack. */
static void hear_sample(struct hearers *hearers, struct message message, struct text stack,
                        int64_t t_ns)
{
    struct wire_caller *caller = &message.record.caller;
    message.record.pid = getpid();
    caller->pc = (uintptr_t)getppid + message.record.ticket % 65536;
    caller->sp = caller->fp = (uintptr_t)__builtin_frame_address(0);
    caller->stack_size = (uint32_t)min_size(stack.size, WIRE_STACK_BYTES);
    memcpy(wire_stack(hearers->stacks.page, caller->slot), stack.data, caller->stack_size);
    stacks_prepare(&hearers->stacks, &message.record, clock_now());
    sampler_hear(&hearers->sampler, &message, t_ns);
}

/* Returns the number of bytes that made up records. */
static size_t receive(struct inbox *inbox, struct text bytes, struct hearers *hearers,
                      struct emitter *emitter)
{
    size_t taken = 0;
    buffer_put(&inbox->bytes, bytes);
    inbox_receive(inbox, -1);
    for (size_t i = 0; i < BUFFER_COUNT(&inbox->messages, struct message); i++) {
        const struct message *message = &BUFFER_ITEMS(&inbox->messages, struct message)[i];
        int64_t t_ns = emitter_time(emitter, message->record.end_ns);
        CHECK(message->text.size <= WIRE_TEXT_MAX);
        taken += message->record.size;
        if (message->record.kind == WIRE_MARK) {
            sampler_before_text(&hearers->sampler, t_ns);
            kernel_times_boundary(&hearers->kernels, t_ns, false);
            marks_emit(&hearers->marks, emitter, message, t_ns);
        }
        if (message->record.kind == WIRE_SAMPLE)
            hear_sample(hearers, *message, bytes, t_ns);
        else if (message->record.kind == WIRE_KERNELS)
            kernel_times_hear(&hearers->kernels, message);
        else if (message->record.kind == WIRE_ENTER || message->record.kind == WIRE_CALL)
            calls_emit(emitter, &message->record,
                       calls_kind(&message->record, (struct text_list){0}), ABSENT, t_ns);
        else if (message->record.kind == WIRE_COUNTS)
            counters_hear(&(struct counters){0}, emitter, message, t_ns);
    }
    return taken;
}

/* Random bytes are hardly ever a record, so most stretches of them are bent into one. */
static void shape_records(char *bytes, size_t size)
{
    struct wire_record record;
    for (size_t at = 0; at + sizeof record <= size; at += record.size) {
        memcpy(&record, bytes + at, sizeof record);
        if (record.magic % 16 == 15)
            return;
        record.magic = WIRE_MAGIC;
        record.size = (uint16_t)(sizeof record + record.size % 128);
        record.kind %= 32; /* leaves some that are no kind */
        record.pid = record.tid = (record.tid & 1) + 1;
        record.result %= 4;
        record.caller = (struct wire_caller){0};
        memcpy(bytes + at, &record, sizeof record);
    }
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    char *bytes = text_copy((struct text){data, size});
    shape_records(bytes, size);
    struct analysis *analysis = analysis_new((struct line_rules){0}, (struct span_sink){0});
    struct emitter emitter;
    emitter_init(&emitter, (struct sink){analyse, analysis}, clock_now, 1000);
    struct inbox inbox = {0};
    static _Alignas(struct wire_page) char shared[WIRE_RING_OFFSET + WIRE_STACK_BYTES];
    struct hearers hearers = {.stacks = {.frames.emitter = &emitter, .page = (void *)shared},
                              .sampler.stacks = &hearers.stacks,
                              .kernels.emitter = &emitter};
    hearers.stacks.page->has_ring = true;
    size_t taken = receive(&inbox, (struct text){bytes, size / 2}, &hearers, &emitter);
    taken += receive(&inbox, (struct text){bytes + size / 2, size - size / 2}, &hearers, &emitter);
    CHECK_EQUAL(taken + (size_t)inbox.garbage_bytes + inbox.bytes.size - inbox.parsed, size);

    sampler_flush(&hearers.sampler, emitter_now(&emitter));
    kernel_times_finish(&hearers.kernels);
    stacks_finish(&hearers.stacks);
    analysis_finish(analysis);
    findings_derive(analysis);
    analysis_free(analysis);
    marks_free(&hearers.marks);
    inbox_free(&inbox);
    free(bytes);
    return 0;
}
