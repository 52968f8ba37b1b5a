/* The names and fields of event.h, as data. Names are promised to users: add, but never rename or
 * remove. */
#include "timeline/schema.h"

const char *const STREAM_NAMES[] = {"stdout", "stderr", "both", NULL};
const char *const COVERAGE_NAMES[] = {"preload", "ptrace", "none", NULL};
const char *const BUFFER_NAMES[] = {"line", "none", "keep", "all", NULL};
const char *const VERDICT_NAMES[] = {"computing", "blocked", "starved", "paging", "stopped", NULL};
const char *const REASON_NAMES[] = {
    "static",     "stripped",           "no_libc", "ptrace_refused", "ptrace_unavailable",
    "privileged", "environment",        "foreign", "no_shim",        "attached",
    "silent",     "no_debug_registers", "seccomp", "folder_removed", "brief",
    NULL,
};
static const char *const CHANGE_NAMES[] = {"start", "exec", "exit", NULL};
static const char *const MARK_NAMES[] = {"point", "begin", "end", NULL};
CHECK_ROWS(STREAM_NAMES, STREAM_COUNT + 1);
CHECK_ROWS(COVERAGE_NAMES, COVERAGE_COUNT + 1);
CHECK_ROWS(BUFFER_NAMES, BUFFER_MODE_COUNT + 1);
CHECK_ROWS(VERDICT_NAMES, VERDICT_COUNT + 1);
CHECK_ROWS(REASON_NAMES, REASON_COUNT + 1);
CHECK_ROWS(CHANGE_NAMES, PROCESS_CHANGE_COUNT + 1);
CHECK_ROWS(MARK_NAMES, MARK_KIND_COUNT + 1);

// clang-format off
#define ROW(record, kind, member, ...) \
    {FIELD_KEY(#member), FIELD_##kind, .offset = offsetof(struct event, record.member), __VA_ARGS__},
#define FIELDS(...) (const struct field[]){__VA_ARGS__ {.key_size = 0}}
#define GROUP(key, fields) {FIELD_KEY(key), FIELD_GROUP, .group = FIELDS(fields(ROW))},

#define RUN_FIELDS(X) RUN_OWN_FIELDS(X) GROUP("options", OPTION_FIELDS) GROUP("machine", MACHINE_FIELDS)
#define ENTER_FIELDS CALL_FIELDS
#define SCHEMA(id, name) {{FIELD_KEY(#name)}, FIELDS(id##_FIELDS(ROW))},
const struct schema SCHEMAS[EVENT_TYPE_COUNT] = {EVENT_TYPES(SCHEMA)};
// clang-format on

/* In a zeroed event, flags, texts and lists are left out already. */
static void leave_out(struct event *event, const struct field *field)
{
    for (; field->key_size; field++) {
        if (field->kind <= FIELD_ADDRESS)
            *FIELD_OF(event, field, int64_t) = ABSENT;
        else if (field->kind == FIELD_CHOICE)
            *FIELD_OF(event, field, int) = UNKNOWN_CHOICE;
        else if (field->kind == FIELD_GROUP)
            leave_out(event, field->group);
    }
}

void event_reset(struct event *event, enum event_type type, int64_t t_ns)
{
    memset(event, 0, sizeof *event);
    event->type = type;
    event->t_ns = t_ns;
    leave_out(event, SCHEMAS[type].fields);
}

struct event event_blank(enum event_type type, int64_t t_ns)
{
    struct event event;
    event_reset(&event, type, t_ns);
    return event;
}

#define NOTE_KIND(id, ...) {__VA_ARGS__},
const struct note_kind NOTE_KINDS[NOTE_CODE_COUNT] = {NOTE_CODES(NOTE_KIND)};

const struct note_kind *note_kind_of(struct text code)
{
    for (size_t i = 0; i < NOTE_CODE_COUNT; i++)
        if (text_is(code, NOTE_KINDS[i].code))
            return &NOTE_KINDS[i];
    return NULL;
}
