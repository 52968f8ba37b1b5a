/* The tracer is a thread of ours that lives only for this, while the caller is suspended. Its end
 * makes the kernel let the job's thread go, with any signal that it was about to get, and just so
 * if benchline is killed. PTRACE_DETACH would not do: it fails on a thread that has yet to stop,
 * and that thread would later stop for good. */
#include "inspect/diagnose/pause.h"

#include <elf.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#define TRACER_STACK_BYTES (256 * KIB)
#define BETWEEN_CHECKS (100 * MICROSECOND)

struct request {
    pid_t tid;
    int64_t deadline;
    void (*look)(void *context, struct registers);
    void *context;
    int error;
};

static int trace(void *argument)
{
    struct request *request = argument;
    if (ptrace(PTRACE_SEIZE, request->tid, 0, 0) != 0 ||
        ptrace(PTRACE_INTERRUPT, request->tid, 0, 0) != 0) {
        request->error = errno;
        return 0;
    }
    /* Waiting for the stop with waitpid would take a pending signal away from the thread. */
    struct user_regs_struct all;
    while (ptrace(PTRACE_GETREGSET, request->tid, NT_PRSTATUS, &(struct iovec){&all, sizeof all})) {
        if (clock_now() >= request->deadline)
            return 0;
        nanosleep(&(struct timespec){.tv_nsec = BETWEEN_CHECKS}, NULL);
    }
#if defined(__x86_64__)
    request->look(request->context, (struct registers){all.rip, all.rsp, all.rbp, 0, true});
#else
    request->look(request->context,
                  (struct registers){all.pc, all.sp, all.regs[29], all.regs[30], true});
#endif
    request->error = 0;
    return 0;
}

int pause_thread(pid_t tid, int64_t deadline, void (*look)(void *context, struct registers),
                 void *context)
{
    struct request request = {tid, deadline, look, context, ETIMEDOUT};
    _Alignas(16) char stack[TRACER_STACK_BYTES];
    /* With signals blocked, Ctrl-Z cannot suspend the tracer while the job is stopped. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK;
    pid_t tracer = clone(trace, stack + sizeof stack, flags, &request);
    if (tracer < 0)
        request.error = errno;
    /* The caller wakes just before the tracer lets go, and could take that stop for the job's own.
     */
    while (tracer > 0 && syscall(SYS_tgkill, getpid(), tracer, 0) == 0)
        nanosleep(&(struct timespec){.tv_nsec = BETWEEN_CHECKS}, NULL);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return request.error;
}
