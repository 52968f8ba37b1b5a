/* The codes of notes. docs/timeline.md lists them for users. A file may have others, from another
 * version; those are shown as plain notes about the whole run. */
#ifndef TIMELINE_NOTE_CODES_H
#define TIMELINE_NOTE_CODES_H

#include "base/core.h"

/* A window that closes before the run's end leaves out the notes about that end. */
enum note_scope { WHOLE_RUN, END_OF_RUN };

/* X(ID, code, scope, the code of the finding that the note becomes, or NULL) */
// clang-format off
#define NOTE_CODES(X) \
    /* The job. */ \
    X(TIMEOUT,            "timeout",            END_OF_RUN, NULL) \
    X(OOM_KILL,           "oom_kill",           END_OF_RUN, "oom_kill") \
    X(SURVIVORS,          "survivors",          END_OF_RUN, "survivors") \
    X(GPU_WORK_UNAWAITED, "gpu_work_unawaited", END_OF_RUN, "gpu_work_unawaited") \
    X(OTHER_ALLOCATOR,    "other_allocator",    WHOLE_RUN,  NULL) \
    X(PAUSED,             "paused",             WHOLE_RUN,  NULL) \
    /* Its output. */ \
    X(OUTPUT_HELD,        "output_held",        END_OF_RUN, "output_held") \
    X(UNFINISHED_LINE,    "unfinished_line",    END_OF_RUN, NULL) \
    X(OUTPUT_LATE,        "output_late",        WHOLE_RUN,  NULL) \
    X(OUTPUT_STALLED,     "output_stalled",     WHOLE_RUN,  NULL) \
    X(OUTPUT_SHARED,      "output_shared",      WHOLE_RUN,  NULL) \
    X(OUTPUT_SKIPPED,     "output_skipped",     WHOLE_RUN,  NULL) \
    X(OUTPUT_REWRITTEN,   "output_rewritten",   WHOLE_RUN,  NULL) \
    X(BINARY_OUTPUT,      "binary_output",      WHOLE_RUN,  NULL) \
    X(TEXT_LIMIT,         "text_limit",         WHOLE_RUN,  NULL) \
    /* Calls that were not seen. */ \
    X(SECCOMP,            "seccomp",            WHOLE_RUN,  "not_covered") \
    X(BLIND_SPOT,         "blind_spot",         WHOLE_RUN,  "not_covered") \
    X(ELSEWHERE,          "elsewhere",          WHOLE_RUN,  "not_covered") \
    X(EVENTS_DROPPED,     "events_dropped",     WHOLE_RUN,  NULL) \
    X(BAD_EVENTS,         "bad_events",         WHOLE_RUN,  NULL) \
    /* What could not be set up or read. */ \
    X(NO_SHIM,            "no_shim",            WHOLE_RUN,  NULL) \
    X(NO_CAPTURE,         "no_capture",         WHOLE_RUN,  NULL) \
    X(NO_PTRACE,          "no_ptrace",          WHOLE_RUN,  NULL) \
    X(NO_PROC,            "no_proc",            WHOLE_RUN,  NULL) \
    X(NO_GPU,             "no_gpu",             WHOLE_RUN,  NULL) \
    X(GPU_MIG,            "gpu_mig",            WHOLE_RUN,  NULL) \
    X(NO_KERNELS,         "no_kernels",         WHOLE_RUN,  NULL) \
    X(COPIES_HOLD_WAITS,  "copies_hold_waits",  WHOLE_RUN,  NULL) \
    X(NO_HEAP,            "no_heap",            WHOLE_RUN,  NULL) \
    X(NO_HEAP_SITES,      "no_heap_sites",      WHOLE_RUN,  NULL) \
    X(NO_PROFILE,         "no_profile",         WHOLE_RUN,  NULL) \
    X(STACKS_LIMIT,       "stacks_limit",       WHOLE_RUN,  NULL) \
    X(NO_LOG,             "no_log",             WHOLE_RUN,  NULL) \
    X(WHAT_IF_OBSTACLE,   "what_if_obstacle",   WHOLE_RUN,  NULL) \
    /* benchline itself, and its files. */ \
    X(INTERVAL_STRETCHED, "interval_stretched", WHOLE_RUN,  NULL) \
    X(LAUNCHER_STOPPED,   "launcher_stopped",   WHOLE_RUN,  NULL) \
    X(CPU_LIMIT,          "cpu_limit",          WHOLE_RUN,  NULL) \
    X(FILE_REMOVED,       "file_removed",       WHOLE_RUN,  NULL) \
    X(FOLDER_REMOVED,     "folder_removed",     WHOLE_RUN,  NULL) \
    X(TIMELINE_CUT,       "timeline_cut",       WHOLE_RUN,  NULL) \
    X(TIMELINE_ELSEWHERE, "timeline_elsewhere", WHOLE_RUN,  NULL) \
    X(TIMELINE_STALLED,   "timeline_stalled",   WHOLE_RUN,  NULL) \
    /* Those that are added when a timeline is read or analysed. */ \
    X(UNKNOWN_RECORDS,    "unknown_records",    WHOLE_RUN,  NULL) \
    X(WINDOW,             "window",             WHOLE_RUN,  NULL) \
    X(WINDOW_LIMIT,       "window_limit",       WHOLE_RUN,  NULL) \
    X(WHAT_IF,            "what_if",            WHOLE_RUN,  NULL) \
    X(OWN_COST,           "own_cost",           WHOLE_RUN,  NULL) \
    X(METRICS_NOT_FINITE, "metrics_not_finite", WHOLE_RUN,  NULL) \
    X(METRICS_AMBIGUOUS,  "metrics_ambiguous",  WHOLE_RUN,  NULL) \
    X(BENCHMARK_ERROR,    "benchmark_error",    WHOLE_RUN,  NULL) \
    X(METRICS_CUT,        "metrics_cut",        WHOLE_RUN,  NULL) \
    X(METRICS_LIMIT,      "metrics_limit",      WHOLE_RUN,  NULL) \
    X(PHASE_AFTER_RESULT, "phase_after_result", WHOLE_RUN,  NULL) \
    X(BAD_PHASE,          "bad_phase",          WHOLE_RUN,  NULL) \
    X(PHASES_LIMIT,       "phases_limit",       WHOLE_RUN,  NULL) \
    X(PINS_LIMIT,         "pins_limit",         WHOLE_RUN,  NULL)
// clang-format on

#define NOTE_ID(id, ...) NOTE_##id,
enum note_code { NOTE_CODES(NOTE_ID) NOTE_CODE_COUNT };

struct note_kind {
    const char *code;
    enum note_scope scope;
    const char *finding;
};

extern const struct note_kind NOTE_KINDS[NOTE_CODE_COUNT];

static inline struct text note_code_text(enum note_code code)
{
    return text_of(NOTE_KINDS[code].code);
}

/* NULL for a code that this version does not know. */
const struct note_kind *note_kind_of(struct text code);

#endif
