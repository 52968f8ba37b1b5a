/* Breakpoints on x86-64. All functions act on one thread, which must be in a ptrace stop.
 *
 * The debug registers hold three functions and one return address. They belong to a thread, so no
 * other thread can slip past while one is stopped. Any further function gets an int3, which for the
 * same reason is never lifted: the tracer carries out the instruction that it replaced. */
#ifndef SOURCES_PTRACE_BREAKPOINTS_H
#define SOURCES_PTRACE_BREAKPOINTS_H

#include <sys/types.h>

#include "sources/ptrace/image.h"

enum trap_kind { TRAP_NONE, TRAP_REGISTER, TRAP_INSTRUCTION, TRAP_IMPOSSIBLE };

/* How each function of an image is caught. */
struct trap_plan {
    enum trap_kind kinds[HOOK_COUNT];
    uint64_t first_bytes[HOOK_COUNT];
};

/* One thread's breakpoints. */
struct breakpoints {
    pid_t tid;
    const struct image *image;
    const struct trap_plan *plan;
    uint64_t bias;
    uint64_t control;   /* what DR7 holds */
    uint64_t returning; /* what DR3 holds */
};

/* A trap, decoded. */
struct hit {
    int hook; /* the function entered, or -1 at the return address */
    uint64_t pc;
    uint64_t stack;
    uint64_t arguments[2];
    uint64_t return_address;
    int result;
};

/* From a process that has just called exec. */
void breakpoints_plan(struct trap_plan *plan, const struct breakpoints *first);

/* False if the debug registers cannot be had, as under gVisor. */
bool breakpoints_arm(struct breakpoints *breakpoints, bool new_memory);

/* Breakpoints outlive the tracer, so this must come before letting go. */
void breakpoints_disarm(struct breakpoints *breakpoints);

/* For a SIGTRAP: false if it is the program's own. Otherwise the thread is ready to go on. */
bool breakpoints_decode(const struct breakpoints *breakpoints, struct hit *hit);

void breakpoints_watch_return(struct breakpoints *breakpoints, uint64_t address);

/* Traps after any access to this word, in place of the return address. 0 ends that. */
void breakpoints_watch_word(struct breakpoints *breakpoints, uint64_t address);

/* At a stop for a signal. A traced thread is woken even by a signal that it ignores, and some calls
 * then fail with EINTR. This has the kernel repeat such a call, unless a handler runs. */
void breakpoints_hide_interruption(pid_t tid);

/* At an exec stop: makes the process repeat that exec, once it has been let go. */
void breakpoints_repeat_exec(pid_t pid, uint64_t path_address);

#endif
