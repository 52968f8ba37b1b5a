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
#define CHOICE_LISTS(X) \
    X(STREAM_NAMES) X(COVERAGE_NAMES) X(BUFFER_NAMES) X(VERDICT_NAMES) X(REASON_NAMES) \
    X(CHANGE_NAMES) X(MARK_NAMES)
#define LINK_ID(names) LINK_##names,
#define LISTED(names) names,
enum { LINK_, CHOICE_LISTS(LINK_ID) };
static const char *const *const CHOICES[] = {NULL, CHOICE_LISTS(LISTED)};

#define ROW(record, kind, member, ...) \
    {FIELD_KEY(#member), FIELD_##kind, LINK_##__VA_ARGS__, offsetof(struct event, record.member)},
#define FIELDS(...) (const struct field[]){__VA_ARGS__ {.key_size = 0}}
#define GROUP(key, index) {FIELD_KEY(key), FIELD_GROUP, .link = (index)},
static const struct field *const GROUPS[] = {FIELDS(OPTION_FIELDS(ROW)), FIELDS(MACHINE_FIELDS(ROW))};

#define RUN_FIELDS(X) RUN_OWN_FIELDS(X) GROUP("options", 0) GROUP("machine", 1)
#define ENTER_FIELDS CALL_FIELDS
#define SCHEMA(id, name) {{#name, sizeof #name - 1}, FIELDS(id##_FIELDS(ROW))},
const struct schema SCHEMAS[EVENT_TYPE_COUNT] = {EVENT_TYPES(SCHEMA)};
// clang-format on

const char *const *field_choices(const struct field *field)
{
    return CHOICES[field->link];
}

const struct field *field_group(const struct field *field)
{
    return GROUPS[field->link];
}

static void leave_out(struct event *event, const struct field *field)
{
    for (; field->key_size; field++) {
        if (field->kind <= FIELD_ADDRESS)
            *FIELD_OF(event, field, int64_t) = ABSENT;
        else if (field->kind == FIELD_FLAG)
            *FIELD_OF(event, field, bool) = false;
        else if (field->kind == FIELD_CHOICE)
            *FIELD_OF(event, field, int) = UNKNOWN_CHOICE;
        else if (field->kind == FIELD_TEXT)
            *FIELD_OF(event, field, struct text) = (struct text){0};
        else if (field->kind == FIELD_LIST)
            *FIELD_OF(event, field, struct text_list) = (struct text_list){0};
        else if (field->kind == FIELD_SHARES)
            *FIELD_OF(event, field, struct share_list) = (struct share_list){0};
        else
            leave_out(event, field_group(field));
    }
}

void event_reset(struct event *event, enum event_type type, int64_t t_ns)
{
    static struct event blanks[EVENT_TYPE_COUNT];
    static bool is_made[EVENT_TYPE_COUNT];
    if (!is_made[type]) {
        is_made[type] = true;
        blanks[type].type = type;
        leave_out(&blanks[type], SCHEMAS[type].fields);
    }
    /* With a size that it knows, gcc copies by `rep movs`, which is several times slower. */
    volatile size_t size = sizeof *event;
    memcpy(event, &blanks[type], size);
    event->t_ns = t_ns;
}

struct event event_blank(enum event_type type, int64_t t_ns)
{
    struct event event;
    event_reset(&event, type, t_ns);
    return event;
}
