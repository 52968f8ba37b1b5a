/* Runs a filter's BPF program for a system call whose arguments are not known. Where a jump depends
 * on them, both ways are followed. */

#include <linux/audit.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "preload/core/shim.h"

#include "preload/process/process.h"

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#define FORKS_MAX 32 /* nested; a filter with more is taken to forbid the call */
#define STEPS_MAX 100000

/* A test holds this to the shim's source. */
static const uint32_t USED[] = {
    SYS_clock_gettime, SYS_close,   SYS_dup3,   SYS_faccessat, SYS_fcntl,     SYS_fstat,
    SYS_futex,         SYS_getcwd,  SYS_getpid, SYS_getppid,   SYS_getrusage, SYS_gettid,
    SYS_ioctl,         SYS_madvise, SYS_mmap,   SYS_mprotect,  SYS_munmap,    SYS_nanosleep,
    SYS_openat,        SYS_ppoll,   SYS_prctl,  SYS_pread64,   SYS_prlimit64, SYS_read,
    SYS_statx,         SYS_write,   SYS_writev,
};

static const uint32_t EXTRAS[] = {SYS_process_vm_readv, SYS_rt_sigprocmask};
static const uint32_t SAMPLING[] = {SYS_timer_create, SYS_timer_settime, SYS_timer_delete,
                                    SYS_sigaltstack,  SYS_rt_sigaction,  SYS_rt_sigreturn,
                                    SYS_kill};

struct machine {
    const struct sock_fprog *filter;
    uint32_t number;
    bool may_fail;
    int steps;
};

/* An error for some arguments, as for one dangerous ioctl, is no danger to the shim. */
static bool is_harmless(uint32_t action, bool may_fail)
{
    action &= SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
           (action == SECCOMP_RET_ERRNO && may_fail);
}

static bool jump_is_taken(const struct sock_filter *jump, uint32_t value)
{
    int test = BPF_OP(jump->code);
    return test == BPF_JEQ   ? value == jump->k
           : test == BPF_JGT ? value > jump->k
           : test == BPF_JGE ? value >= jump->k
                             : value & jump->k;
}

static bool allows(struct machine *machine, size_t at, int forks)
{
    bool known = false; /* the accumulator's value */
    uint32_t value = 0;
    for (; at < machine->filter->len && forks < FORKS_MAX && machine->steps++ < STEPS_MAX; at++) {
        const struct sock_filter *step = &machine->filter->filter[at];
        if (BPF_CLASS(step->code) == BPF_RET)
            return BPF_RVAL(step->code) == BPF_K &&
                   is_harmless(step->k, forks || machine->may_fail);
        if (step->code == (BPF_JMP | BPF_JA)) {
            at += step->k;
        } else if (BPF_CLASS(step->code) != BPF_JMP) {
            known = step->code == (BPF_LD | BPF_W | BPF_ABS) &&
                    step->k <= offsetof(struct seccomp_data, arch);
            value = step->k == offsetof(struct seccomp_data, nr) ? machine->number : ARCHITECTURE;
        } else if (known && BPF_SRC(step->code) == BPF_K) {
            at += jump_is_taken(step, value) ? step->jt : step->jf;
        } else if (allows(machine, at + 1 + step->jt, ++forks)) {
            at += step->jf;
        } else {
            break;
        }
    }
    return false;
}

static bool allows_all(const struct sock_fprog *filter, const uint32_t *numbers, size_t count,
                       bool may_fail)
{
    for (size_t i = 0; filter && filter->filter && i < count; i++)
        if (!allows(&(struct machine){filter, numbers[i], may_fail, 0}, 0, 0))
            return false;
    return true;
}

bool seccomp_allows_shim(const struct sock_fprog *filter)
{
    return allows_all(filter, USED, COUNT_OF(USED), false);
}

bool seccomp_allows_extras(const struct sock_fprog *filter)
{
    return allows_all(filter, EXTRAS, COUNT_OF(EXTRAS), true);
}

bool seccomp_allows_sampling(const struct sock_fprog *filter)
{
    return allows_all(filter, SAMPLING, COUNT_OF(SAMPLING), false);
}
