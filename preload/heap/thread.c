/* A thread that reads glibc's heap now and then. mallinfo2 takes the arenas' locks, so neither a
 * signal handler nor the launcher can do that. The thread has every signal blocked, allocates
 * nothing and holds no lock of its own. */
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "common/sys.h"
#include "preload/core/channel.h"
#include "preload/core/libc.h"
#include "preload/core/self.h"
#include "preload/core/symbols.h"
#include "preload/heap/heap.h"

#define FIRST_AFTER_NS 10000000LL
#define EVERY_NS 50000000LL
#define COST_ONE_IN 50 /* a reading walks every free chunk, while the program cannot allocate */
#define STEP_BYTES 65536
#define STEP_ONE_IN 200
#define STALE_ONE_IN 10
#define SECOND_NS 1000000000LL

/* glibc's struct mallinfo2, which older headers lack. */
struct heap_info {
    size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};

static struct heap_info (*read_heap)(void);
static __typeof__(pthread_create) *create_thread;
static __typeof__(pthread_join) *join_thread;

static pthread_t thread;
static _Atomic int32_t running_in; /* the pid that has the thread, or 0; a futex */

static bool has_moved(int64_t now, int64_t then)
{
    int64_t change = now > then ? now - then : then - now;
    return then < 0 || (change >= STEP_BYTES && change >= then / STEP_ONE_IN);
}

/* Free chunks stay free when a trim has released their pages, so they count as held only as far as
 * they can be resident. Returns the anonymous RSS. */
static int64_t report(struct wire_record *last)
{
    struct heap_info info = read_heap();
    struct wire_record record = channel_record(WIRE_HEAP);
    record.bytes = (int64_t)(info.uordblks + info.hblkhd);
    int64_t anonymous = self_memory(record.pid, false).anonymous;
    int64_t room = anonymous > record.bytes ? anonymous - record.bytes : 0;
    record.result = anonymous < 0                   ? WIRE_UNKNOWN
                    : room < (int64_t)info.fordblks ? room
                                                    : (int64_t)info.fordblks;
    if (has_moved(record.bytes, last->bytes) || has_moved(record.result, last->result)) {
        channel_send(&record, NULL);
        *last = record;
    }
    return anonymous;
}

/* While the next reading has to wait, RSS shows whether the last one still holds. */
static void withdraw_if_stale(struct wire_record *last, int64_t anonymous_then)
{
    struct wire_record record = channel_record(WIRE_HEAP);
    int64_t change = self_memory(record.pid, false).anonymous - anonymous_then;
    if (last->bytes == WIRE_UNKNOWN ||
        (change < 0 ? -change : change) < STEP_BYTES + anonymous_then / STALE_ONE_IN)
        return;
    record.result = WIRE_UNKNOWN;
    channel_send(&record, NULL);
    *last = record;
}

/* The wait for an arena's lock, as behind a trim, is no cost of a reading. */
static int64_t cpu_used(void)
{
    struct timespec used = {0};
    sys_call(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * SECOND_NS + used.tv_nsec;
}

/* After pthread_exit in main, the process ends with its last thread, which must not be this one. */
static bool is_alone(void)
{
    const char *status = "/proc/self/status";
    return self_field(status, "Threads:") <= 2 && self_field(status, "VmRSS:") < 0 &&
           self_field(status, "Pid:") > 0;
}

static void *watch_heap(void *unused)
{
    sys_call(SYS_prctl, PR_SET_NAME, "bl-heap");
    struct wire_record last = {.bytes = WIRE_UNKNOWN, .result = WIRE_UNKNOWN};
    int32_t pid = sys_getpid();
    int64_t due = 0;
    int64_t anonymous = 0;
    for (int64_t wait = FIRST_AFTER_NS;; wait = EVERY_NS) {
        sys_call(SYS_futex, &running_in, FUTEX_WAIT, pid,
                 (&(struct timespec){wait / SECOND_NS, wait % SECOND_NS}));
        if (running_in != pid || !channel_page() || is_alone())
            return unused;
        int64_t began = sys_now();
        if (began >= due) {
            int64_t used = cpu_used();
            anonymous = report(&last);
            due = began + (cpu_used() - used) * COST_ONE_IN;
        } else {
            withdraw_if_stale(&last, anonymous);
        }
    }
}

static void refuse(const char *why)
{
    struct wire_record record = channel_record(WIRE_HEAP);
    channel_send(&record, why);
}

static void start_thread(void)
{
    const struct wire_page *page = channel_page();
    if (!page)
        return;
    int saved_errno = errno;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    running_in = page->restricted ? 0 : sys_getpid();
    if (running_in) {
        sigprocmask(SIG_SETMASK, &all, &before);
        if (create_thread(&thread, NULL, watch_heap, NULL) != 0)
            running_in = 0;
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
    if (!running_in)
        refuse("it could not be given a thread");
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
    read_heap = malloc_is_glibcs ? symbols_at_start("mallinfo2").address : NULL;
    create_thread = symbols_at_start("pthread_create").address;
    join_thread = symbols_at_start("pthread_join").address;
    if (read_heap && create_thread && join_thread)
        start_thread();
    else
        refuse(!malloc_is_glibcs ? "its malloc is not glibc's"
               : !read_heap      ? "its glibc is older than 2.33, and has no mallinfo2"
                                 : "it has no threads library");
}

void heap_after_fork(void)
{
    if (running_in)
        start_thread();
}

bool heap_stop(void)
{
    int saved_errno = errno;
    int32_t pid = running_in ? sys_getpid() : 0;
    bool had_thread = pid && atomic_compare_exchange_strong(&running_in, &pid, 0);
    if (had_thread) {
        sys_call(SYS_futex, &running_in, FUTEX_WAKE, 1);
        join_thread(thread, NULL);
        /* The kernel counts it for a moment after the join. */
        sys_call(SYS_nanosleep, (&(struct timespec){.tv_nsec = FIRST_AFTER_NS}));
    }
    errno = saved_errno;
    return had_thread;
}

#define WITHOUT_THREAD(name, parameters, ...) \
    EXPORT int name parameters                \
    {                                         \
        bool had_thread = heap_stop();        \
        int result = NEXT(name)(__VA_ARGS__); \
        if (had_thread)                       \
            start_thread();                   \
        return result;                        \
    }

WITHOUT_THREAD(unshare, (int flags), flags)
WITHOUT_THREAD(setns, (int fd, int kind), fd, kind)
