/* The contract between the launcher and the senders (the shim and the tracer): environment names,
 * the record on the event pipe and the shared page. It is private to one build; nothing here is
 * stored. */
#ifndef COMMON_WIRE_H
#define COMMON_WIRE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/ops.h"

/* Changes with any layout below, so that a shim of another build stays silent. */
#define WIRE_MAGIC 0xb1e7001cU

#define WIRE_ENV_FOLDER "BENCHLINE_FOLDER"   /* holds the two files below */
#define WIRE_ENV_BUFFER "BENCHLINE_BUFFER"   /* the argument of -b */
#define WIRE_ENV_STREAMS "BENCHLINE_STREAMS" /* the device and inode of stdout, then of stderr */
#define WIRE_ENV_FOLLOW "BENCHLINE_FOLLOW"   /* absolute paths, each with a newline after it */
/* Unbuffers gfortran's stdout, but its stdin too. So it is set only for a program whose stdout is a
 * recorded file and whose stdin is no file. gfortran reads the first letter; the rest marks it as
 * ours.
 */
#define WIRE_ENV_FORTRAN "GFORTRAN_UNBUFFERED_PRECONNECTED"
#define WIRE_FORTRAN_VALUE "yes, for benchline"
#define WIRE_PIPE_NAME "events"
#define WIRE_PAGE_NAME "page"
#define WIRE_SHIM_NAME "libbenchline.so"

#define WIRE_STREAMS 2     /* stdout and stderr */
#define WIRE_TEXT_MAX 3072 /* keeps a record under PIPE_BUF, so that writes are atomic */
#define WIRE_FOLDER_MAX 256
#define WIRE_ACKS 256
#define WIRE_ANSWERS 64
#define WIRE_FORKS 512
#define WIRE_TEES 16
#define WIRE_STACK_SLOTS 128
#define WIRE_STACK_BYTES 32768
#define WIRE_SAMPLE_NS 10000000 /* of a thread's CPU time between two samples of --profile */
#define WIRE_RED_ZONE 128       /* the bytes below the stack pointer that a function may use */
#define WIRE_HEAP_STEP 524288   /* the fewest bytes between two samples of --heap */
#define WIRE_BLOCK_MAX (1ULL << 53)
#define WIRE_COUNTERS 32768
#define WIRE_FUNCTIONS_MAX 64
#define WIRE_UNKNOWN (-1)

enum wire_kind {
    WIRE_LOADED = 1,  /* detail: wire_cover; result: the parent's pid; text: the program's name */
    WIRE_EXEC,        /* about to exec; text: the path; result: the parent's pid */
    WIRE_EXEC_FAILED, /* takes back a WIRE_EXEC */
    WIRE_SPAWN,       /* like WIRE_EXEC, for the child `pid` that posix_spawn has just started */
    WIRE_ENTER,       /* detail: hook_id */
    WIRE_CALL, /* detail: hook_id; text: Python frames, innermost first, each as function, file and
                  line with a NUL after each */
    WIRE_MARK, /* detail: wire_mark; addr: the domain or range id; text: the name */
    WIRE_SYNC, /* only asks that earlier output be passed on */
    WIRE_RESCUED,    /* text: a piece of a dead program's stdout buffer; empty at the end */
    WIRE_WHO,        /* asks for a wire_answer; addr: the byte of the pipe that it has locked */
    WIRE_NO_FOLDER,  /* it is about to start a program, and waits for the folder to be put back */
    WIRE_BLIND_SPOT, /* text: functions that this process calls without being timed */
    WIRE_ALLOCATOR,  /* text: the library whose malloc it uses; detail: whether it is about to trim
                      */
    WIRE_HEAP,       /* bytes: in use; result: free; both unknown once they are stale; data_before:
                        in use since before its fork; text: why they cannot be read */
    WIRE_OWN_OUTPUT, /* its stdout keeps its buffering; detail: the destination; text: its name */
    WIRE_COUNTS,     /* detail: the subject; text: a struct wire_totals */
    WIRE_RANGE,      /* the pinned range at `addr` has gone with its context */
    WIRE_CUDA,       /* detail: wire_cuda */
    WIRE_KERNELS,    /* result: a count; text: that many of struct wire_kernel, then their symbol.
                        With a count of 0, `detail` says whether more will follow */
    WIRE_ASK_PLAN,   /* addr: its key (plan.h); result: a descriptor of the file; text: its path */
    WIRE_UNPATCHED,  /* detail: why (plan.h); addr: a bit for each name; text: the file's path */
    WIRE_SAMPLE,     /* result: how many periods it stands for; addr: the link register, if any. The
                        copy of the stack includes the red zone */
    WIRE_UNSAMPLED,  /* text: why --profile leaves this process alone */
    WIRE_ALLOCATED,  /* a sample of --heap: `bytes` at `addr`; result: the bytes that it stands for;
                        detail: an enum wire_block; text: as for WIRE_SAMPLE */
    WIRE_FREED,      /* the block at `addr`; or, with `bytes`, whatever is mapped there */
    WIRE_HEAP_PEAK,  /* its memory is about to fall, and it waits for a reading */
    WIRE_HEAP_UNSAMPLED, /* text: why its allocations are not sampled */
};

/* Facts about a process that uses CUDA. */
enum wire_cuda {
    WIRE_GRAPHS,            /* it has launched a graph */
    WIRE_UNAWAITED,         /* it exits with no wait since its last launch */
    WIRE_NEWER_DRIVER,      /* than HOOKS_CUDA_VERSION */
    WIRE_COPIES_HOLD_WAITS, /* the driver did not tell how long a copy waited */
    WIRE_NO_KERNELS,        /* text: why they are not timed from now on */
    WIRE_CUDA_COUNT
};

struct wire_kernel {
    int64_t start_ns;
    int64_t end_ns;
};

enum wire_cover {
    COVER_PRELOAD,
    COVER_PTRACE,
    COVER_STRIPPED,
    COVER_RELEASED,
    COVER_NO_REGISTERS,
    COVER_COUNT
};

/* What mremap returns may be the mapping of a file. */
enum wire_block { WIRE_FROM_MALLOC, WIRE_FROM_MMAP, WIRE_FROM_MREMAP };

enum wire_mark { WIRE_POINT, WIRE_PUSH, WIRE_POP, WIRE_START, WIRE_END, WIRE_MARK_COUNT };

enum wire_flag {
    WIRE_WAITING = 1,  /* the sender waits until `ticket` is acknowledged */
    WIRE_ENV_LOST = 2, /* the new program's environment will not bring it here */
    WIRE_HAS_ADDR = 4,
    WIRE_FORKED = 8,         /* a load record for a new process that runs its parent's program */
    WIRE_FIRST_STACK = 16,   /* the sender waits, so that the launcher can read its mappings */
    WIRE_COUNTED = 32,       /* a call of a counted kind; `detail` is its subject */
    WIRE_INNER_CHILD = 64,   /* a spawn whose `pid` is as the parent's pid namespace has it */
    WIRE_ALLOC_FAILED = 128, /* a call that found no device memory */
    WIRE_LOADER_ONLY = 256,  /* an exec or spawn after which only the loader runs, as for ldd */
};

/* The caller's registers at the return from a call. `sp` is 0 if only `pc` is known. */
struct wire_caller {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    uint32_t slot;       /* of the ring, which holds a copy of the stack from `sp` up */
    uint32_t stack_size; /* 0 if there is none */
};

/* Followed by `size - sizeof(struct wire_record)` bytes of text. Readings that were not taken
 * are WIRE_UNKNOWN. Times are CLOCK_MONOTONIC. */
struct wire_record {
    uint32_t magic;
    uint16_t size;
    uint8_t kind;
    uint8_t detail;
    uint32_t flags;
    uint32_t ticket;
    int32_t pid;
    int32_t tid;
    int64_t result;
    int64_t start_ns;
    int64_t end_ns;
    int64_t position[WIRE_STREAMS]; /* bytes written to each stream before this record */
    int64_t bytes;
    uint64_t addr;
    int64_t rss_before;
    int64_t rss_after;
    int64_t faults;
    int64_t faults_before; /* since the thread began */
    int64_t copied_bytes;  /* to and from a pinned range, at its end */
    int64_t copies;
    int64_t nested_ns;
    int64_t cpu_ns;
    int64_t system_ns;
    int64_t data_before; /* the size of private, writable mappings */
    struct wire_caller caller;
};

/* These are frequent, and their order among the lines does not matter. */
static inline bool wire_has_position(const struct wire_record *record)
{
    return record->kind != WIRE_SAMPLE && record->kind != WIRE_ALLOCATED &&
           record->kind != WIRE_FREED;
}

/* How a stream's bytes get to the launcher. With CHANNEL_FILE, the job writes to the user's file
 * itself, and a position is that file's size. */
enum wire_channel { CHANNEL_NONE, CHANNEL_PIPE, CHANNEL_PTY, CHANNEL_FILE };

struct wire_identity {
    uint64_t device;
    uint64_t inode;
};

struct wire_stream {
    uint32_t channel;
    bool stands_for_file;          /* the pipe is relayed to a file, or to /dev/null */
    struct wire_identity identity; /* of what the command was given, captured or not */
    char pty[64];                  /* its path, for a pty */
    char terminal[64];             /* the real terminal that the pty stands for, if any */
    _Atomic uint32_t sequence;     /* odd while the launcher is reading */
    _Atomic int64_t consumed;      /* bytes that the launcher has read */
};

/* Where the launcher should look for new processes. Only a hint: a pid may be overwritten before it
 * is read, or come from another pid namespace. */
struct wire_forks {
    _Atomic uint32_t any;
    _Atomic int32_t pids[WIRE_FORKS]; /* each at pid % WIRE_FORKS; 0 where there is none */
};

/* The ids that the launcher has for a thread in another pid namespace. */
struct wire_answer {
    _Atomic uint32_t question; /* 0 while it is being written */
    _Atomic int32_t pid;
    _Atomic int32_t tid;
    _Atomic int32_t ppid;
};

/* Stands for any number of seccomp filters: Linux before 5.9 tells only whether there are some. */
#define WIRE_MANY_FILTERS UINT32_MAX

struct wire_filters {
    /* The most that are known to allow the shim's system calls: the launcher's own, and those that
     * a shim has judged since. */
    _Atomic uint32_t vetted;
    /* Once a process has confined itself: the least that may forbid them. Otherwise 0. */
    _Atomic uint32_t unsafe;
};

/* A counter's subject is what it counts: an op_id, or one of these. */
enum {
    WIRE_FIRST_FUNCTION = OP_COUNT, /* the names of --time follow in order */
    WIRE_SUBJECTS = WIRE_FIRST_FUNCTION + WIRE_FUNCTIONS_MAX,
    WIRE_SUBJECT_RANGE = WIRE_SUBJECTS, /* the copies of one pinned range */
};

/* One thread's calls of one subject that have had no record. Whoever reports them takes them out:
 * the launcher now and then, or the thread itself before a mark. None shares a cache line. */
struct wire_counter {
    _Atomic int32_t pid; /* 0 while it is free */
    int32_t tid;
    uint32_t subject;
    int32_t touched; /* by the kernel, to give it disk space */
    _Atomic int64_t count;
    _Atomic int64_t total_ns;
    _Atomic int64_t max_ns;
    _Atomic int64_t bytes;
    _Atomic int64_t ended_ns; /* the latest of those calls */
    union {
        _Atomic int64_t entered_ns; /* the call in progress, or 0 */
        _Atomic int64_t untimed;    /* of a function: calls whose time has not been added */
        _Atomic uint64_t addr;      /* of a range, or 0 once that has gone */
    };
    _Alignas(64) struct wire_caller caller; /* of a call in progress that waits for the GPU */
};

/* Since when the counter's thread has been in a call that waits for the GPU, or 0. A thread that
 * polls sets `ended_ns` at each poll, and may give up without a word. */
static inline int64_t wire_waiting_since(const struct wire_counter *counter, int64_t now)
{
    enum { GIVEN_UP_AFTER_NS = 1500000000 };
    int64_t since = counter->entered_ns;
    int64_t polled = counter->ended_ns;
    return polled > since && polled < now - GIVEN_UP_AFTER_NS ? 0 : since;
}

struct wire_totals {
    int64_t count;
    int64_t total_ns;
    int64_t max_ns;
    int64_t bytes;
    int64_t ended_ns;
};

static inline struct wire_totals wire_take(struct wire_counter *counter)
{
    struct wire_totals totals;
    totals.count = atomic_exchange(&counter->count, 0);
    totals.total_ns = atomic_exchange(&counter->total_ns, 0);
    totals.max_ns = atomic_exchange(&counter->max_ns, 0);
    totals.bytes = atomic_exchange(&counter->bytes, 0);
    totals.ended_ns = counter->ended_ns;
    return totals;
}

struct wire_page {
    struct wire_filters filters; /* first, so that it can be had with a plain read */
    _Atomic int32_t confined_pid;
    uint32_t magic;
    int32_t launcher_pid;
    struct wire_identity pipe;
    struct wire_stream streams[WIRE_STREAMS];
    _Atomic uint32_t closed;    /* nobody will read the pipe again */
    _Atomic uint64_t heartbeat; /* rises with each turn of the launcher's loop; never 0 */
    _Atomic uint64_t stuck_at;  /* the heartbeat at which a sender found the launcher stopped */
    _Atomic uint64_t dropped;
    _Atomic int64_t lost_cpu_ns; /* of samples that found the ring full; the launcher takes it */
    _Atomic uint32_t tickets;
    _Atomic uint32_t acks[WIRE_ACKS]; /* futex words: acks[ticket % WIRE_ACKS] becomes the ticket */
    struct wire_answer answers[WIRE_ANSWERS]; /* each at question % WIRE_ANSWERS */
    _Atomic int64_t epoch_ns; /* CLOCK_REALTIME at which the launcher's monotonic clock was 0 */
    _Atomic int64_t command_ended_ns; /* as the keeper saw it; 0 until then */
    uint32_t function_names;          /* how many --time has */
    _Atomic uint32_t plans_size;
    _Atomic int64_t heap_step;           /* the bytes between two samples of --heap */
    _Atomic int64_t heap_debt_until[64]; /* for each size of block; see preload/heap/blocks.c */
    bool wants_heap;
    bool wants_profile;
    bool has_ring;                  /* and the counters */
    _Atomic uint32_t counters_used; /* these have disk space, and may be read */
    bool skips_trims;               /* --what-if no-trim */
    _Atomic bool restricted; /* some seccomp filter may forbid copying a stack, or sampling */
    _Atomic bool slots_taken[WIRE_STACK_SLOTS]; /* by a sender; the launcher gives them back */
    _Atomic uint32_t tees_added;
    struct wire_identity tees[WIRE_TEES]; /* the latest pipes into a tee whose stdout is recorded */
    struct wire_forks forks;
};

/* The ring of stack copies follows the page in its file, and then the counters. They have no disk
 * space until they are used, so the kernel must be the first to write there: a full disk is then an
 * error, and not a SIGBUS. */
#define WIRE_RING_OFFSET 65536
#define WIRE_COUNTERS_OFFSET (WIRE_RING_OFFSET + WIRE_STACK_SLOTS * WIRE_STACK_BYTES)
#define WIRE_MAPPED_BYTES (WIRE_COUNTERS_OFFSET + WIRE_COUNTERS * sizeof(struct wire_counter))

static inline char *wire_stack(struct wire_page *page, uint32_t slot)
{
    return (char *)page + WIRE_RING_OFFSET + slot * (uint64_t)WIRE_STACK_BYTES;
}

static inline struct wire_counter *wire_counters(struct wire_page *page)
{
    return (struct wire_counter *)(void *)((char *)page + WIRE_COUNTERS_OFFSET);
}

static inline struct wire_counter *wire_counters_end(struct wire_page *page)
{
    uint32_t used = page->has_ring ? page->counters_used : 0;
    return wire_counters(page) + (used < WIRE_COUNTERS ? used : WIRE_COUNTERS);
}

#endif
