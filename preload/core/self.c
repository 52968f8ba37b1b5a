/* Remembered ids, held descriptors, readings of /proc and scratch memory. */
#include "preload/core/self.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "common/sys.h"
#include "preload/core/shim.h"

/* Below 1024, so that the descriptor table keeps the size that select() assumes. Not a round
 * number, which a script might choose: bash undoes a redirection onto a close-on-exec descriptor.
 */
#define HELD_FD 983
#define HELD_FD_MARGIN 23
#define LEAST_LIMIT 128
#define SCRATCH_FILED 1024

/* A word that reads 0 in the child of any fork, or NULL. */
static _Atomic int32_t *fork_witness(void)
{
    static _Atomic int32_t *_Atomic witness;
    static atomic_flag tried = ATOMIC_FLAG_INIT;
    if (!witness && !atomic_flag_test_and_set(&tried)) {
        void *page = sys_map(sizeof(int32_t), MAP_PRIVATE | MAP_ANONYMOUS, -1);
        if (page && sys_call(SYS_madvise, page, sizeof(int32_t), MADV_WIPEONFORK) == 0)
            witness = page;
    }
    return witness;
}

struct ids self_ids(int64_t now)
{
    static PER_THREAD struct ids ids;
    static PER_THREAD int64_t read_at;
    _Atomic int32_t *witness = fork_witness();
    /* The time limit is for emulators, which accept the advice and ignore it. */
    if (!witness || !ids.pid || *witness != ids.pid || now - read_at > SELF_TRUSTED_NS) {
        ids = (struct ids){sys_getpid(), sys_gettid()};
        read_at = now;
        if (witness)
            *witness = ids.pid;
    }
    return ids;
}

int32_t self_pid(void)
{
    _Atomic int32_t *witness = fork_witness();
    return witness && *witness ? *witness : self_ids(sys_now()).pid;
}

int self_hold(int fd, int32_t owner)
{
    struct rlimit limit;
    if (sys_call(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) != 0 ||
        limit.rlim_cur < LEAST_LIMIT)
        return -1;
    rlim_t lowest = limit.rlim_cur - HELD_FD_MARGIN;
    sys_call(SYS_fcntl, fd, F_SETOWN, (long)owner);
    return (int)sys_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, lowest < HELD_FD ? lowest : HELD_FD);
}

bool self_still_holds(int fd, int32_t owner)
{
    return fd >= 0 && sys_call(SYS_fcntl, fd, F_GETOWN) == owner;
}

static const struct memory_use NOT_READ = {WIRE_UNKNOWN, WIRE_UNKNOWN, WIRE_UNKNOWN};

static struct memory_use read_statm(int statm)
{
    enum { SIZE, RESIDENT, SHARED, TEXT, LIBRARY, DATA, COLUMNS };
    char line[128];
    long size = sys_call(SYS_pread64, statm, line, sizeof line, (off_t)0);
    if (size <= 0 || line[0] == '0')
        return NOT_READ;
    int64_t pages[COLUMNS] = {0};
    for (long at = 0, column = 0; at < size && column < COLUMNS; at++) {
        if (line[at] >= '0' && line[at] <= '9')
            pages[column] = pages[column] * 10 + (line[at] - '0');
        else
            column++;
    }
    int64_t page = (int64_t)getauxval(AT_PAGESZ);
    return (struct memory_use){pages[RESIDENT] * page, (pages[RESIDENT] - pages[SHARED]) * page,
                               pages[DATA] ? pages[DATA] * page : WIRE_UNKNOWN};
}

struct memory_use self_memory(int32_t pid, bool again)
{
    /* Opening the file costs four times as much as reading it. One try for each process, so that
     * descriptors cannot pile up where the mark does not work. */
    static atomic_int held = -1;
    static _Atomic int32_t held_for;
    int fd = held;
    bool ours = held_for == pid && fd >= 0 && (again || self_still_holds(fd, pid));
    if (!ours && held_for == pid)
        held = -1;
    struct memory_use use = ours ? read_statm(fd) : NOT_READ;

    /* The first file shows nothing once the main thread has exited. */
    static const char *const FILES[] = {"/proc/self/statm", "/proc/thread-self/statm"};
    for (size_t i = 0; i < COUNT_OF(FILES) && use.rss == WIRE_UNKNOWN; i++) {
        fd = sys_open(FILES[i], O_RDONLY);
        if (fd < 0)
            break;
        use = read_statm(fd);
        if (held_for != pid) {
            held = -1;
            if (atomic_exchange(&held_for, pid) != pid)
                held = self_hold(fd, pid);
        }
        sys_close(fd);
    }
    return use;
}

int64_t self_field(const char *path, const char *key)
{
    int fd = (int)sys_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC, 0);
    if (fd < 0)
        return WIRE_UNKNOWN;
    int64_t value = WIRE_UNKNOWN;
    const char *wanted = key; /* what this line must go on with; NULL if it is another line */
    char piece[256];
    bool done = false;
    for (long size; !done && (size = sys_call(SYS_read, fd, piece, sizeof piece)) > 0;) {
        for (const char *c = piece; !done && c < piece + size; c++) {
            done = *c == '\n' && value != WIRE_UNKNOWN;
            if (*c == '\n')
                wanted = key;
            else if (wanted && *wanted)
                wanted = *c == *wanted ? wanted + 1 : NULL;
            else if (wanted && *c >= '0' && *c <= '9')
                value = (value < 0 ? 0 : value * 10) + (*c - '0');
        }
    }
    sys_close(fd);
    return value;
}

struct scratch {
    void *_Atomic owner;
    void *memory;
    size_t capacity;
};

/* The shim is not told when a thread ends. But libc gives its stack to a later one, which thus has
 * its thread-local variables at the same address, and takes over the memory kept under that
 * address. */
static struct scratch *find_scratch(void)
{
    static struct scratch filed[SCRATCH_FILED];
    static PER_THREAD struct scratch unfiled;
    static PER_THREAD struct scratch *found;
    for (size_t i = 0; !found && i < COUNT_OF(filed); i++) {
        void *owner = NULL;
        if (atomic_compare_exchange_strong(&filed[i].owner, &owner, &found) || owner == &found)
            found = &filed[i];
    }
    if (!found)
        found = &unfiled;
    return found;
}

void *self_scratch(size_t size)
{
    struct scratch *scratch = find_scratch();
    if (size > scratch->capacity) {
        void *old = scratch->memory;
        size_t old_capacity = scratch->capacity;
        scratch->capacity = 0; /* another thread may fork at any point */
        scratch->memory = sys_map(2 * size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        scratch->capacity = scratch->memory ? 2 * size : 0;
        if (old)
            sys_call(SYS_munmap, old, old_capacity);
    }
    return scratch->memory;
}
