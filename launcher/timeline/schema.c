/* Timeline format 1. Names here are promised to users: add, but never rename or remove. */
#include "timeline/schema.h"

const char *const STREAM_NAMES[] = {"stdout", "stderr", "both", NULL};
const char *const COVERAGE_NAMES[] = {"preload", "ptrace", "none", NULL};
const char *const BUFFER_NAMES[] = {"line", "none", "keep", NULL};
const char *const VERDICT_NAMES[] = {"computing", "blocked", "starved", "paging", "stopped", NULL};
const char *const REASON_NAMES[] = {
    "static",     "stripped",           "no_libc", "ptrace_refused", "ptrace_unavailable",
    "privileged", "environment",        "foreign", "no_shim",        "attached",
    "silent",     "no_debug_registers", NULL,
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
#define NAME(string) {string, sizeof(string) - 1}
#define FIELD(kind, type, member) \
    {NAME(#member), FIELD_##kind, offsetof(struct event, type.member), NULL, NULL} /* NOLINT */
#define CHOICE(name, member, choices) \
    {NAME(name), FIELD_CHOICE, offsetof(struct event, member), choices, NULL}
#define GROUP(name, fields) {NAME(name), FIELD_GROUP, 0, NULL, fields}
#define END {{NULL, 0}, FIELD_AMOUNT, 0, NULL, NULL}

static const struct field OPTIONS[] = {
    FIELD(LIST, run, phase),
    FIELD(AMOUNT, run, interval_ns),
    CHOICE("buffer", run.buffer, BUFFER_NAMES),
    FIELD(FLAG, run, no_capture),
    FIELD(FLAG, run, pty),
    FIELD(AMOUNT, run, attach_pid),
    END,
};

static const struct field MACHINE[] = {
    FIELD(AMOUNT, run, cpus),
    FIELD(AMOUNT, run, memory_bytes),
    FIELD(TEXT, run, kernel),
    END,
};

static const struct field RUN_FIELDS[] = {
    FIELD(AMOUNT, run, format),
    FIELD(TEXT, run, version),
    FIELD(LIST, run, argv),
    FIELD(TEXT, run, cwd),
    FIELD(TEXT, run, host),
    FIELD(AMOUNT, run, start_unix_us),
    FIELD(AMOUNT, run, rank),
    FIELD(TEXT, run, output),
    GROUP("options", OPTIONS),
    GROUP("machine", MACHINE),
    END,
};

static const struct field PROCESS_FIELDS[] = {
    CHOICE("event", process.change, CHANGE_NAMES),
    FIELD(AMOUNT, process, pid),
    FIELD(AMOUNT, process, ppid),
    FIELD(TEXT, process, name),
    CHOICE("coverage", process.coverage, COVERAGE_NAMES),
    CHOICE("reason", process.reason, REASON_NAMES),
    FIELD(AMOUNT, process, peak_rss_bytes),
    FIELD(AMOUNT, process, cpu_ns),
    END,
};

static const struct field LINE_FIELDS[] = {
    CHOICE("stream", line.stream, STREAM_NAMES),
    FIELD(TEXT, line, text),
    FIELD(AMOUNT, line, bytes),
    FIELD(FLAG, line, partial),
    FIELD(FLAG, line, rescued),
    FIELD(AMOUNT, line, written_ns),
    END,
};

static const struct field OUTPUT_FIELDS[] = {
    CHOICE("stream", output.stream, STREAM_NAMES),
    END,
};

static const struct field CALL_FIELDS[] = {
    FIELD(TEXT, call, op),
    FIELD(TEXT, call, name),
    FIELD(AMOUNT, call, pid),
    FIELD(AMOUNT, call, tid),
    FIELD(AMOUNT, call, start_ns),
    FIELD(AMOUNT, call, dur_ns),
    FIELD(INTEGER, call, result),
    FIELD(AMOUNT, call, bytes),
    FIELD(ADDRESS, call, addr),
    FIELD(AMOUNT, call, rss_before_bytes),
    FIELD(AMOUNT, call, rss_after_bytes),
    FIELD(AMOUNT, call, faults),
    END,
};

static const struct field SAMPLE_FIELDS[] = {
    FIELD(AMOUNT, sample, rss_bytes),
    FIELD(AMOUNT, sample, cpu_ns),
    FIELD(AMOUNT, sample, procs),
    FIELD(AMOUNT, sample, anon_bytes),
    FIELD(AMOUNT, sample, file_bytes),
    FIELD(AMOUNT, sample, shmem_bytes),
    FIELD(AMOUNT, sample, swap_bytes),
    FIELD(AMOUNT, sample, hwm_bytes),
    FIELD(AMOUNT, sample, pss_bytes),
    FIELD(AMOUNT, sample, faults),
    FIELD(AMOUNT, sample, major_faults),
    FIELD(AMOUNT, sample, read_bytes),
    FIELD(AMOUNT, sample, write_bytes),
    FIELD(AMOUNT, sample, write_calls),
    FIELD(AMOUNT, sample, cpu_pressure_ns),
    FIELD(AMOUNT, sample, memory_pressure_ns),
    FIELD(AMOUNT, sample, io_pressure_ns),
    FIELD(AMOUNT, sample, gpu_memory_bytes),
    FIELD(AMOUNT, sample, gpu_util_percent),
    END,
};

static const struct field USAGE_FIELDS[] = {
    FIELD(AMOUNT, usage, pid),
    FIELD(AMOUNT, usage, rss_bytes),
    FIELD(AMOUNT, usage, cpu_ns),
    FIELD(AMOUNT, usage, threads),
    END,
};

static const struct field MARK_FIELDS[] = {
    FIELD(TEXT, mark, name),
    CHOICE("kind", mark.kind, MARK_NAMES),
    FIELD(AMOUNT, mark, pid),
    FIELD(AMOUNT, mark, tid),
    FIELD(AMOUNT, mark, id),
    END,
};

static const struct field STATE_FIELDS[] = {
    CHOICE("verdict", state.verdict, VERDICT_NAMES),
    FIELD(AMOUNT, state, since_ns),
    FIELD(TEXT, state, text),
    END,
};

static const struct field NOTE_FIELDS[] = {
    FIELD(TEXT, note, code),
    FIELD(TEXT, note, text),
    END,
};

static const struct field EXIT_FIELDS[] = {
    FIELD(AMOUNT, exit, code),
    FIELD(AMOUNT, exit, signal),
    FIELD(TEXT, exit, signal_name),
    FIELD(FLAG, exit, timed_out),
    FIELD(AMOUNT, exit, cpu_ns),
    FIELD(AMOUNT, exit, system_cpu_ns),
    FIELD(AMOUNT, exit, peak_rss_bytes),
    FIELD(AMOUNT, exit, dropped),
    FIELD(AMOUNT, exit, launcher_cpu_ns),
    FIELD(AMOUNT, exit, write_calls),
    END,
};

#define ENTER_FIELDS CALL_FIELDS
#define SCHEMA(id, name) {NAME(#name), id##_FIELDS},
const struct schema SCHEMAS[EVENT_TYPE_COUNT] = {EVENT_TYPES(SCHEMA)};
// clang-format on

static void leave_out(struct event *event, const struct field *field)
{
    for (; field->name.data; field++) {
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
        else
            leave_out(event, field->group);
    }
}

void event_init(struct event *event, enum event_type type, int64_t t_ns)
{
    event->type = type;
    event->t_ns = t_ns;
    leave_out(event, SCHEMAS[type].fields);
}
