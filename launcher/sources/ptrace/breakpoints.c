/* The part of the tracer that knows x86-64. */
#include "sources/ptrace/breakpoints.h"

#if defined(__x86_64__)

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#define ENTRY_REGISTERS 3
#define RETURN_REGISTER 3
#define CONTROL_REGISTER 7
/* In the control register: whether the return register is on, and that it is for reads and writes
 * of eight bytes. */
#define RETURN_ENABLED (1U << 2 * RETURN_REGISTER)
#define RETURN_WATCHES_WORD (0xbU << (16 + 4 * RETURN_REGISTER))
#define RESTART_UNLESS_HANDLED 514LL /* the kernel's ERESTARTNOHAND */
#define EPOLL_PWAIT2 441
#define INT3 0xcc
#define ENDBR64 0xfa1e0ff3
#define TRAP_FROM_REGISTER 4 /* TRAP_HWBKPT */

/* The instructions with which compilers start a function. */
struct opening {
    enum { OPENING_UNKNOWN, OPENING_NOTHING, OPENING_PUSH, OPENING_MOVE, OPENING_RESERVE } kind;
    unsigned length;
    unsigned source;
    unsigned target;
    int64_t amount;
};

static struct opening decode_opening(uint64_t bytes)
{
    if ((uint32_t)bytes == ENDBR64)
        return (struct opening){.kind = OPENING_NOTHING, .length = 4};
    unsigned prefix = (bytes & 0xf0) == 0x40 ? bytes & 0xff : 0;
    bytes >>= prefix ? 8 : 0;
    unsigned code = bytes & 0xff;
    unsigned operands = bytes >> 8 & 0xff;
    if ((code & 0xf8) == 0x50) /* push; its register is in the low bits and the REX prefix */
        return (struct opening){OPENING_PUSH, prefix ? 2 : 1, (code & 7) | (prefix & 1) << 3, 0, 0};
    if (prefix & 8 && code == 0x89 && operands >= 0xc0) /* mov between registers */
        return (struct opening){OPENING_MOVE, 3, (operands >> 3 & 7) | (prefix & 4) << 1,
                                (operands & 7) | (prefix & 1) << 3, 0};
    if (prefix == 0x48 && code == 0x83 && operands == 0xec) /* sub $n, %rsp */
        return (struct opening){
            .kind = OPENING_RESERVE, .length = 4, .amount = (int8_t)(bytes >> 16)};
    if (prefix == 0x48 && code == 0x81 && operands == 0xec)
        return (struct opening){
            .kind = OPENING_RESERVE, .length = 7, .amount = (int32_t)(bytes >> 16)};
    return (struct opening){.kind = OPENING_UNKNOWN};
}

static unsigned long long *numbered(struct user_regs_struct *r, unsigned number)
{
    unsigned long long *all[] = {&r->rax, &r->rcx, &r->rdx, &r->rbx, &r->rsp, &r->rbp,
                                 &r->rsi, &r->rdi, &r->r8,  &r->r9,  &r->r10, &r->r11,
                                 &r->r12, &r->r13, &r->r14, &r->r15};
    return all[number];
}

static uint64_t peek(pid_t tid, uint64_t address)
{
    return (uint64_t)ptrace(PTRACE_PEEKDATA, tid, address, NULL);
}

static void poke_byte(pid_t tid, uint64_t address, uint64_t byte)
{
    ptrace(PTRACE_POKEDATA, tid, address, (peek(tid, address) & ~(uint64_t)0xff) | (byte & 0xff));
}

/* Flags are left alone, as no function may rely on them at its start. */
static void emulate_opening(pid_t tid, struct user_regs_struct *registers, uint64_t address,
                            uint64_t bytes)
{
    struct opening opening = decode_opening(bytes);
    if (opening.kind == OPENING_PUSH) {
        ptrace(PTRACE_POKEDATA, tid, registers->rsp - 8, *numbered(registers, opening.source));
        registers->rsp -= 8;
    } else if (opening.kind == OPENING_MOVE) {
        *numbered(registers, opening.target) = *numbered(registers, opening.source);
    } else if (opening.kind == OPENING_RESERVE) {
        registers->rsp -= (uint64_t)opening.amount;
    }
    registers->rip = address + opening.length;
    ptrace(PTRACE_SETREGS, tid, NULL, registers);
}

static uint64_t address_of(const struct breakpoints *breakpoints, int id)
{
    return breakpoints->image->hooks[id] + breakpoints->bias;
}

static size_t register_offset(int number)
{
    return offsetof(struct user, u_debugreg) + (size_t)number * sizeof(uint64_t);
}

static bool set_register(pid_t tid, int number, uint64_t value)
{
    return ptrace(PTRACE_POKEUSER, tid, register_offset(number), value) == 0;
}

/* gVisor accepts a write to a debug register and does nothing. */
static bool set_control_for_sure(pid_t tid, uint64_t value)
{
    return set_register(tid, CONTROL_REGISTER, value) &&
           (uint64_t)ptrace(PTRACE_PEEKUSER, tid, register_offset(CONTROL_REGISTER), NULL) == value;
}

void breakpoints_plan(struct trap_plan *plan, const struct breakpoints *first)
{
    *plan = (struct trap_plan){0};
    /* The registers go first to functions that an int3 cannot serve. */
    int free_registers = ENTRY_REGISTERS;
    for (int pass = 0; pass < 2; pass++) {
        for (int id = 0; id < HOOK_COUNT; id++) {
            if (!first->image->hooks[id] || plan->kinds[id])
                continue;
            plan->first_bytes[id] = peek(first->tid, address_of(first, id));
            bool known = decode_opening(plan->first_bytes[id]).kind != OPENING_UNKNOWN;
            if (known == (pass == 1))
                plan->kinds[id] = free_registers-- > 0 ? TRAP_REGISTER
                                  : known              ? TRAP_INSTRUCTION
                                                       : TRAP_IMPOSSIBLE;
        }
    }
}

bool breakpoints_arm(struct breakpoints *breakpoints, bool new_memory)
{
    int number = 0;
    bool armed = true;
    errno = 0;
    breakpoints->control = breakpoints->returning = 0;
    for (int id = 0; id < HOOK_COUNT; id++) {
        if (breakpoints->plan->kinds[id] == TRAP_REGISTER) {
            armed = armed && set_register(breakpoints->tid, number, address_of(breakpoints, id));
            breakpoints->control |= 1U << 2 * number++;
        }
    }
    /* Without the registers no return would be seen, so an int3 is of no use either. A task that
     * has been killed meanwhile will make no call to be missed. */
    if (number && !(armed && set_control_for_sure(breakpoints->tid, breakpoints->control)))
        return errno == ESRCH;
    for (int id = 0; id < HOOK_COUNT && new_memory; id++)
        if (breakpoints->plan->kinds[id] == TRAP_INSTRUCTION)
            poke_byte(breakpoints->tid, address_of(breakpoints, id), INT3);
    return true;
}

void breakpoints_disarm(struct breakpoints *breakpoints)
{
    if (breakpoints->control)
        set_register(breakpoints->tid, CONTROL_REGISTER, 0);
    breakpoints->control = 0;
    for (int id = 0; id < HOOK_COUNT; id++)
        if (breakpoints->plan->kinds[id] == TRAP_INSTRUCTION)
            poke_byte(breakpoints->tid, address_of(breakpoints, id),
                      breakpoints->plan->first_bytes[id]);
}

bool breakpoints_decode(const struct breakpoints *breakpoints, struct hit *hit)
{
    siginfo_t info;
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETSIGINFO, breakpoints->tid, NULL, &info) != 0 ||
        (info.si_code != TRAP_FROM_REGISTER && info.si_code != SI_KERNEL) ||
        ptrace(PTRACE_GETREGS, breakpoints->tid, NULL, &registers) != 0)
        return false;
    bool by_register = info.si_code == TRAP_FROM_REGISTER;
    uint64_t address = registers.rip - !by_register;
    *hit = (struct hit){-1, address,           registers.rsp, {registers.rdi, registers.rsi},
                        0,  (int)registers.rax};
    for (int id = 0; id < HOOK_COUNT; id++) {
        if (breakpoints->plan->kinds[id] != (by_register ? TRAP_REGISTER : TRAP_INSTRUCTION) ||
            address != address_of(breakpoints, id))
            continue;
        hit->hook = id;
        hit->return_address = peek(breakpoints->tid, registers.rsp);
        if (!by_register)
            emulate_opening(breakpoints->tid, &registers, address,
                            breakpoints->plan->first_bytes[id]);
        return true;
    }
    return by_register;
}

/* It stays set after the return: a loop calls from one place, and writing a register is slow. */
void breakpoints_watch_return(struct breakpoints *breakpoints, uint64_t address)
{
    if (breakpoints->control & RETURN_WATCHES_WORD)
        breakpoints_watch_word(breakpoints, 0);
    if (address != breakpoints->returning)
        set_register(breakpoints->tid, RETURN_REGISTER, address);
    if (!breakpoints->returning) {
        breakpoints->control |= RETURN_ENABLED;
        set_register(breakpoints->tid, CONTROL_REGISTER, breakpoints->control);
    }
    breakpoints->returning = address;
}

/* The kernel checks the address against the kind at each step, so the kind is reset first. */
void breakpoints_watch_word(struct breakpoints *breakpoints, uint64_t address)
{
    breakpoints->returning = 0;
    breakpoints->control &= ~(uint64_t)RETURN_WATCHES_WORD;
    set_register(breakpoints->tid, CONTROL_REGISTER, breakpoints->control | RETURN_ENABLED);
    breakpoints->control &= ~(uint64_t)RETURN_ENABLED;
    if (address && set_register(breakpoints->tid, RETURN_REGISTER, address))
        breakpoints->control |= RETURN_ENABLED | RETURN_WATCHES_WORD;
    set_register(breakpoints->tid, CONTROL_REGISTER, breakpoints->control);
}

void breakpoints_hide_interruption(pid_t tid)
{
    static const unsigned long long CALLS[] = {SYS_epoll_wait,      SYS_epoll_pwait, EPOLL_PWAIT2,
                                               SYS_rt_sigtimedwait, SYS_semop,       SYS_semtimedop,
                                               SYS_io_getevents};
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &registers) != 0 || (long long)registers.rax != -EINTR)
        return;
    registers.rax = (unsigned long long)-RESTART_UNLESS_HANDLED;
    for (size_t i = 0; i < COUNT_OF(CALLS); i++)
        if (registers.orig_rax == CALLS[i])
            ptrace(PTRACE_SETREGS, tid, NULL, &registers);
}

void breakpoints_repeat_exec(pid_t pid, uint64_t path_address)
{
    /* mov $59, %eax; syscall; then exit with 126 if that returns. */
    static const uint8_t CODE[24] = {0xb8, 59, 0,    0,   0, 0x0f, 0x05, 0xbf, 126, 0,
                                     0,    0,  0xb8, 231, 0, 0,    0,    0x0f, 0x05};
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, pid, NULL, &registers) != 0)
        return;
    for (size_t at = 0; at < sizeof CODE; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, CODE + at, sizeof word);
        if (ptrace(PTRACE_POKEDATA, pid, registers.rip + at, word) != 0)
            return;
    }
    /* The stack holds argc, then argv and the environment, each ended by a null. */
    registers.rdi = path_address;
    registers.rsi = registers.rsp + 8;
    registers.rdx = registers.rsi + 8 * (peek(pid, registers.rsp) + 1);
    ptrace(PTRACE_SETREGS, pid, NULL, &registers);
}

#endif
