/* DWARF call frame information, as found in .eh_frame, as far as compilers use it for ordinary
 * calls.
 *
 * A sorted index leads from an address to its function's entry (FDE), which points to a header that
 * many share (CIE). Both hold instructions that describe, address by address, where the CFA and the
 * saved registers are. Only the frame pointer and the return address are followed here. */
#include "symbols/unwind.h"

#if defined(__x86_64__)
enum { REGISTER_FP = 6, REGISTER_SP = 7 };
#define ADDRESS_BITS (~0ULL)
#else
enum { REGISTER_FP = 29, REGISTER_SP = 31 };
#define ADDRESS_BITS ((1ULL << 48) - 1) /* the rest may hold a signature */
#endif

#define STATES_REMEMBERED 8
#define USUAL_INDEX "\x01\x1b\x03\x3b" /* version 1, with 32-bit offsets from the index */
#define INDEX_COUNT_AT 8

// clang-format off
enum {
    CFA_NOP, CFA_SET_LOC, CFA_ADVANCE1, CFA_ADVANCE2, CFA_ADVANCE4, CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED, CFA_UNDEFINED, CFA_SAME_VALUE, CFA_REGISTER, CFA_REMEMBER, CFA_RECALL,
    CFA_DEFINE, CFA_DEFINE_REGISTER, CFA_DEFINE_OFFSET, CFA_DEFINE_EXPRESSION, CFA_EXPRESSION,
    CFA_OFFSET_SIGNED, CFA_NEGATE_SIGNING = 0x2d, CFA_ARGUMENTS_SIZE,
    /* These have an operand in their low six bits. */
    CFA_ADVANCE = 0x40, CFA_OFFSET = 0x80, CFA_RESTORE = 0xc0,
};
enum { OP_DEREF = 0x06, OP_FROM_REGISTER = 0x70 };
// clang-format on

/* Reading past the end gives zeros, and sets `failed`. */
struct cursor {
    struct text rest;
    bool failed;
};

static struct cursor take(struct cursor *from, uint64_t size)
{
    from->failed |= size > from->rest.size;
    if (from->failed || !size)
        return (struct cursor){.failed = from->failed};
    struct cursor part = {{from->rest.data, size}, false};
    from->rest = (struct text){from->rest.data + size, from->rest.size - size};
    return part;
}

static uint64_t take_fixed(struct cursor *from, size_t size)
{
    uint64_t value = 0;
    struct cursor bytes = take(from, size);
    if (bytes.rest.size)
        memcpy(&value, bytes.rest.data, size);
    return value;
}

static uint64_t take_leb(struct cursor *from, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = take_fixed(from, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed && byte & 0x40 && shift + 7 < 64 ? value | ~0ULL << (shift + 7)
                                                              : value;
    }
    from->failed = true;
    return 0;
}

/* The low bits of an encoding give its size. */
static uint64_t take_encoded(struct cursor *from, uint64_t encoding)
{
    static const size_t SIZES[8] = {8, 0, 2, 4, 8};
    size_t size = SIZES[encoding & 7];
    return size ? take_fixed(from, size) : take_leb(from, false);
}

static struct cursor entry_at(const struct elf *elf, uint64_t address)
{
    struct cursor all = {elf_bytes_at(elf, address), false};
    return take(&all, take_fixed(&all, sizeof(uint32_t)));
}

struct machine {
    uint64_t code_factor;
    uint64_t data_factor;
    uint64_t pc_register;
    uint64_t encoding;
    bool has_extra_data;
    uint64_t at; /* the address that the rule describes so far */
    struct unwind_rule rule;
    struct unwind_rule initial;
    struct unwind_rule remembered[STATES_REMEMBERED];
    size_t depth;
};

/* Leaves the cursor at the instructions. */
static void read_header(struct cursor *cie, struct machine *machine)
{
    take(cie, sizeof(uint32_t) + 1); /* id and version */
    const char *letters = cie->rest.data;
    while (take_fixed(cie, 1))
        continue;
    machine->code_factor = take_leb(cie, false);
    machine->data_factor = take_leb(cie, true);
    machine->pc_register = take_leb(cie, false);
    machine->has_extra_data = !cie->failed && letters && letters[0] == 'z';
    struct cursor extra = take(cie, machine->has_extra_data ? take_leb(cie, false) : 0);
    for (; machine->has_extra_data && *letters; letters++) {
        uint64_t encoding = strchr("RPL", *letters) ? take_fixed(&extra, 1) : 0;
        if (*letters == 'R')
            machine->encoding = encoding;
        else if (*letters == 'P')
            take_encoded(&extra, encoding);
    }
}

static void set_saved(struct machine *machine, uint64_t number, enum saved where, uint64_t offset)
{
    if (number == REGISTER_FP) {
        machine->rule.fp_saved = where;
        machine->rule.fp_offset = (int64_t)offset;
    } else if (number == machine->pc_register) {
        machine->rule.pc_saved = where;
        machine->rule.pc_offset = (int64_t)offset;
    }
}

static void restore(struct machine *machine, uint64_t number)
{
    const struct unwind_rule *initial = &machine->initial;
    if (number == REGISTER_FP)
        set_saved(machine, number, initial->fp_saved, (uint64_t)initial->fp_offset);
    else
        set_saved(machine, number, initial->pc_saved, (uint64_t)initial->pc_offset);
}

static void set_base(struct unwind_rule *rule, uint64_t number)
{
    rule->known = number == REGISTER_FP || number == REGISTER_SP;
    rule->cfa_from_fp = number == REGISTER_FP;
    rule->cfa_is_stored = false;
}

/* Only those that gcc writes for a function that realigns the stack. */
static void run_expression(struct cursor *code, struct machine *machine, bool defines_cfa)
{
    uint64_t number = defines_cfa ? 0 : take_leb(code, false);
    struct cursor expression = take(code, take_leb(code, false));
    bool from_fp = take_fixed(&expression, 1) == OP_FROM_REGISTER + REGISTER_FP;
    uint64_t offset = take_leb(&expression, true);
    if (!defines_cfa) {
        set_saved(machine, number, from_fp && !expression.rest.size ? SAVED_AT_FP : SAVED_NOWHERE,
                  offset);
        return;
    }
    machine->rule.known =
        from_fp && take_fixed(&expression, 1) == OP_DEREF && !expression.rest.size;
    machine->rule.cfa_from_fp = machine->rule.cfa_is_stored = true;
    machine->rule.cfa_offset = (int64_t)offset;
}

/* False for an instruction that is not known. */
static bool run_on_register(struct cursor *code, struct machine *machine, uint64_t op,
                            uint64_t number)
{
    if (op == CFA_OFFSET || op == CFA_OFFSET_EXTENDED || op == CFA_OFFSET_SIGNED) {
        set_saved(machine, number, SAVED_AT_CFA,
                  take_leb(code, op == CFA_OFFSET_SIGNED) * machine->data_factor);
    } else if (op == CFA_RESTORE || op == CFA_RESTORE_EXTENDED) {
        restore(machine, number);
    } else if (op == CFA_UNDEFINED || op == CFA_SAME_VALUE || op == CFA_REGISTER) {
        set_saved(machine, number, SAVED_NOWHERE, op == CFA_REGISTER ? take_leb(code, false) : 0);
    } else if (op == CFA_DEFINE || op == CFA_DEFINE_REGISTER) {
        set_base(&machine->rule, number);
        if (op == CFA_DEFINE)
            machine->rule.cfa_offset = (int64_t)take_leb(code, false);
    } else if (op == CFA_DEFINE_OFFSET) {
        machine->rule.cfa_offset = (int64_t)number;
    } else {
        return op == CFA_ARGUMENTS_SIZE;
    }
    return true;
}

static bool run(struct cursor code, struct machine *machine, uint64_t until)
{
    while (code.rest.size && !code.failed && machine->at <= until) {
        uint64_t byte = take_fixed(&code, 1);
        bool packed = byte >= CFA_ADVANCE;
        uint64_t op = packed ? byte & CFA_RESTORE : byte;
        if (op == CFA_ADVANCE)
            machine->at += (byte - op) * machine->code_factor;
        else if (op >= CFA_ADVANCE1 && op <= CFA_ADVANCE4)
            machine->at += take_fixed(&code, 1U << (op - CFA_ADVANCE1)) * machine->code_factor;
        else if (op == CFA_REMEMBER && machine->depth < STATES_REMEMBERED)
            machine->remembered[machine->depth++] = machine->rule;
        else if (op == CFA_RECALL && machine->depth)
            machine->rule = machine->remembered[--machine->depth];
        else if (op == CFA_DEFINE_EXPRESSION || op == CFA_EXPRESSION)
            run_expression(&code, machine, op == CFA_DEFINE_EXPRESSION);
        else if (op != CFA_NOP && op != CFA_NEGATE_SIGNING &&
                 !run_on_register(&code, machine, op, packed ? byte - op : take_leb(&code, false)))
            return false;
    }
    return !code.failed;
}

/* Each row of the index has a function's start and its entry, as distances from the index. */
static struct text index_rows(const struct elf *elf, uint64_t index)
{
    struct cursor all = {elf_bytes_at(elf, index), !index};
    struct cursor head = take(&all, INDEX_COUNT_AT);
    struct cursor rows = take(&all, take_fixed(&all, sizeof(uint32_t)) * sizeof(int32_t[2]));
    bool usual =
        !all.failed && head.rest.data && !memcmp(head.rest.data, USUAL_INDEX, strlen(USUAL_INDEX));
    return usual ? rows.rest : (struct text){0};
}

/* The address of the last entry that starts at or before `address`, or 0. */
static uint64_t find_entry(const struct elf *elf, uint64_t address, uint64_t *function)
{
    uint64_t index = elf_unwind_index(elf);
    struct text rows = index_rows(elf, index);
    int32_t row[2];
    uint64_t found = 0;
    for (size_t low = 0, high = rows.size / sizeof row; low < high;) {
        size_t middle = low + (high - low) / 2;
        memcpy(row, rows.data + middle * sizeof row, sizeof row);
        if (index + (uint64_t)row[0] > address) {
            high = middle;
        } else {
            low = middle + 1;
            *function = index + (uint64_t)row[0];
            found = index + (uint64_t)row[1];
        }
    }
    return found;
}

struct unwind_rule unwind_rule_at(const struct elf *elf, uint64_t address)
{
    struct machine machine = {0};
    uint64_t function = 0;
    uint64_t entry = find_entry(elf, address, &function);
    if (!entry)
        return machine.rule;
    struct cursor fde = entry_at(elf, entry);
    struct cursor cie =
        entry_at(elf, entry + sizeof(uint32_t) - take_fixed(&fde, sizeof(uint32_t)));
    read_header(&cie, &machine);
    take_encoded(&fde, machine.encoding); /* the function's address once more */
    uint64_t length = take_encoded(&fde, machine.encoding);
    take(&fde, machine.has_extra_data ? take_leb(&fde, false) : 0);

    bool understood = run(cie, &machine, UINT64_MAX);
    machine.initial = machine.rule;
    machine.at = function;
    understood = understood && address - function < length && run(fde, &machine, address);
    machine.rule.known &= understood;
    machine.rule.code_end = function + length;
    return machine.rule;
}

struct unwind_gap unwind_widest_gap(const struct elf *elf)
{
    uint64_t index = elf_unwind_index(elf);
    struct text rows = index_rows(elf, index);
    struct unwind_gap widest = {0};
    int32_t pair[2][2];
    for (size_t at = 0; at + sizeof pair <= rows.size; at += sizeof *pair) {
        memcpy(pair, rows.data + at, sizeof pair);
        struct unwind_gap gap = {index + (uint64_t)pair[0][0], index + (uint64_t)pair[1][0]};
        if (gap.end - gap.start <= widest.end - widest.start)
            continue;
        gap.start = unwind_rule_at(elf, gap.start).code_end;
        if (gap.start && gap.start < gap.end && gap.end - gap.start > widest.end - widest.start)
            widest = gap;
    }
    return widest;
}

static bool read_stack(const struct unwind_state *state, uint64_t address, uint64_t *value)
{
    struct cursor stack = {state->stack, false};
    take(&stack, address - state->stack_start);
    *value = take_fixed(&stack, sizeof *value);
    return !stack.failed;
}

bool unwind_step(struct unwind_state *state, const struct unwind_rule *rule)
{
    uint64_t cfa = (rule->cfa_from_fp ? state->fp : state->sp) + (uint64_t)rule->cfa_offset;
    uint64_t pc;
    if (!rule->known || rule->pc_saved != SAVED_AT_CFA ||
        (rule->cfa_is_stored && !read_stack(state, cfa, &cfa)) || cfa <= state->sp ||
        !read_stack(state, cfa + (uint64_t)rule->pc_offset, &pc))
        return false;
    if (rule->fp_saved != SAVED_NOWHERE)
        read_stack(state,
                   (rule->fp_saved == SAVED_AT_CFA ? cfa : state->fp) + (uint64_t)rule->fp_offset,
                   &state->fp);
    state->pc = pc & ADDRESS_BITS;
    state->sp = cfa;
    return pc;
}
