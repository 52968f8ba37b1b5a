/* One record of the timeline, in memory. docs/timeline.md describes each field.
 *
 * An event borrows its texts: they are valid only during the call that passes it. Numbers that were
 * not measured are ABSENT, and a choice that this version does not know is UNKNOWN_CHOICE. */
#ifndef TIMELINE_EVENT_H
#define TIMELINE_EVENT_H

#include "base/core.h"
#include "timeline/note_codes.h"

#define TIMELINE_FORMAT 1
#define UNKNOWN_CHOICE (-1)

/* X(ID, name in the file), the most frequent first. */
// clang-format off
#define EVENT_TYPES(X) \
    X(LINE, line) X(CALL, call) X(SAMPLE, sample) X(ENTER, enter) X(MARK, mark) X(USAGE, usage) \
    X(OUTPUT, output) X(PROCESS, process) X(STATE, state) X(NOTE, note) X(RUN, run) X(EXIT, exit) \
    X(FRAME, frame) X(HEAP, heap) X(COUNTS, counts) X(RANGE, range) X(FUNCTION, function) \
    X(PROFILE, profile) X(HOLDERS, holders) X(THREAD, thread)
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
enum buffer_mode { BUFFER_LINE, BUFFER_NONE, BUFFER_KEEP, BUFFER_ALL, BUFFER_MODE_COUNT };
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
    REASON_SECCOMP,
    REASON_FOLDER_REMOVED,
    REASON_BRIEF,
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

/* One process's part of a sample's RSS. */
struct share {
    int64_t pid;
    int64_t bytes;
};

#define SHARES_MAX 64 /* that benchline writes in one sample; a file may have more */

struct share_list {
    const struct share *items;
    size_t count;
};

/* The expressions of --phase, --phase-end and --metric. */
struct line_rules {
    struct text_list phase;
    struct text_list phase_end;
    struct text_list metric; /* NAME=REGEX */
};

/* The fields of each type, in the order of the file. X(type, kind, name[, the names of its
 * choices]) makes both a member of the struct and a row of the schema, which describes the kinds.
 */
#define MEMBER(record, kind, name, ...) TYPE_OF_##kind name;
#define TYPE_OF_AMOUNT int64_t
#define TYPE_OF_INTEGER int64_t
#define TYPE_OF_ADDRESS int64_t
#define TYPE_OF_FLAG bool
#define TYPE_OF_CHOICE int
#define TYPE_OF_TEXT struct text
#define TYPE_OF_LIST struct text_list
#define TYPE_OF_SHARES struct share_list

// clang-format off
#define RUN_OWN_FIELDS(X) \
    X(run, AMOUNT, format) \
    X(run, TEXT, version) \
    X(run, LIST, argv) \
    X(run, TEXT, cwd) \
    X(run, TEXT, host) \
    X(run, AMOUNT, start_unix_us) \
    X(run, AMOUNT, rank) \
    X(run, TEXT, output) \
    X(run, FLAG, input_withheld) \
    X(run, AMOUNT, earlier_peak_bytes) \
    X(run, FLAG, counts_copies) \
    X(run, FLAG, separates_waits)
#define OPTION_FIELDS(X) \
    X(run, LIST, phase) \
    X(run, LIST, phase_end) \
    X(run, LIST, metric) \
    X(run, LIST, follow) \
    X(run, LIST, time) \
    X(run, TEXT, what_if) \
    X(run, TEXT, each) \
    X(run, AMOUNT, interval_ns) \
    X(run, CHOICE, buffer, BUFFER_NAMES) \
    X(run, FLAG, no_capture) \
    X(run, FLAG, pty) \
    X(run, FLAG, heap) \
    X(run, FLAG, profile) \
    X(run, AMOUNT, attach_pid)
#define MACHINE_FIELDS(X) \
    X(run, AMOUNT, cpus) \
    X(run, AMOUNT, online_cpus) \
    X(run, AMOUNT, runnable) \
    X(run, AMOUNT, memory_bytes) \
    X(run, TEXT, kernel) \
    X(run, AMOUNT, page_bytes)
struct run_event { RUN_OWN_FIELDS(MEMBER) OPTION_FIELDS(MEMBER) MACHINE_FIELDS(MEMBER) };

#define PROCESS_FIELDS(X) \
    X(process, CHOICE, event, CHANGE_NAMES) \
    X(process, AMOUNT, pid) \
    X(process, AMOUNT, ppid) \
    X(process, TEXT, name) \
    X(process, CHOICE, coverage, COVERAGE_NAMES) \
    X(process, CHOICE, reason, REASON_NAMES) \
    X(process, AMOUNT, peak_rss_bytes) \
    X(process, AMOUNT, cpu_ns) \
    X(process, AMOUNT, system_cpu_ns) \
    X(process, AMOUNT, faults)
struct process_event { PROCESS_FIELDS(MEMBER) };

#define LINE_FIELDS(X) \
    X(line, CHOICE, stream, STREAM_NAMES) \
    X(line, TEXT, text) \
    X(line, AMOUNT, bytes) \
    X(line, FLAG, partial) \
    X(line, FLAG, rescued) \
    X(line, AMOUNT, written_ns) \
    X(line, TEXT, source)
struct line_event { LINE_FIELDS(MEMBER) };

/* Output that made no line. */
#define OUTPUT_FIELDS(X) \
    X(output, CHOICE, stream, STREAM_NAMES)
struct output_event { OUTPUT_FIELDS(MEMBER) };

/* Also the entry record, which leaves the later fields out. The op may be one that this version does
 * not know. */
#define CALL_FIELDS(X) \
    X(call, TEXT, op) \
    X(call, TEXT, name) \
    X(call, AMOUNT, pid) \
    X(call, AMOUNT, tid) \
    X(call, AMOUNT, start_ns) \
    X(call, AMOUNT, dur_ns) \
    X(call, INTEGER, result) \
    X(call, AMOUNT, bytes) \
    X(call, ADDRESS, addr) \
    X(call, AMOUNT, rss_before_bytes) \
    X(call, AMOUNT, rss_after_bytes) \
    X(call, AMOUNT, faults) \
    X(call, AMOUNT, cpu_ns) \
    X(call, AMOUNT, system_ns) \
    X(call, AMOUNT, data_bytes) \
    X(call, AMOUNT, stack) \
    X(call, AMOUNT, faults_before) \
    X(call, AMOUNT, copied_bytes) \
    X(call, AMOUNT, copies) \
    X(call, AMOUNT, nested_ns)
struct call_event { CALL_FIELDS(MEMBER) };

/* The calls of one op that had no record of their own, since the last of these. */
#define COUNTS_FIELDS(X) \
    X(counts, TEXT, op) \
    X(counts, TEXT, name) \
    X(counts, AMOUNT, count) \
    X(counts, AMOUNT, total_ns) \
    X(counts, AMOUNT, max_ns) \
    X(counts, AMOUNT, bytes) \
    X(counts, AMOUNT, start_ns) \
    X(counts, AMOUNT, end_ns) \
    X(counts, AMOUNT, wall_ns)
struct counts_event { COUNTS_FIELDS(MEMBER) };

/* A pinned range that had no unpin: it went with its context, or was left at the end. */
#define RANGE_FIELDS(X) \
    X(range, AMOUNT, pid) \
    X(range, ADDRESS, addr) \
    X(range, AMOUNT, copied_bytes) \
    X(range, AMOUNT, copies) \
    X(range, FLAG, released)
struct range_event { RANGE_FIELDS(MEMBER) };

/* About a name of --time: a symbol that it matched, a problem, or calls that have no time. */
#define FUNCTION_FIELDS(X) \
    X(function, TEXT, name) \
    X(function, TEXT, symbol) \
    X(function, TEXT, function) \
    X(function, TEXT, module) \
    X(function, AMOUNT, hook_ns) \
    X(function, TEXT, problem) \
    X(function, AMOUNT, untimed)
struct function_event { FUNCTION_FIELDS(MEMBER) };

#define SAMPLE_FIELDS(X) \
    X(sample, AMOUNT, rss_bytes) \
    X(sample, AMOUNT, cpu_ns) \
    X(sample, AMOUNT, procs) \
    X(sample, AMOUNT, anon_bytes) \
    X(sample, AMOUNT, file_bytes) \
    X(sample, AMOUNT, shmem_bytes) \
    X(sample, AMOUNT, swap_bytes) \
    X(sample, AMOUNT, hwm_bytes) \
    X(sample, AMOUNT, pss_bytes) \
    X(sample, AMOUNT, faults) \
    X(sample, AMOUNT, major_faults) \
    X(sample, AMOUNT, read_bytes) \
    X(sample, AMOUNT, write_bytes) \
    X(sample, AMOUNT, write_calls) \
    X(sample, AMOUNT, cpu_pressure_ns) \
    X(sample, AMOUNT, memory_pressure_ns) \
    X(sample, AMOUNT, io_pressure_ns) \
    X(sample, AMOUNT, gpu_memory_bytes) \
    X(sample, AMOUNT, gpu_util_percent) \
    X(sample, AMOUNT, data_bytes) \
    X(sample, AMOUNT, gpu_own_bytes) \
    X(sample, AMOUNT, hugetlb_bytes) \
    X(sample, AMOUNT, cgroup_tmpfs_bytes) \
    X(sample, AMOUNT, machine_tmpfs_bytes) \
    X(sample, AMOUNT, unique_bytes) \
    X(sample, AMOUNT, lazy_bytes) \
    X(sample, AMOUNT, thp_bytes) \
    X(sample, FLAG, after_thinning) \
    X(sample, SHARES, rss_by_pid)
struct sample_event { SAMPLE_FIELDS(MEMBER) };

#define USAGE_FIELDS(X) \
    X(usage, AMOUNT, pid) \
    X(usage, AMOUNT, rss_bytes) \
    X(usage, AMOUNT, cpu_ns) \
    X(usage, AMOUNT, threads) \
    X(usage, AMOUNT, data_bytes) \
    X(usage, AMOUNT, arenas) \
    X(usage, TEXT, allocator) \
    X(usage, TEXT, label) \
    X(usage, FLAG, graphs) \
    X(usage, FLAG, newer_driver)
struct usage_event { USAGE_FIELDS(MEMBER) };

/* One frame of the stacks, which form a tree. A later record with the same id replaces it. */
#define FRAME_FIELDS(X) \
    X(frame, AMOUNT, id) \
    X(frame, AMOUNT, caller) \
    X(frame, TEXT, function) \
    X(frame, TEXT, file) \
    X(frame, AMOUNT, line) \
    X(frame, TEXT, module) \
    X(frame, ADDRESS, offset) \
    X(frame, ADDRESS, start)
struct frame_event { FRAME_FIELDS(MEMBER) };

/* One thread of a job that may be stuck. An `endless` wait has no time limit, and lasted while all
 * threads were read. A `routine` one is of a kind that healthy jobs have too. */
#define THREAD_FIELDS(X) \
    X(thread, AMOUNT, pid) \
    X(thread, AMOUNT, tid) \
    X(thread, TEXT, name) \
    X(thread, TEXT, state) \
    X(thread, AMOUNT, waits_for_tid) \
    X(thread, FLAG, endless) \
    X(thread, FLAG, routine) \
    X(thread, AMOUNT, stack) \
    X(thread, TEXT, stack_end) \
    X(thread, TEXT, advice)
struct thread_event { THREAD_FIELDS(MEMBER) };
#define THREAD_RUNNING "running"

/* The samples of --profile from `start_ns` on, as stacks with their CPU time (weighted.h). */
#define PROFILE_FIELDS(X) \
    X(profile, AMOUNT, start_ns) \
    X(profile, AMOUNT, samples) \
    X(profile, AMOUNT, lost_ns) \
    X(profile, LIST, stacks)
struct profile_event { PROFILE_FIELDS(MEMBER) };

/* A reading of --heap: the job's RSS, and stacks with the resident bytes that they allocated. */
#define HOLDERS_FIELDS(X) \
    X(holders, AMOUNT, rss_bytes) \
    X(holders, LIST, stacks)
struct holders_event { HOLDERS_FIELDS(MEMBER) };

/* Without the sizes, it says that the last ones no longer hold. */
#define HEAP_FIELDS(X) \
    X(heap, AMOUNT, pid) \
    X(heap, AMOUNT, in_use_bytes) \
    X(heap, AMOUNT, held_bytes)
struct heap_event { HEAP_FIELDS(MEMBER) };

#define MARK_FIELDS(X) \
    X(mark, TEXT, name) \
    X(mark, CHOICE, kind, MARK_NAMES) \
    X(mark, AMOUNT, pid) \
    X(mark, AMOUNT, tid) \
    X(mark, AMOUNT, id)
struct mark_event { MARK_FIELDS(MEMBER) };

#define STATE_FIELDS(X) \
    X(state, CHOICE, verdict, VERDICT_NAMES) \
    X(state, AMOUNT, since_ns) \
    X(state, TEXT, text) \
    X(state, FLAG, gpu_wait) \
    X(state, FLAG, idle) \
    X(state, LIST, waiting_on)
struct state_event { STATE_FIELDS(MEMBER) };

#define NOTE_FIELDS(X) \
    X(note, TEXT, code) \
    X(note, TEXT, text)
struct note_event { NOTE_FIELDS(MEMBER) };

#define EXIT_FIELDS(X) \
    X(exit, AMOUNT, code) \
    X(exit, AMOUNT, signal) \
    X(exit, TEXT, signal_name) \
    X(exit, FLAG, timed_out) \
    X(exit, AMOUNT, cpu_ns) \
    X(exit, AMOUNT, system_cpu_ns) \
    X(exit, AMOUNT, peak_rss_bytes) \
    X(exit, AMOUNT, cgroup_tmpfs_bytes) \
    X(exit, AMOUNT, machine_tmpfs_bytes) \
    X(exit, AMOUNT, dropped) \
    X(exit, AMOUNT, launcher_cpu_ns) \
    X(exit, AMOUNT, write_calls) \
    X(exit, AMOUNT, faults) \
    X(exit, AMOUNT, major_faults) \
    X(exit, AMOUNT, rss_lag_bytes) \
    X(exit, AMOUNT, fault_mib_ns) \
    X(exit, AMOUNT, huge_fault_mib_ns)
struct exit_event { EXIT_FIELDS(MEMBER) };
// clang-format on

/* The fall in RSS across a call, or ABSENT if that was not read. */
static inline int64_t call_released_bytes(const struct call_event *call)
{
    int64_t fall = difference64(call->rss_before_bytes, call->rss_after_bytes);
    return fall == ABSENT ? ABSENT : max64(fall, 0);
}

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
        struct frame_event frame;
        struct profile_event profile;
        struct holders_event holders;
        struct heap_event heap;
        struct counts_event counts;
        struct range_event range;
        struct function_event function;
        struct mark_event mark;
        struct state_event state;
        struct thread_event thread;
        struct note_event note;
        struct exit_event exit;
    };
};

/* An event of this type and time, with every field left out. */
struct event event_blank(enum event_type type, int64_t t_ns);

/* The same without a copy, for events that come by the million. */
void event_reset(struct event *event, enum event_type type, int64_t t_ns);

/* Where events go. */
struct sink {
    void (*accept)(void *context, const struct event *event);
    void *context;
};

#endif
