/* Decodes x86-64 instructions as far as is needed to move them: their size, where they go next,
 * and how they address memory. The bytes may be anything. */
#ifndef SYMBOLS_X86_H
#define SYMBOLS_X86_H

#include "base/core.h"

#define X86_SIZE_MAX 15

enum x86_flow {
    X86_GOES_ON,
    X86_JUMPS,
    X86_BRANCHES,       /* on a condition, which is in the opcode's low four bits */
    X86_BRANCHES_OTHER, /* loop, jrcxz and xbegin */
    X86_CALLS,
    X86_JUMPS_INDIRECTLY,
    X86_CALLS_INDIRECTLY,
    X86_ENDS, /* returns or traps */
};

/* Registers have their numbers in the encoding. */
enum { X86_NO_MEMORY = -1, X86_RSP = 4, X86_RBP = 5, X86_RIP = 16, X86_NO_BASE };

/* Added to an opcode that follows 0F, and to one that follows any other escape. */
enum { X86_AFTER_0F = 0x100, X86_AFTER_OTHER = 0x200 };

struct x86_instruction {
    size_t size; /* 0 if the bytes are no known instruction */
    unsigned opcode;
    enum x86_flow flow;
    int64_t distance;   /* of a direct jump or call, from the instruction's end */
    size_t modrm_at;    /* 0 if there is no such byte */
    unsigned extension; /* its middle field: a register, or more of the opcode */
    int base;           /* of the operand in memory */
    bool indexed;
    int64_t displacement;
    bool short_addresses; /* of 32 bits */
};

struct x86_instruction x86_decode(struct text code);

/* Whether `distance` applies. */
static inline bool x86_is_direct(const struct x86_instruction *instruction)
{
    return instruction->flow >= X86_JUMPS && instruction->flow <= X86_CALLS;
}

#endif
