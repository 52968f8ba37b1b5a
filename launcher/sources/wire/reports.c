/* Converts the reports. */
#include "sources/wire/reports.h"

void reports_emit(struct emitter *emitter, const struct message *message, int64_t t_ns)
{
    const struct wire_record *record = &message->record;
    struct text library = message->text.size ? message->text : text_of("its own executable");
    if (record->kind == WIRE_ALLOCATOR && record->detail) {
        emit_note(emitter, "other_allocator", "Process %d takes malloc from %.*s.", record->pid,
                  TEXT_ARGS(library));
    } else if (record->kind == WIRE_HEAP && message->text.size) {
        emit_note(emitter, "no_heap", "--heap cannot read the heap of process %d: %.*s.",
                  record->pid, TEXT_ARGS(message->text));
    } else if (record->kind == WIRE_HEAP) {
        struct event event = {EVENT_HEAP, t_ns,
                              .heap = {record->pid, record->bytes, record->result}};
        emit_event(emitter, &event);
    } else {
        struct event event = event_blank(EVENT_USAGE, t_ns);
        event.usage.pid = record->pid;
        if (record->kind == WIRE_ALLOCATOR)
            event.usage.allocator = library;
        else if (record->detail == WRITES_OWN)
            event.usage.other_writes = record->result;
        else
            event.usage.line_writes = record->result;
        event.usage.redirected = record->detail == WRITES_REDIRECTED;
        emit_event(emitter, &event);
    }
}
