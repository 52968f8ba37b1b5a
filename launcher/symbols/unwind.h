/* Steps from a frame to its caller, by an ELF file's unwind tables. The file and the stack may hold
 * anything. */
#ifndef SYMBOLS_UNWIND_H
#define SYMBOLS_UNWIND_H

#include "symbols/elf.h"

#define REMOTE_BLOCK 4096

/* The memory of another process: a copy of part of it, or the live process. Set either `pid` and
 * `block`, or `start` and `copy`. */
struct remote {
    pid_t pid;
    char *block;    /* REMOTE_BLOCK bytes, in which the last block that was read is kept */
    uint64_t start; /* the address of the copy's first byte */
    struct text copy;
};

/* Reads eight bytes. False, and 0, if they are not in the copy or not mapped. */
bool remote_word(struct remote *memory, uint64_t address, uint64_t *value);

enum saved {
    SAVED_NOWHERE, /* it is still in its register */
    SAVED_AT_CFA,
    SAVED_AT_FP,
    SAVED_AT_SP,
    SAVED_NEVER, /* it is lost. The return address of a thread's first function is marked so */
};

/* Where things lie at one instruction. The CFA is the stack pointer before the call. */
struct unwind_rule {
    bool known;
    bool cfa_from_fp;   /* rather than from the stack pointer */
    bool cfa_is_stored; /* at that place, as in a function that realigns the stack */
    bool is_signal_frame;
    int64_t cfa_offset;
    enum saved fp_saved;
    enum saved pc_saved;
    int64_t fp_offset;
    int64_t pc_offset;
    uint64_t code_start; /* of the function or piece that holds the instruction, or 0 */
    uint64_t code_end;
};

struct registers {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;      /* 0 if it is not known */
    uint64_t link;    /* AArch64's x30; 0 if it is not known */
    bool interrupted; /* pc is the next instruction to run, rather than a return address */
};

struct unwind_rule unwind_rule_at(const struct elf *elf, uint64_t address);

struct unwind_gap {
    uint64_t start;
    uint64_t end;
};

/* The widest range between two functions of the tables that they say nothing about. */
struct unwind_gap unwind_widest_gap(const struct elf *elf);

/* Turns the registers into the caller's. False at the outermost frame, where memory cannot be read,
 * and where the rule or a register that it needs is not known. */
bool unwind_step(struct registers *registers, struct remote *memory,
                 const struct unwind_rule *rule);

#endif
