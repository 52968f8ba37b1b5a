/* Reads the totals of glibc's heap when the samples show that they have moved. While a reading
 * would cost too much, the last one is carried on by the samples.
 *
 * mallinfo2 takes the arenas' locks, so it is called only where the program has just called the
 * allocator itself: not from mmap or exit, which a signal handler may call. A thread of the shim's
 * would change the job: glibc would lock in malloc and stdio, and could abort in setuid. */
#include <errno.h>
#include <signal.h>

#include "common/sys.h"
#include "preload/core/channel.h"
#include "preload/core/symbols.h"
#include "preload/heap/heap.h"

#define EVERY_NS 50000000
#define MOVED_ONE_IN 200
#define STALE_ONE_IN 10
#define ROUGH_ONE_IN 50
#define MAPPED_FROM_BYTES 131072
#define COST_ONE_IN 50     /* a reading walks every free chunk, while the program cannot allocate */
#define CHEAP_NS 20000     /* as much as the sample that led to it */
#define AHEAD_NS 2000000LL /* may be spent at once */

/* glibc's struct mallinfo2, which older headers lack. */
struct heap_info {
    size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};

static struct heap_info (*_Atomic read_heap)(void);
static int32_t owner; /* in the child of a vfork or a raw fork, an arena may be locked for good */
static _Atomic int64_t moved;       /* by the samples, since the last reading */
static _Atomic int64_t moved_small; /* the part that cannot be in mappings of its own */
static atomic_bool is_rough;        /* one of those samples stands for too much */
static int64_t inherited;

static atomic_bool is_busy; /* guards the rest */
static _Atomic int64_t in_use;
static int64_t free_chunks;
static int64_t read_at;
static int64_t paid_at; /* when the readings so far will have cost no more than their share */
static bool is_shown;

/* The wait for an arena's lock, as behind a trim, is no cost of a reading. */
static int64_t cpu_used(void)
{
    struct timespec used = {0};
    sys_call(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000000LL + used.tv_nsec;
}

static void send_totals(int64_t in_use_bytes, int64_t free_bytes, const char *why_not)
{
    struct wire_record record;
    channel_quick_record(&record, WIRE_HEAP);
    record.bytes = in_use_bytes;
    record.result = free_bytes;
    record.data_before = inherited;
    is_shown = in_use_bytes != WIRE_UNKNOWN;
    channel_send(&record, why_not);
}

static void take_reading(int64_t now)
{
    uint64_t all = UINT64_MAX;
    uint64_t before;
    sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    int64_t began = cpu_used();
    moved = 0;
    moved_small = 0;
    is_rough = false;
    struct heap_info info = read_heap();
    int64_t cost = cpu_used() - began;
    sys_call(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
    read_at = now;
    paid_at = (paid_at > now ? paid_at : now) + (cost > CHEAP_NS ? cost * COST_ONE_IN : 0);
    in_use = (int64_t)(info.uordblks + info.hblkhd);
    inherited = inherited < in_use ? inherited : in_use;
    free_chunks = (int64_t)info.fordblks;
    send_totals(in_use, free_chunks, NULL);
}

void totals_move(int64_t weight, size_t size)
{
    size_t chunk = size <= 24 ? 32 : (size + 23) / 16 * 16; /* with glibc's header and padding */
    int64_t bytes = (int64_t)((double)weight * (double)chunk / (double)(size + BLOCK_OVERHEAD));
    moved += bytes;
    if (size < MAPPED_FROM_BYTES)
        moved_small += bytes;
    if (__builtin_llabs(weight) - (int64_t)size > 4LL * WIRE_HEAP_STEP + in_use / ROUGH_ONE_IN)
        is_rough = true;
}

static int64_t estimate_in_use(void)
{
    int64_t bytes = in_use + moved;
    return bytes > 0 ? bytes : 0;
}

void totals_update(void)
{
    const struct wire_page *page = read_heap ? channel_page() : NULL;
    if (!page || atomic_exchange(&is_busy, true))
        return;
    int saved_errno = errno;
    int64_t now = sys_now();
    int64_t change = moved < 0 ? -moved : moved;
    bool is_due = !is_shown || change > in_use / MOVED_ONE_IN || now - read_at > EVERY_NS;
    bool may_read = !page->restricted && paid_at - now < AHEAD_NS * COST_ONE_IN;
    if (is_due && may_read && sys_getpid() == owner)
        take_reading(now);
    else if (is_shown && !may_read && !is_rough)
        send_totals(estimate_in_use(), free_chunks - moved_small, NULL);
    else if (is_shown && !may_read && change > 2 * page->heap_step + in_use / STALE_ONE_IN)
        send_totals(WIRE_UNKNOWN, WIRE_UNKNOWN, NULL);
    is_busy = false;
    errno = saved_errno;
}

void heap_start(bool malloc_is_glibcs)
{
    const char *obstacle = hooks_start(malloc_is_glibcs);
    if (!channel_page())
        return;
    struct wire_record record = channel_record(WIRE_HEAP_UNSAMPLED);
    if (obstacle)
        channel_send(&record, obstacle);
    owner = record.pid;
    read_heap = malloc_is_glibcs ? symbols_at_start("mallinfo2").address : NULL;
    if (!read_heap)
        send_totals(WIRE_UNKNOWN, WIRE_UNKNOWN,
                    malloc_is_glibcs ? "its glibc is older than 2.33, and has no mallinfo2"
                                     : "its malloc is not glibc's");
    else if (channel_page()->restricted)
        heap_stop();
}

void heap_after_fork(void)
{
    int saved_errno = errno;
    owner = channel_page() ? sys_getpid() : 0;
    inherited = estimate_in_use();
    is_shown = false;
    is_busy = false;
    errno = saved_errno;
}

void heap_stop(void)
{
    if (!read_heap || !channel_page())
        return;
    send_totals(WIRE_UNKNOWN, WIRE_UNKNOWN, "its seccomp filter forbids that");
}
