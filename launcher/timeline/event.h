/* One record of the timeline, in memory. docs/timeline.md describes each field.
 *
 * An event borrows its texts: they are valid only during the call that passes it. Numbers that were
 * not measured are ABSENT, and a choice that this version does not know is UNKNOWN_CHOICE. */
#ifndef TIMELINE_EVENT_H
#define TIMELINE_EVENT_H

#include "base/core.h"

#define TIMELINE_FORMAT 1
#define UNKNOWN_CHOICE (-1)

/* X(ID, name in the file), the most frequent first. schema.c has the fields of each. */
// clang-format off
#define EVENT_TYPES(X) \
    X(LINE, line) X(CALL, call) X(SAMPLE, sample) X(ENTER, enter) X(MARK, mark) X(USAGE, usage) \
    X(OUTPUT, output) X(PROCESS, process) X(STATE, state) X(NOTE, note) X(RUN, run) X(EXIT, exit)
// clang-format on

/* The count is no member, so that the compiler asks every switch for a case for a new type. */
#define EVENT_ID(id, name) EVENT_##id,
#define EVENT_ONE(id, name) +1
enum event_type { EVENT_TYPES(EVENT_ID) };
enum { EVENT_TYPE_COUNT = EVENT_TYPES(EVENT_ONE) };

enum stream { STREAM_STDOUT, STREAM_STDERR, STREAM_BOTH, STREAM_COUNT };
enum process_change { PROCESS_START, PROCESS_EXEC, PROCESS_EXIT, PROCESS_CHANGE_COUNT };
enum coverage { COVERAGE_PRELOAD, COVERAGE_PTRACE, COVERAGE_NONE, COVERAGE_COUNT };
enum mark_kind { MARK_POINT, MARK_BEGIN, MARK_END, MARK_KIND_COUNT };
enum buffer_mode { BUFFER_LINE, BUFFER_NONE, BUFFER_KEEP, BUFFER_MODE_COUNT };
enum verdict {
    VERDICT_COMPUTING,
    VERDICT_BLOCKED,
    VERDICT_STARVED,
    VERDICT_PAGING,
    VERDICT_STOPPED,
    VERDICT_COUNT,
};

/* Why a process is not covered. */
enum reason {
    REASON_STATIC,
    REASON_STRIPPED,
    REASON_NO_LIBC,
    REASON_PTRACE_REFUSED,
    REASON_PTRACE_UNAVAILABLE,
    REASON_PRIVILEGED,
    REASON_ENVIRONMENT,
    REASON_FOREIGN,
    REASON_NO_SHIM,
    REASON_ATTACHED,
    REASON_SILENT,
    REASON_NO_REGISTERS,
    REASON_COUNT,
};

/* The names in the file, in the order of the enums. Each list ends with NULL. */
extern const char *const STREAM_NAMES[];
extern const char *const COVERAGE_NAMES[];
extern const char *const BUFFER_NAMES[];
extern const char *const VERDICT_NAMES[];
extern const char *const REASON_NAMES[];

struct text_list {
    const struct text *items;
    size_t count;
};

struct run_event {
    int64_t format;
    struct text version;
    struct text_list argv;
    struct text cwd;
    struct text host;
    int64_t start_unix_us;
    int64_t rank;
    struct text output;
    /* options */
    struct text_list phase;
    int64_t interval_ns;
    int buffer;
    bool no_capture;
    bool pty;
    int64_t attach_pid;
    /* machine */
    int64_t cpus;
    int64_t memory_bytes;
    struct text kernel;
};

struct process_event {
    int change;
    int64_t pid;
    int64_t ppid;
    struct text name;
    int coverage;
    int reason;
    int64_t peak_rss_bytes;
    int64_t cpu_ns;
};

struct line_event {
    int stream;
    struct text text;
    int64_t bytes;
    bool partial;
    bool rescued;
    int64_t written_ns;
};

/* Output that made no line. */
struct output_event {
    int stream;
};

/* Also the entry record, which leaves the later fields out. */
struct call_event {
    struct text op; /* may be one that this version does not know */
    struct text name;
    int64_t pid;
    int64_t tid;
    int64_t start_ns;
    int64_t dur_ns;
    int64_t result;
    int64_t bytes;
    int64_t addr;
    int64_t rss_before_bytes;
    int64_t rss_after_bytes;
    int64_t faults;
};

/* The fall in RSS across a call, or ABSENT if that was not read. */
static inline int64_t call_released_bytes(const struct call_event *call)
{
    int64_t fall = difference64(call->rss_before_bytes, call->rss_after_bytes);
    return fall == ABSENT ? ABSENT : max64(fall, 0);
}

struct sample_event {
    int64_t rss_bytes;
    int64_t cpu_ns;
    int64_t procs;
    int64_t anon_bytes;
    int64_t file_bytes;
    int64_t shmem_bytes;
    int64_t swap_bytes;
    int64_t hwm_bytes;
    int64_t pss_bytes;
    int64_t faults;
    int64_t major_faults;
    int64_t read_bytes;
    int64_t write_bytes;
    int64_t write_calls;
    int64_t cpu_pressure_ns;
    int64_t memory_pressure_ns;
    int64_t io_pressure_ns;
    int64_t gpu_memory_bytes;
    int64_t gpu_util_percent;
};

struct usage_event {
    int64_t pid;
    int64_t rss_bytes;
    int64_t cpu_ns;
    int64_t threads;
};

struct mark_event {
    struct text name;
    int kind;
    int64_t pid;
    int64_t tid;
    int64_t id;
};

struct state_event {
    int verdict;
    int64_t since_ns;
    struct text text;
};

struct note_event {
    struct text code;
    struct text text;
};

struct exit_event {
    int64_t code;
    int64_t signal;
    struct text signal_name;
    bool timed_out;
    int64_t cpu_ns;
    int64_t system_cpu_ns;
    int64_t peak_rss_bytes;
    int64_t dropped;
    int64_t launcher_cpu_ns;
    int64_t write_calls;
};

struct event {
    enum event_type type;
    int64_t t_ns;
    union {
        struct run_event run;
        struct process_event process;
        struct line_event line;
        struct output_event output;
        struct call_event call;
        struct sample_event sample;
        struct usage_event usage;
        struct mark_event mark;
        struct state_event state;
        struct note_event note;
        struct exit_event exit;
    };
};

/* Sets the type and time, and leaves every field of that type out. */
void event_init(struct event *event, enum event_type type, int64_t t_ns);

/* Where events go. */
struct sink {
    void (*accept)(void *context, const struct event *event);
    void *context;
};

#endif
