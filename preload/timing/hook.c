/* What runs at each call of a patched function.
 *
 * The patch jumps to a trampoline, and that to timing_enter, which counts the call. To see its end,
 * the return address is dropped and a stub calls the function anew, so the stack looks as it did.
 * There is a stub for each function and return address, and it returns to that address by itself.
 * The program therefore depends on no state that is kept for a call. One that ends by an exception
 * or a longjmp, or finds no stub left, only goes without a time.
 *
 * A call adds its duration less what was added during it, so recursion counts once.
 *
 * Arguments and results are in vector registers too. This file is compiled to use none, and calls
 * nothing else but the vDSO, except through run_slow_path. A signal handler may interrupt any of
 * it; counts stay exact, as each is one atomic addition. */
#if defined(__x86_64__)

#include "common/shim_syscall.h"
#include "preload/core/clock.h"
#include "preload/core/shim.h"
#include "preload/timing/state.h"

#define PROBES_MAX 32
#define SLOW_NS 1000000
#define RSS_EVERY_NS 1000000 /* in the long run, for each thread */
#define RSS_AT_ONCE 32
#define XSAVE_PARTS 0x800e7 /* x87, SSE, AVX, AVX-512 and APX */

#define RELAXED memory_order_relaxed
#define each_name(name, names)                                                                  \
    for (uint64_t left = (names), name; left && (name = (uint64_t)__builtin_ctzll(left), true); \
         left &= left - 1)

extern const char __ehdr_start[] INTERNAL; // NOLINT
extern const char __etext[] INTERNAL;      // NOLINT

/* What a stub needs. */
struct stub_return {
    uintptr_t address;
    uint64_t names; /* that end with it */
};

extern INTERNAL struct stub_return timing_returns[STUBS];
_Static_assert(sizeof timing_returns == sizeof timing_stubs, "stubs.c lays them side by side");

enum treatment { UNDECIDED, IGNORED, COUNTED, TIMED };

/* One function, called from one place. Its stub has the same index. */
static struct site {
    _Atomic uint64_t key;
    _Atomic uint32_t treatment;
    uint32_t function;
    uint64_t opened; /* the names that begin with it */
} sites[STUBS];

struct timing timing;
static PER_THREAD struct timed_thread *own_thread;

static int64_t now(void)
{
    struct timespec time;
    timing.clock(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec + clock_offset_ns;
}

/* Seccomp's strict mode makes even reading the clock fatal. */
static bool is_stopped(void)
{
    return timing.stopped || confined;
}

/* Does nothing where it would interrupt itself. */
static __attribute__((noinline)) void
run_slow_path(struct timed_thread *thread, void (*work)(struct timed_thread *, struct slow_call *),
              struct slow_call *call)
{
    if (thread->in_slow_path) // NOLINT(clang-analyzer-core.NullDereference): it is in the table
        return;
    thread->in_slow_path = true;
    void *state = thread->vector_state;
    if (timing.has_xsave)
        __asm__ volatile("xsave64 (%0)" : : "r"(state), "a"(XSAVE_PARTS), "d"(0) : "memory");
    else
        __asm__ volatile("fxsave64 (%0)" : : "r"(state) : "memory");
    work(thread, call);
    if (timing.has_xsave)
        __asm__ volatile("xrstor64 (%0)" : : "r"(state), "a"(XSAVE_PARTS), "d"(0) : "memory");
    else
        __asm__ volatile("fxrstor64 (%0)" : : "r"(state) : "memory");
    thread->in_slow_path = false;
}

/* A thread takes over from one that had its thread-local variables at the same address, and so has
 * ended. NULL if there is no room, or if a signal came while it was being prepared. */
static __attribute__((noinline)) struct timed_thread *adopt_thread(void)
{
    for (size_t i = 0; i < THREADS_MAX; i++) {
        void *owner = timing.table->owners[i];
        if (owner != &own_thread && (owner || !atomic_compare_exchange_strong(
                                                  &timing.table->owners[i], &owner, &own_thread)))
            continue;
        struct timed_thread *thread = (void *)(timing.table->threads + i * timing.thread_bytes);
        if (own_thread != thread)
            thread->ready = thread->in_slow_path = false;
        atomic_signal_fence(memory_order_seq_cst);
        own_thread = thread;
        run_slow_path(thread, slow_prepare_thread, NULL);
        return thread->ready ? thread : NULL;
    }
    return NULL;
}

static size_t stub_at(uintptr_t address)
{
    return (address - (uintptr_t)timing_stubs) / STUB_BYTES;
}

/* A part that its own function calls, or jumps to, continues that call. */
static bool continues_call(const struct function *part, uintptr_t caller)
{
    for (size_t i = 0; part->patch->is_part && i < timing.function_count; i++) {
        const struct function *whole = &timing.functions[i];
        bool leads_here = stub_at(caller) < STUBS
                              ? sites[stub_at(caller)].function == i
                              : caller - 1 - whole->address < whole->patch->size;
        if (leads_here && !whole->patch->is_part && whole->patch->family == part->patch->family)
            return true;
    }
    return false;
}

/* A runtime may find the frames of the code that it generated by their return addresses, so those
 * are left alone. */
static __attribute__((noinline)) enum treatment treatment_of(const struct function *function,
                                                             uintptr_t caller)
{
    bool from_shim = caller >= (uintptr_t)__ehdr_start && caller < (uintptr_t)__etext;
    if ((from_shim && function->serves_shim) || continues_call(function, caller))
        return IGNORED;
    for (size_t i = 0; i < timing.objects_added && i < OBJECTS_MAX; i++) {
        const struct known_object *object = &timing.objects[i];
        if (caller > object->code_start && caller <= object->code_end)
            return caller > object->generated_start && caller <= object->generated_end ? COUNTED
                                                                                       : TIMED;
    }
    return from_shim || stub_at(caller) < STUBS ? TIMED : COUNTED;
}

/* After a tail call the caller is a stub, whose work the new one takes over. Threads that race here
 * write the same values. */
static __attribute__((noinline)) void describe_site(size_t index, uint32_t number, uintptr_t caller)
{
    const struct function *function = &timing.functions[number];
    bool by_tail_call = stub_at(caller) < STUBS;
    uint64_t open = by_tail_call ? timing_returns[stub_at(caller)].names : 0;
    timing_returns[index].address = by_tail_call ? timing_returns[stub_at(caller)].address : caller;
    timing_returns[index].names = open | function->patch->names;
    sites[index].function = number;
    sites[index].opened = function->patch->names & ~open;
    sites[index].treatment = treatment_of(function, caller);
}

static const struct site *find_site(uint32_t number, uintptr_t caller)
{
    uint64_t key = caller * FUNCTIONS_MAX + number;
    size_t index = key * 0x9e3779b97f4a7c15 >> 32; /* Fibonacci hashing */
    for (int probe = 0; probe < PROBES_MAX && caller && key / FUNCTIONS_MAX == caller; probe++) {
        struct site *site = &sites[index++ % STUBS];
        uint64_t found = site->key;
        if (!found && atomic_compare_exchange_strong(&site->key, &found, key))
            found = key;
        if (found == key && site->treatment == UNDECIDED)
            describe_site((size_t)(site - sites), number, caller);
        if (found == key)
            return site;
    }
    return NULL;
}

/* Reading RSS at every entry would cost fifty times the rest, so its rate is limited. */
static void refresh_rss(struct timed_thread *thread, int64_t *time)
{
    int64_t paid_until = thread->rss_paid_until_ns;
    if (paid_until > *time + RSS_AT_ONCE * (int64_t)RSS_EVERY_NS)
        return;
    thread->rss_paid_until_ns = (paid_until > *time ? paid_until : *time) + RSS_EVERY_NS;
    run_slow_path(thread, slow_read_rss, NULL);
    *time = now();
}

/* Takes the place of a call that had the same frame, and so never returned; or else a free one, or
 * the innermost. */
static void open_call(struct tally *tally, uintptr_t frame, int64_t time, int64_t rss)
{
    size_t place = 0;
    uintptr_t lowest = UINTPTR_MAX;
    for (size_t i = 0; i < OPEN_CALLS; i++) {
        if (tally->frames[i] == frame) {
            place = i;
            break;
        }
        if (tally->frames[i] < lowest)
            lowest = tally->frames[place = i];
    }
    tally->frames[place] = frame;
    atomic_signal_fence(memory_order_seq_cst);
    struct open_function *open = &tally->open[place];
    open->start_ns = time;
    open->counted_ns = tally->counted_ns;
    open->untimed = atomic_load_explicit(&tally->counter->untimed, RELAXED);
    open->rss = rss;
    atomic_store_explicit(&tally->counter->untimed, open->untimed + 1, RELAXED);
    atomic_store_explicit(&tally->counter->ended_ns, time, RELAXED);
}

static void add_time(struct wire_counter *counter, int64_t added_ns, int64_t duration, int64_t time)
{
    atomic_store_explicit(&counter->ended_ns, time, RELAXED);
    if (duration > counter->max_ns)
        atomic_store_explicit(&counter->max_ns, duration, RELAXED);
    counter->total_ns += added_ns;
}

/* The calls that began meanwhile lie within this one's time, whether they returned or not. But with
 * coroutines, what was added meanwhile may have begun before it. */
static void close_call(struct timed_thread *thread, unsigned name, uintptr_t frame, int64_t time)
{
    struct tally *tally = &thread->tallies[name];
    size_t place = 0;
    while (tally->frames[place] != frame)
        if (++place == OPEN_CALLS)
            return;
    const struct open_function *open = &tally->open[place];
    int64_t duration = time - open->start_ns;
    int64_t added = duration - (tally->counted_ns - open->counted_ns);
    if (added < duration && added < time - tally->counted_until_ns)
        added = time - tally->counted_until_ns;
    added = added < 0 ? 0 : added;
    tally->counted_ns += added;
    tally->counted_until_ns = time;
    if (open->untimed < tally->counter->untimed)
        atomic_store_explicit(&tally->counter->untimed, open->untimed, RELAXED);
    struct slow_call call = {name, open, time, duration - added, false};
    if (duration >= SLOW_NS)
        run_slow_path(thread, slow_offer_record, &call);
    if (!call.sent)
        add_time(tally->counter, added, duration, time);
    atomic_signal_fence(memory_order_seq_cst);
    tally->frames[place] = 0;
}

/* The top of the stack at the entry. */
struct entry {
    uintptr_t body;
    uintptr_t number_then_stub;
    uintptr_t return_address;
};

/* Returns whether the function is to be called through a stub. */
__attribute__((used)) bool timing_enter(struct entry *entry);

bool timing_enter(struct entry *entry)
{
    uint32_t number = (uint32_t)entry->number_then_stub;
    const struct function *function = &timing.functions[number];
    entry->body = function->body;
    if (is_stopped())
        return false;
    const struct site *site = find_site(number, entry->return_address);
    enum treatment treatment =
        site ? site->treatment : treatment_of(function, entry->return_address);
    if (treatment == IGNORED)
        return false;
    struct timed_thread *thread = own_thread && own_thread->ready ? own_thread : adopt_thread();
    bool timed = site && thread && treatment == TIMED;
    each_name (name, function->patch->names) {
        struct wire_counter *counter = thread ? thread->tallies[name].counter : timing.spare[name];
        counter->count++;
        if (!timed)
            counter->untimed++;
    }
    if (!timed)
        return false;
    /* A cycle of tail calls would otherwise take a new stub at each turn. */
    if (!site->opened && stub_at(entry->return_address) < STUBS)
        return false;
    int64_t time = now();
    refresh_rss(thread, &time);
    each_name (name, site->opened)
        open_call(&thread->tallies[name], (uintptr_t)&entry->return_address, time, thread->rss);
    entry->number_then_stub = (uintptr_t)timing_stubs[site - sites];
    return true;
}

/* The top of the stack when a stub calls the exit. */
struct exit {
    uintptr_t in_stub;
    uintptr_t return_address;
};

__attribute__((used)) void timing_leave(const struct exit *exit);

void timing_leave(const struct exit *exit)
{
    struct timed_thread *thread = own_thread;
    if (!thread || !thread->ready || is_stopped())
        return;
    int64_t time = now();
    each_name (name, timing_returns[stub_at(exit->in_stub)].names)
        close_call(thread, (unsigned)name, (uintptr_t)&exit->return_address, time);
}

#endif
