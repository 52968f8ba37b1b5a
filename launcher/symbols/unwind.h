/* Steps from a frame to its caller, by an ELF file's unwind tables, on a copy of the stack. Both
 * may hold anything. */
#ifndef SYMBOLS_UNWIND_H
#define SYMBOLS_UNWIND_H

#include "symbols/elf.h"

enum saved { SAVED_NOWHERE, SAVED_AT_CFA, SAVED_AT_FP };

/* Where things lie at one instruction. The CFA is the stack pointer before the call. */
struct unwind_rule {
    bool known;
    bool cfa_from_fp;   /* rather than from the stack pointer */
    bool cfa_is_stored; /* at that place, as in a function that realigns the stack */
    int64_t cfa_offset;
    enum saved fp_saved;
    enum saved pc_saved;
    int64_t fp_offset;
    int64_t pc_offset;
    uint64_t code_end; /* of the function or piece that holds the instruction */
};

struct unwind_state {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    uint64_t stack_start; /* the address that the copy starts at */
    struct text stack;
};

struct unwind_rule unwind_rule_at(const struct elf *elf, uint64_t address);

struct unwind_gap {
    uint64_t start;
    uint64_t end;
};

/* The widest range between two functions of the tables that they say nothing about. */
struct unwind_gap unwind_widest_gap(const struct elf *elf);

/* False at the outermost frame, at the end of the copy, and where the rule is not known. */
bool unwind_step(struct unwind_state *state, const struct unwind_rule *rule);

#endif
