/* Converts the reports. */
#include "sources/wire/reports.h"

#include "base/units.h"

static void emit_cuda(struct emitter *emitter, const struct message *message, int64_t t_ns)
{
    const struct wire_record *record = &message->record;
    if (record->detail == WIRE_UNAWAITED) {
        emit_note(emitter, NOTE_GPU_WORK_UNAWAITED,
                  "Process %d exited without waiting for its last kernel, so what that prints is "
                  "lost, and its time is in no figure. Synchronise before the end.",
                  record->pid);
    } else if (record->detail == WIRE_COPIES_HOLD_WAITS) {
        emit_note(emitter, NOTE_COPIES_HOLD_WAITS,
                  "The driver did not tell how long the copies of process %d waited for kernels, "
                  "so their time may include that, and what pinning would save is not known.",
                  record->pid);
    } else if (record->detail == WIRE_NO_KERNELS) {
        emit_note(emitter, NOTE_NO_KERNELS,
                  "From %s on, the GPU kernels of process %d were not timed: %.*s.",
                  label_duration(t_ns).s, record->pid, TEXT_ARGS(message->text));
    } else {
        struct event event = event_blank(EVENT_USAGE, t_ns);
        event.usage.pid = record->pid;
        event.usage.graphs = record->detail == WIRE_GRAPHS;
        event.usage.newer_driver = record->detail == WIRE_NEWER_DRIVER;
        emit_event(emitter, &event);
    }
}

void reports_emit(struct emitter *emitter, const struct message *message, int64_t t_ns)
{
    const struct wire_record *record = &message->record;
    struct text library = message->text.size ? message->text : text_of("its own executable");
    if (record->kind == WIRE_ALLOCATOR && record->detail) {
        emit_note(emitter, NOTE_OTHER_ALLOCATOR, "Process %d takes malloc from %.*s.", record->pid,
                  TEXT_ARGS(library));
    } else if (record->kind == WIRE_HEAP_UNSAMPLED) {
        emit_note(emitter, NOTE_NO_HEAP_SITES,
                  "--heap cannot tell who holds the memory of process %d: %.*s.", record->pid,
                  TEXT_ARGS(message->text));
    } else if (record->kind == WIRE_UNSAMPLED) {
        emit_note(emitter, NOTE_NO_PROFILE, "--profile did not sample process %d, since %.*s.",
                  record->pid, TEXT_ARGS(message->text));
    } else if (record->kind == WIRE_RANGE) {
        struct event event = {EVENT_RANGE, t_ns,
                              .range = {record->pid, (int64_t)record->addr, record->copied_bytes,
                                        record->copies, true}};
        emit_event(emitter, &event);
    } else if (record->kind == WIRE_CUDA) {
        emit_cuda(emitter, message, t_ns);
    } else {
        struct event event = event_blank(EVENT_USAGE, t_ns);
        event.usage.pid = record->pid;
        event.usage.allocator = library;
        emit_event(emitter, &event);
    }
}
