/* DWARF call frame information, as found in .eh_frame, as far as compilers, linkers and signal
 * frames use it.
 *
 * A sorted index leads from an address to its function's entry (FDE), which points to a header that
 * many share (CIE). Both hold instructions that describe, address by address, where the CFA and the
 * saved registers are. Only the frame pointer and the return address are followed here. */
#include "symbols/unwind.h"

#include "base/proc.h"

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
enum { OP_DEREF = 0x06, OP_LITERAL = 0x30, OP_FROM_REGISTER = 0x70 };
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
    uint64_t at;     /* the address that the rule describes so far */
    uint64_t wanted; /* the address that it is to describe */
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
        else if (*letters == 'S')
            machine->rule.is_signal_frame = true;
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

/* A lazy entry of x86's PLT pushes a word part of the way through its 16 bytes. `rest` is what
 * follows the stack pointer in the linker's expression for that. */
static bool run_plt_expression(struct text rest, struct machine *machine)
{
    static const char BEFORE[] = "\x80\x00\x3f\x1a"; /* pc & 15 */
    static const char AFTER[] = "\x2a\x33\x24\x22";  /* >= the literal in between, times 8, added */
    const size_t size = sizeof BEFORE - 1;
    if (rest.size != 2 * size + 1 || memcmp(rest.data, BEFORE, size) != 0 ||
        memcmp(rest.data + size + 1, AFTER, size) != 0)
        return false;
    if ((int)(machine->wanted % 16) >= rest.data[size] - OP_LITERAL)
        machine->rule.cfa_offset += (int64_t)sizeof(uint64_t);
    return true;
}

/* Only those of a signal frame, of the PLT, and of a function that realigns the stack. All start
 * with the stack or frame pointer plus an offset. */
static void run_expression(struct cursor *code, struct machine *machine, bool defines_cfa)
{
    uint64_t number = defines_cfa ? 0 : take_leb(code, false);
    struct cursor expression = take(code, take_leb(code, false));
    uint64_t base = take_fixed(&expression, 1) - OP_FROM_REGISTER;
    uint64_t offset = take_leb(&expression, true);
    if (!defines_cfa) {
        enum saved where = base == REGISTER_FP   ? SAVED_AT_FP
                           : base == REGISTER_SP ? SAVED_AT_SP
                                                 : SAVED_NEVER;
        set_saved(machine, number, expression.rest.size ? SAVED_NEVER : where, offset);
        return;
    }
    struct unwind_rule *rule = &machine->rule;
    set_base(rule, base);
    rule->cfa_offset = (int32_t)offset;
    rule->cfa_is_stored = expression.rest.size == 1 && expression.rest.data[0] == OP_DEREF;
    rule->known &= rule->cfa_is_stored || run_plt_expression(expression.rest, machine);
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
        set_saved(machine, number, op == CFA_UNDEFINED ? SAVED_NEVER : SAVED_NOWHERE,
                  op == CFA_REGISTER ? take_leb(code, false) : 0);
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

/* A static executable has no index, so its entries are read one by one. Compilers give each one's
 * start and length in 32 bits, the start as a distance from where it stands. */
static uint64_t scan_entries(const struct elf *elf, uint64_t address, uint64_t *function)
{
    uint64_t start = elf_section_address(elf, ".eh_frame");
    struct text bytes = elf_bytes_at(elf, start);
    struct cursor all = {bytes, !start};
    for (;;) {
        uint64_t at = start + bytes.size - all.rest.size;
        struct cursor entry = take(&all, take_fixed(&all, sizeof(uint32_t)));
        if (!entry.rest.size)
            return 0;
        bool is_header = !take_fixed(&entry, sizeof(uint32_t));
        *function =
            at + 2 * sizeof(uint32_t) + (uint64_t)(int32_t)take_fixed(&entry, sizeof(int32_t));
        if (!is_header && address - *function < take_fixed(&entry, sizeof(uint32_t)))
            return at;
    }
}

/* The address of the last entry that starts at or before `address`, or 0. */
static uint64_t find_entry(const struct elf *elf, uint64_t address, uint64_t *function)
{
    uint64_t index = elf_segment_address(elf, PT_GNU_EH_FRAME);
    if (!index)
        return scan_entries(elf, address, function);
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
    struct machine machine = {.wanted = address};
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
    machine.rule.code_start = address - function < length ? function : 0;
    machine.rule.code_end = function + length;
    return machine.rule;
}

struct unwind_gap unwind_widest_gap(const struct elf *elf)
{
    uint64_t index = elf_segment_address(elf, PT_GNU_EH_FRAME);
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

static bool in_copy(const struct remote *memory, uint64_t address)
{
    return memory->copy.size >= sizeof(uint64_t) &&
           address - memory->start <= memory->copy.size - sizeof(uint64_t);
}

/* A live process is read a block at a time, as the words of a stack lie close together. */
bool remote_word(struct remote *memory, uint64_t address, uint64_t *value)
{
    *value = 0;
    if (memory->pid && !in_copy(memory, address)) {
        memory->start = address - address % REMOTE_BLOCK;
        bool read = proc_read_memory(memory->pid, memory->start, memory->block, REMOTE_BLOCK);
        memory->copy = (struct text){memory->block, read ? REMOTE_BLOCK : 0};
    }
    if (!in_copy(memory, address))
        return false;
    memcpy(value, memory->copy.data + (address - memory->start), sizeof *value);
    return true;
}

/* The address at which a register was saved, or 0. */
static uint64_t saved_at(const struct registers *registers, uint64_t cfa, enum saved where,
                         int64_t offset)
{
    uint64_t base = where == SAVED_AT_CFA  ? cfa
                    : where == SAVED_AT_FP ? registers->fp
                    : where == SAVED_AT_SP ? registers->sp
                                           : 0;
    return base ? base + (uint64_t)offset : 0;
}

bool unwind_step(struct registers *registers, struct remote *memory, const struct unwind_rule *rule)
{
    uint64_t base = rule->cfa_from_fp ? registers->fp : registers->sp;
    uint64_t cfa = base + (uint64_t)rule->cfa_offset;
    if (!rule->known || !base || (rule->cfa_is_stored && !remote_word(memory, cfa, &cfa)))
        return false;
    struct registers caller = {
        .sp = cfa, .fp = registers->fp, .interrupted = rule->is_signal_frame};
    uint64_t pc_at = saved_at(registers, cfa, rule->pc_saved, rule->pc_offset);
    if (rule->pc_saved == SAVED_NOWHERE)
        caller.pc = registers->link;
    else if (!pc_at || !remote_word(memory, pc_at, &caller.pc))
        return false;
    /* The stack grows down, but a signal handler may have one of its own. */
    if (!rule->is_signal_frame && (pc_at ? cfa <= registers->sp : cfa < registers->sp))
        return false;
    /* In an epilogue the tables still name a slot that has been popped. */
    uint64_t fp_at = saved_at(registers, cfa, rule->fp_saved, rule->fp_offset);
    if (fp_at >= registers->sp)
        remote_word(memory, fp_at, &caller.fp);
    caller.pc &= ADDRESS_BITS;
    *registers = caller;
    return caller.pc;
}
