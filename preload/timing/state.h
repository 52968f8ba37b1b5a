/* What the parts of --time share. hook.c says how a call is timed. */
#ifndef PRELOAD_TIMING_STATE_H
#define PRELOAD_TIMING_STATE_H

#include <time.h>

#include "common/plan.h"

#define INTERNAL __attribute__((visibility("hidden")))

#define FUNCTIONS_MAX 4096 /* patched in one process */
#define OBJECTS_MAX 1024
#define THREADS_MAX 4096
#define STUBS 8192
#define STUB_BYTES 16
#define OPEN_CALLS 8            /* for each thread and name */
#define VECTOR_STATE_BYTES 2688 /* as xsave writes it, up to the end of AVX-512's */

struct function {
    const struct patch *patch;
    uintptr_t address;
    uintptr_t body;   /* its patch's code */
    bool serves_shim; /* whose calls are not the program's */
};

struct known_object {
    uint64_t identity;
    uintptr_t code_start;
    uintptr_t code_end;
    uintptr_t generated_start;
    uintptr_t generated_end;
    const struct function
        *witness; /* one that loses its patch if the object is loaded anew; or NULL */
};

/* A thread's totals for one name. An open call notes how they stood at its start. */
struct tally {
    uintptr_t frames[OPEN_CALLS]; /* where the return addresses lie; 0 for a free place */
    struct open_function {
        int64_t start_ns;
        int64_t counted_ns;
        int64_t untimed;
        int64_t rss;
    } open[OPEN_CALLS];
    struct wire_counter *counter;
    int64_t counted_ns;
    int64_t counted_until_ns;
};

struct timed_thread {
    _Alignas(64) uint8_t vector_state[VECTOR_STATE_BYTES];
    bool ready;
    bool in_slow_path;
    int64_t rss;
    int64_t rss_paid_until_ns;
    struct tally tallies[];
};

/* It reads as zeros in the child of a fork. */
struct thread_table {
    void *_Atomic owners[THREADS_MAX];
    _Alignas(64) char threads[];
};

struct timing {
    unsigned names;
    int (*clock)(clockid_t, struct timespec *); /* the vDSO's, which uses no vector register */
    bool has_xsave;
    atomic_bool stopped;
    struct thread_table *table;
    size_t thread_bytes;
    struct wire_counter *spare[WIRE_FUNCTIONS_MAX]; /* for a thread that has none yet */
    _Atomic size_t function_count;
    struct function functions[FUNCTIONS_MAX];
    _Atomic size_t objects_added; /* past OBJECTS_MAX they replace the oldest */
    struct known_object objects[OBJECTS_MAX];
};

extern INTERNAL struct timing timing;

/* stubs.c */
extern INTERNAL uint8_t timing_stubs[STUBS][STUB_BYTES];
INTERNAL void timing_entry(void);
bool stubs_write(void);

/* install.c. Returns the first function, or NULL and the reason. `may_run` says that the object's
 * code has been free to run. */
const struct function *install_plan(const struct plan *plan, uintptr_t base, bool may_run,
                                    enum unpatched *reason);
bool install_is_in_place(const struct function *function);

/* slow.c: what the hook needs system calls for. */
struct slow_call {
    unsigned name;
    const struct open_function *open;
    int64_t end_ns;
    int64_t nested_ns;
    bool sent;
};

void slow_prepare_thread(struct timed_thread *thread, struct slow_call *unused);
void slow_read_rss(struct timed_thread *thread, struct slow_call *unused);
void slow_offer_record(struct timed_thread *thread, struct slow_call *call);

#endif
