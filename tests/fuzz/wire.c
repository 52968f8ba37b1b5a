/* Bytes on the event pipe, in two reads, through to the analysis of their calls and marks. */
#include "analysis/findings/findings.h"
#include "sources/wire/calls.h"
#include "sources/wire/counters.h"
#include "tests/fuzz/fuzz.h"

static void analyse(void *context, const struct event *event)
{
    analysis_accept(context, event);
}

/* Returns the number of bytes that made up records. */
static size_t receive(struct inbox *inbox, struct text bytes, struct marks *marks,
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
        if (message->record.kind == WIRE_MARK)
            marks_emit(marks, emitter, message, t_ns);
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
        record.size = (uint16_t)(sizeof record + record.size % 48);
        record.kind %= 24; /* leaves some that are no kind */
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
    struct marks marks = {0};
    size_t taken = receive(&inbox, (struct text){bytes, size / 2}, &marks, &emitter);
    taken += receive(&inbox, (struct text){bytes + size / 2, size - size / 2}, &marks, &emitter);
    CHECK_EQUAL(taken + (size_t)inbox.garbage_bytes + inbox.bytes.size - inbox.parsed, size);

    analysis_finish(analysis);
    findings_derive(analysis);
    analysis_free(analysis);
    marks_free(&marks);
    inbox_free(&inbox);
    free(bytes);
    return 0;
}
