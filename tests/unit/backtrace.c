/* Unwinds this program's own stack, from wherever a timer interrupts it. */
#include "symbols/backtrace.h"

#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/unit/check.h"

#define SAMPLES 200

static struct modules modules;
static volatile sig_atomic_t samples;
static volatile sig_atomic_t in_vdso;

static void take(struct backtrace *trace, const ucontext_t *context, bool interrupted)
{
#if defined(__x86_64__)
    const greg_t *all = context->uc_mcontext.gregs;
    struct registers registers = {(uint64_t)all[REG_RIP], (uint64_t)all[REG_RSP],
                                  (uint64_t)all[REG_RBP], 0, interrupted};
#else
    const mcontext_t *all = &context->uc_mcontext;
    struct registers registers = {all->pc, all->sp, all->regs[29], all->regs[30], interrupted};
#endif
    char block[REMOTE_BLOCK];
    backtrace_take(trace, &modules, getpid(), registers,
                   &(struct remote){.pid = getpid(), .block = block});
}

static bool passes_through(const struct backtrace *trace, const char *function)
{
    for (size_t i = 0; i < trace->count; i++) {
        const struct native_frame *frame = &trace->frames[i];
        if (text_is(module_symbol(frame->module, frame->address, frame->function), function))
            return frame->function == elf_symbol(&frame->module->elf, function);
    }
    return false;
}

static void on_timer(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    struct backtrace trace;
    take(&trace, context, true);
    CHECK_EQUAL(trace.end, STACK_WHOLE);
    CHECK(passes_through(&trace, "main"));
    in_vdso |= !strcmp(trace.frames[0].module->path, "[vdso]");
#if defined(__x86_64__) /* AArch64 has no unwind table for the signal frame */
    ucontext_t here;
    getcontext(&here);
    take(&trace, &here, false);
    CHECK_EQUAL(trace.end, STACK_WHOLE);
    CHECK(passes_through(&trace, "on_timer") && passes_through(&trace, "main"));
#endif
    samples++;
    if (samples < SAMPLES || !in_vdso)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL);
}

int main(void)
{
    static char handler_stack[256 * KIB];
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now); /* binds it, as the loader's resolver is not unwound */
    modules_read(&modules, getpid(), (uintptr_t)main, 0, 0);
    stack_t before;
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, &before);
    sigaction(SIGALRM,
              &(struct sigaction){.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    raise(SIGALRM);
    while (samples < SAMPLES || !in_vdso)
        clock_gettime(CLOCK_MONOTONIC, &now);
    sigaltstack(&before, NULL);
    modules_free(&modules);
    return 0;
}
