/* Converts calls and marks. */
#include "sources/wire/calls.h"

#include "base/utf8.h"
#include "common/hooks.h"

#define MARK_NAME_MAX 256
#define OPEN_KEYS_MAX 10000
#define STACK_BYTES_MAX ((size_t)(64 * KIB))

static int64_t reading(int64_t value)
{
    return value < 0 ? ABSENT : value;
}

struct call_kind calls_kind_counted(unsigned subject, struct text_list functions)
{
    if (subject < WIRE_FIRST_FUNCTION)
        return (struct call_kind){text_of(OPS[subject].name), {0}, OPS[subject].bytes};
    size_t index = subject - WIRE_FIRST_FUNCTION;
    return (struct call_kind){text_of(FUNCTION_OP),
                              index < functions.count ? functions.items[index] : text_of("?"),
                              BYTES_OTHER};
}

struct call_kind calls_kind(const struct wire_record *record, struct text_list functions)
{
    if (record->flags & WIRE_COUNTED)
        return calls_kind_counted(record->detail, functions);
    const struct hook *hook = &HOOKS[record->detail];
    if (record->flags & WIRE_ALLOC_FAILED)
        return (struct call_kind){text_of(ALLOC_FAILED_OP), text_of(hook->name), BYTES_OTHER};
    return (struct call_kind){text_of(hook_op(record->detail)->name), text_of(hook->name),
                              hook_op(record->detail)->bytes};
}

void calls_emit(struct emitter *emitter, const struct wire_record *record, struct call_kind kind,
                int64_t stack, int64_t t_ns)
{
    bool returned = record->kind == WIRE_CALL;
    struct event event;
    event_reset(&event, returned ? EVENT_CALL : EVENT_ENTER, t_ns);
    struct call_event *call = &event.call;
    call->op = kind.op;
    call->name = kind.name;
    call->pid = record->pid;
    call->tid = record->tid;
    call->bytes = reading(record->bytes);
    if (record->flags & WIRE_HAS_ADDR)
        call->addr = (int64_t)record->addr;
    if (returned) {
        call->start_ns = min64(emitter_time(emitter, record->start_ns), t_ns);
        call->dur_ns = max64(record->end_ns - record->start_ns, 0);
        call->result = record->result;
        call->rss_before_bytes = reading(record->rss_before);
        call->rss_after_bytes = reading(record->rss_after);
        call->faults = reading(record->faults);
        call->cpu_ns = reading(record->cpu_ns);
        call->system_ns = reading(record->system_ns);
        call->data_bytes = kind.bytes == BYTES_RELEASED ? reading(record->data_before) : ABSENT;
        call->stack = stack;
        if (kind.bytes == BYTES_PINNED || kind.bytes == BYTES_UNPINNED)
            call->faults_before = reading(record->faults_before);
        call->copied_bytes = reading(record->copied_bytes);
        call->copies = reading(record->copies);
        call->nested_ns = record->nested_ns > 0 ? record->nested_ns : ABSENT;
        if (kind.bytes == BYTES_RELEASED)
            call->bytes = call_released_bytes(call);
    }
    emit_event(emitter, &event);
}

/* The names open under one key: a thread's pushes in a domain, or a range with an id. */
struct stack {
    struct buffer names; /* each followed by its length, as a uint16_t */
    int64_t overflow;    /* pushes that did not fit, and whose pops are ignored likewise */
};

struct stack_key {
    int64_t pid;
    int64_t tid; /* 0 for a range with an id, which any thread may end */
    uint64_t domain_or_id;
};

static bool push(struct marks *marks, struct stack_key key, struct text name)
{
    struct stack *stack = map_obtain(&marks->open, KEY_OF(key), sizeof *stack, OPEN_KEYS_MAX);
    if (!stack)
        return false;
    if (stack->names.size > STACK_BYTES_MAX) {
        stack->overflow++;
        return false;
    }
    uint16_t length = (uint16_t)name.size;
    buffer_put(&stack->names, name);
    buffer_append(&stack->names, &length, sizeof length);
    return true;
}

static void pop_and_emit(struct marks *marks, struct stack_key key, struct emitter *emitter,
                         struct event *event)
{
    struct stack *stack = map_find(&marks->open, KEY_OF(key));
    if (!stack)
        return;
    if (stack->overflow) {
        stack->overflow--;
        return;
    }
    uint16_t length;
    memcpy(&length, stack->names.data + stack->names.size - sizeof length, sizeof length);
    stack->names.size -= sizeof length + length;
    event->mark.name = (struct text){stack->names.data + stack->names.size, length};
    emit_event(emitter, event);
    if (!stack->names.size) {
        buffer_free(&stack->names);
        map_remove(&marks->open, stack);
    }
}

void marks_emit(struct marks *marks, struct emitter *emitter, const struct message *message,
                int64_t t_ns)
{
    const struct wire_record *record = &message->record;
    enum wire_mark kind = record->detail;
    bool has_id = kind == WIRE_START || kind == WIRE_END;
    struct stack_key key = {record->pid, has_id ? 0 : record->tid, record->addr};

    struct event event = event_blank(EVENT_MARK, t_ns);
    event.mark = (struct mark_event){
        .name = message->text.size ? utf8_cut(message->text, MARK_NAME_MAX) : text_of("(unnamed)"),
        .kind = kind == WIRE_POINT                        ? MARK_POINT
                : kind == WIRE_PUSH || kind == WIRE_START ? MARK_BEGIN
                                                          : MARK_END,
        .pid = record->pid,
        .tid = record->tid,
        .id = has_id ? (int64_t)record->addr : ABSENT,
    };
    if (event.mark.kind == MARK_END) {
        pop_and_emit(marks, key, emitter, &event);
        return;
    }
    /* A range that cannot be remembered could never be ended, so it is kept as a point. */
    if (event.mark.kind == MARK_BEGIN && !push(marks, key, event.mark.name))
        event.mark.kind = MARK_POINT;
    emit_event(emitter, &event);
}

void marks_free(struct marks *marks)
{
    map_each (struct stack, stack, &marks->open)
        buffer_free(&stack->names);
    map_free(&marks->open);
}
