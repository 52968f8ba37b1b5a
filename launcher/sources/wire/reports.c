/* Converts the reports. */
#include "sources/wire/reports.h"

void reports_emit(struct emitter *emitter, const struct message *message, int64_t t_ns)
{
    const struct wire_record *record = &message->record;
    struct text library = message->text.size ? message->text : text_of("its own executable");
    if (record->kind == WIRE_ALLOCATOR && record->detail) {
        emit_note(emitter, NOTE_OTHER_ALLOCATOR, "Process %d takes malloc from %.*s.", record->pid,
                  TEXT_ARGS(library));
    } else if (record->kind == WIRE_HEAP && message->text.size) {
        emit_note(emitter, NOTE_NO_HEAP, "--heap cannot read the heap of process %d: %.*s.",
                  record->pid, TEXT_ARGS(message->text));
    } else if (record->kind == WIRE_HEAP) {
        struct event event = {EVENT_HEAP, t_ns,
                              .heap = {record->pid, record->bytes, record->result}};
        emit_event(emitter, &event);
    } else if (record->kind == WIRE_UNSAMPLED) {
        emit_note(emitter, NOTE_NO_PROFILE, "--profile left process %d alone, since %.*s.",
                  record->pid, TEXT_ARGS(message->text));
    } else if (record->kind == WIRE_RANGE) {
        struct event event = {EVENT_RANGE, t_ns,
                              .range = {record->pid, (int64_t)record->addr, record->copied_bytes,
                                        record->copies, true}};
        emit_event(emitter, &event);
    } else if (record->kind == WIRE_UNAWAITED) {
        emit_note(emitter, NOTE_GPU_WORK_UNAWAITED,
                  "Process %d exited without waiting for its last kernel, so what that prints is "
                  "lost, and its time is in no figure. Synchronise before the end.",
                  record->pid);
    } else {
        struct event event = event_blank(EVENT_USAGE, t_ns);
        event.usage.pid = record->pid;
        if (record->kind == WIRE_ALLOCATOR)
            event.usage.allocator = library;
        else
            event.usage.graphs = true;
        emit_event(emitter, &event);
    }
}
