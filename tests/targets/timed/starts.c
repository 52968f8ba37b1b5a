/* Functions in assembly, whose first bytes are hard to move or must not be. Each is called with 0,
 * 1 and 2. */
#include <stdio.h>

#define FUNCTION(name, code)                                                \
    long name(long, long (*)(long));                                        \
    __asm__(".text\n .globl " #name "\n .type " #name ", @function\n" #name \
            ": .cfi_startproc\n" code "\n .cfi_endproc\n .size " #name ", . - " #name "\n")
#define ALIGN __asm__(".text\n .p2align 4")
#define ALIGNED(name, code) \
    ALIGN;                  \
    FUNCTION(name, code)
#define PUSH "push %rbx\n .cfi_adjust_cfa_offset 8\n"
#define POP "pop %rbx\n .cfi_adjust_cfa_offset -8\n"

long word = 42;

long twice(long value)
{
    return 2 * value;
}

// clang-format off
ALIGNED(moved_load, "mov word(%rip), %rax\n add %rdi, %rax\n ret");
ALIGNED(moved_store, "addq $7, word(%rip)\n mov word(%rip), %rax\n ret");
ALIGNED(moved_branch, "test %edi, %edi\n jz 1f\n mov $5, %eax\n ret\n 1: mov $6, %eax\n ret");
ALIGNED(moved_jump, "jmp twice");
ALIGNED(moved_call, PUSH "call twice\n inc %rax\n" POP "ret");
ALIGNED(moved_indirect_call, PUSH "inc %rdi\n call *%rsi\n" POP "ret");
ALIGNED(moved_tiny, "mov %edi, %eax\n ret");
/* Its caller keeps values in registers that a call may change, as with -fipa-ra. */
ALIGNED(moved_leaf, "lea 1000(%rdi), %rax\n ret");
ALIGNED(keeps_registers,
        "mov $1, %ecx\n mov $2, %edx\n mov $3, %esi\n mov $4, %r8d\n mov $5, %r9d\n"
        "mov $6, %r10d\n mov $7, %r11d\n call moved_leaf\n"
        ".irp each, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n shl $3, %rax\n add %\\each, %rax\n .endr\n"
        "ret");

ALIGNED(unsafe_loop_inside, "xor %eax, %eax\n 1: add %rdi, %rax\n dec %rdi\n jg 1b\n ret");
ALIGNED(unsafe_loop_to_start, "1: sub $1, %rdi\n jg 1b\n mov %rdi, %rax\n ret");
ALIGNED(unsafe_entered, "inc %rdi\n .Linside: lea 9(%rdi), %rax\n ret");
ALIGNED(enters, "jmp .Linside");
ALIGNED(unsafe_entered_from_afar, "inc %rdi\n .Lafar: lea 9(%rdi), %rax\n ret");
ALIGNED(unsafe_caller, "mov (%rsp), %rax\n lea main(%rip), %rdx\n sub %rdx, %rax\n ret");
ALIGNED(unsafe_passes_caller, "add $1000, %rdi\n jmp unsafe_caller");
ALIGNED(unsafe_short, "mov %edi, %eax\n ret");
FUNCTION(unaligned, "lea 77(%rdi), %rax\n nop\n ret\n .skip 600, 0x90");
ALIGNED(enters_from_afar, "jmp .Lafar");

int main(void)
{
    long (*volatile const all[])(long, long (*)(long)) = {
        moved_load, moved_store, moved_branch, moved_jump, moved_call, moved_indirect_call,
        moved_tiny, keeps_registers, unsafe_loop_inside, unsafe_loop_to_start, unsafe_entered,
        enters, unsafe_entered_from_afar, enters_from_afar, unsafe_caller, unsafe_passes_caller,
        unsafe_short, unaligned};
    // clang-format on
    for (size_t i = 0; i < 3 * sizeof all / sizeof *all; i++)
        printf("%ld\n", all[i / 3]((long)i % 3, twice));
    return 0;
}
