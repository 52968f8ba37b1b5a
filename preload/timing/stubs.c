/* The machine code around the hook: the entry, the stubs and the exit. Between them they keep every
 * general register, since a caller may know which ones its callee leaves alone.
 *
 * The stubs are written at run time, but into memory that has a static unwind table. So exceptions,
 * cancellation and debuggers pass through them with no help. The table finds a stub's return
 * address at a fixed distance from the stub, in timing_returns. */
#if defined(__x86_64__)

#include "common/sys.h"
#include "preload/timing/state.h"

#define STRING(text) #text
#define NUMBER(value) STRING(value)
#define STUBS_SIZE "(" NUMBER(STUBS *STUB_BYTES) ")"

// clang-format off
#define PUSH(name) "push %" name "\n .cfi_adjust_cfa_offset 8\n"
#define POP(name) "pop %" name "\n .cfi_adjust_cfa_offset -8\n"

/* Calls a C function with the address that the stack pointer had, and leaves its result in the zero
 * flag. The stack need not be aligned. */
#define CALL_KEEPING_REGISTERS(function)                                                  \
    PUSH("rdi") "lea 8(%rsp), %rdi\n" PUSH("rax") PUSH("rcx") PUSH("rdx") PUSH("rsi")     \
    PUSH("r8") PUSH("r9") PUSH("r10") PUSH("r11") PUSH("rbp") ".cfi_rel_offset rbp, 0\n"  \
    "mov %rsp, %rbp\n .cfi_def_cfa_register rbp\n"                                        \
    "and $-16, %rsp\n"                                                                    \
    "call " function "\n"                                                                 \
    "test %al, %al\n"                                                                     \
    "mov %rbp, %rsp\n .cfi_def_cfa_register rsp\n"                                        \
    POP("rbp") ".cfi_restore rbp\n" POP("r11") POP("r10") POP("r9") POP("r8")             \
    POP("rsi") POP("rdx") POP("rcx") POP("rax") POP("rdi")

#define BEGIN(name) ".p2align 4\n .globl " name "\n .hidden " name "\n" name ":\n .cfi_startproc\n"

/* A trampoline has pushed the function's number. What is left below the stack pointer is safe from
 * signals, as the ABI's red zone. */
__asm__(".pushsection .text\n"
        BEGIN("timing_entry") ".cfi_def_cfa_offset 16\n"
        PUSH("rax") /* room for struct entry */
        CALL_KEEPING_REGISTERS("timing_enter")
        "jz 1f\n"
        "add $24, %rsp\n .cfi_def_cfa_offset 0\n"
        "jmp *-16(%rsp)\n .cfi_def_cfa_offset 24\n"
        "1: add $16, %rsp\n .cfi_def_cfa_offset 8\n"
        "jmp *-16(%rsp)\n"
        ".cfi_endproc\n"

        BEGIN("timing_exit")
        CALL_KEEPING_REGISTERS("timing_leave")
        "ret\n"
        ".cfi_endproc\n .popsection\n");

/* A stub has no frame, but libgcc tells frames apart by their CFA. So that stays at rsp + 8, and
 * the caller's rsp gets a rule of its own. In .bss, their alignment would cost every process a page. */
__asm__(".pushsection .timing_stubs, \"aw\", @nobits\n .p2align 12\n"
        BEGIN("timing_stubs")
        /* rsp is rsp + ((rip & 15) >= 10) * 8, as the push ends at 10. */
        ".cfi_escape 0x16, 7, 11, 0x77, 0, 0x80, 0, 0x3f, 0x1a, 0x3a, 0x2a, 0x33, 0x24, 0x22\n"
        /* rip is kept at (rip & -16) + the size of the stubs. */
        ".cfi_escape 0x10, 16, 11, 0x80, 0, 0x09, 0xf0, 0x1a, 0x0c, 0, " STUBS_SIZE " >> 8 & 255, "
        STUBS_SIZE " >> 16, 0, 0x22\n"
        ".skip " STUBS_SIZE "\n .cfi_endproc\n"
        ".globl timing_returns\n .hidden timing_returns\n"
        "timing_returns: .skip " STUBS_SIZE "\n .popsection\n");
// clang-format on

INTERNAL void timing_exit(void);

struct __attribute__((packed)) stub {
    uint8_t call_body[4];
    uint8_t push[2];
    int32_t to_return_address;
    uint8_t call;
    int32_t to_exit;
    uint8_t ret;
};

_Static_assert(sizeof(struct stub) == STUB_BYTES, "the unwind table assumes this size");

bool stubs_write(void)
{
    static bool tried;
    static bool written;
    for (struct stub *stub = (void *)timing_stubs, *end = stub + STUBS; !tried && stub < end;
         stub++)
        *stub = (struct stub){
            {0xff, 0x54, 0x24, 0xe8}, /* call *-24(%rsp) */
            {0xff, 0x35},             /* push ...(%rip) */
            (int32_t)(sizeof timing_stubs - offsetof(struct stub, call)),
            0xe8, /* call ... */
            (int32_t)((uintptr_t)timing_exit - (uintptr_t)&stub->ret),
            0xc3, /* ret */
        };
    if (!tried)
        written = !sys_call(SYS_mprotect, timing_stubs, sizeof timing_stubs, PROT_READ | PROT_EXEC);
    tried = true;
    return written;
}

#endif
