/* The reader has mostly announced itself by the time that the writer is loaded, since it does that
 * before its exec. The wait is for a busy machine, where the shell or its child is kept from a CPU.
 * If it ends too soon, the writer only keeps its own buffering. */
#include "preload/buffering/tee.h"

#include <errno.h>

#include "common/run_state.h"
#include "common/sys.h"
#include "preload/buffering/recorded.h"
#include "preload/core/channel.h"
#include "preload/core/shim.h"

/* A process that has used more CPU time than these is busy with something else. */
#define FORK_TAKES_NS 1000000
#define STARTING_TAKES_NS 2000000
#define WAIT_STEP_NS 100000
#define WAIT_AT_MOST_NS 100000000

static __attribute__((noinline)) void list_input(struct wire_page *page)
{
    int saved_errno = errno;
    struct stat input;
    if (sys_call(SYS_fstat, STDIN_FILENO, &input) == 0 &&
        recorded_destination(STDIN_FILENO) == DESTINATION_OWN_PIPE &&
        recorded_destination(STDOUT_FILENO) == DESTINATION_RECORDED)
        page->tees[page->tees_added++ % WIRE_TEES] =
            (struct wire_identity){input.st_dev, input.st_ino};
    errno = saved_errno;
}

void tee_announce(const char *path)
{
    if (string_equal(string_base_name(path), "tee") && channel_page())
        list_input(channel_page());
}

/* The clock's number is the one that clock_getcpuclockid would give. */
static int64_t cpu_time_of(int32_t pid)
{
    enum { CPUCLOCK_SCHED = 2 };
    struct timespec used;
    return sys_call(SYS_clock_gettime, (int32_t)(~(uint32_t)pid << 3 | CPUCLOCK_SCHED), &used) == 0
               ? used.tv_sec * 1000000000LL + used.tv_nsec
               : INT64_MAX;
}

static bool has_child_before_exec(int32_t parent)
{
    char list[256];
    if (!run_state_children(parent, list, sizeof list))
        return false;
    int32_t self = sys_getpid();
    for (const char *next = list; *next;) {
        int32_t child = (int32_t)take_number(&next);
        if (child == self || cpu_time_of(child) > STARTING_TAKES_NS)
            continue;
        struct run_state state = run_state_of(child);
        if (state.forked_only && (state.letter == 'R' || state.letter == 'D'))
            return true;
    }
    return false;
}

static bool reader_is_unknown(void)
{
    return channel_page() && recorded_destination(STDOUT_FILENO) == DESTINATION_OWN_PIPE;
}

void tee_await(void)
{
    if (!reader_is_unknown())
        return;
    int32_t parent = (int32_t)sys_call(SYS_getppid);
    int64_t began = sys_now();
    int64_t parents_time = cpu_time_of(parent);
    do {
        bool may_fork = run_state_of(parent).letter == 'R' &&
                        cpu_time_of(parent) - parents_time < FORK_TAKES_NS;
        if (!may_fork && !has_child_before_exec(parent))
            return;
        sys_call(SYS_nanosleep, &(struct timespec){.tv_nsec = WAIT_STEP_NS}, NULL);
    } while (reader_is_unknown() && sys_now() - began < WAIT_AT_MOST_NS);
}
