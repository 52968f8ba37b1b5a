/* A patch changes two things that code can rely on, and a function is refused if any seems to.
 *
 * Its first bytes become one jump, so nothing may lead into the middle of those: no branch of the
 * whole file, no entry of a jump table and no other symbol. Nor may it loop to its very start,
 * where each turn would count as a call.
 *
 * Its return address becomes a stub's. So it must be entered as a call is, which its unwind table
 * tells, and neither it nor what it ends by jumping to may read that address. */
#include "sources/timing/patches.h"

#include "sources/timing/match.h"
#include "sources/timing/moving.h"
#include "symbols/names.h"
#include "symbols/unwind.h"
#include "symbols/x86.h"

#define ENTERED_INSIDE "has a jump into its first bytes, which the patch would replace"
#define LOOPS "loops back to its first instruction, so turns would count as calls"
#define READS_CALLER "uses its return address, which timing would change"

#define RETURN_ADDRESS_BYTES 8
#define TAIL_CALLS_DEEP 3
#define THUNK_INSTRUCTIONS_MAX 3
#define STEPS_MAX 1000000 /* instructions looked at for one function */
#define RESOLVER_BYTES_MAX 4096
#define TABLE_ENTRIES_MAX 4096
#define SHORT_JUMP_REACH 130
/* Bytes decoded beforehand: a decoder that starts amid an instruction soon finds the boundaries. */
#define RUN_UP 256

// clang-format off
enum { ESCAPE = 0x0f, POP_FIRST = 0x58, POP_LAST = 0x5f, LONG_BRANCH = 0x80, STORE = 0x89,
       LOAD = 0x8b, LEA = 0x8d, CALL = 0xe8, JMP = 0xe9, PUSH_OR_JUMP = 0xff };
// clang-format on

/* These look up their caller, so a function that ends with one passes its own on. */
static const char *const NEED_CALLER[] = {"dlopen", "dlmopen", "dlsym", "dlvsym", NULL};

/* Functions that are unsafe in a way that their code does not show. */
static const char *const BY_NAME[][2] = {
    {"::syscall", "is how benchline's shim makes its own system calls"},
    {"v8::internal::*", "is part of V8, which finds its frames by their return addresses"},
};

struct file {
    const struct elf *elf;
    struct candidate *candidates;
    size_t count;
    struct buffer caller_slots; /* uint64_t: where the addresses of NEED_CALLER are kept */
};

/* The examination of one function. */
struct walk {
    const struct file *file;
    struct candidate *candidate;
    uint64_t start;
    uint64_t end;
    int steps;
};

static void refuse(struct candidate *candidate, const char *refusal)
{
    if (!candidate->refusal)
        candidate->refusal = refusal;
}

static struct x86_instruction decode_at(const struct elf *elf, uint64_t address)
{
    return x86_decode(elf_bytes_at(elf, address));
}

static bool is_entry(const struct unwind_rule *rule)
{
    return rule->known && !rule->cfa_from_fp && rule->cfa_offset == RETURN_ADDRESS_BYTES &&
           rule->pc_saved == SAVED_AT_CFA && rule->pc_offset == -RETURN_ADDRESS_BYTES;
}

static bool uses_return_address(const struct elf *elf, const struct x86_instruction *instruction,
                                uint64_t address)
{
    unsigned opcode = instruction->opcode;
    bool pops = opcode >= POP_FIRST && opcode <= POP_LAST;
    bool on_stack = !instruction->indexed && instruction->displacement >= 0 &&
                    (instruction->base == X86_RSP || instruction->base == X86_RBP);
    if (!pops && !(on_stack && (opcode == LOAD || opcode == STORE || opcode == PUSH_OR_JUMP)))
        return false;
    struct unwind_rule rule = unwind_rule_at(elf, address);
    return rule.known && !rule.cfa_is_stored &&
           rule.cfa_from_fp == (instruction->base == X86_RBP) &&
           instruction->displacement == rule.cfa_offset - RETURN_ADDRESS_BYTES;
}

static bool passes_caller_on(const struct file *file, const struct x86_instruction *instruction,
                             uint64_t next)
{
    if (instruction->flow != X86_JUMPS_INDIRECTLY || instruction->base != X86_RIP)
        return false;
    buffer_each (const uint64_t, slot, &file->caller_slots)
        if (*slot == next + (uint64_t)instruction->displacement)
            return true;
    return false;
}

static void check_target(struct walk *walk, uint64_t target)
{
    if (target - walk->start < PATCH_BYTES)
        refuse(walk->candidate, target == walk->start ? LOOPS : ENTERED_INSIDE);
}

/* A switch has a table of addresses, or of distances from the table. Its length is not known, so it
 * is read for as long as it leads to code. */
static void check_table(struct walk *walk, uint64_t table, bool absolute)
{
    const struct elf *elf = walk->file->elf;
    struct text bytes = elf_bytes_at(elf, table);
    size_t width = absolute ? sizeof(uint64_t) : sizeof(int32_t);
    for (size_t i = 0; i < min_size(bytes.size / width, TABLE_ENTRIES_MAX); i++) {
        int32_t entry; /* of an address, the low half is enough */
        memcpy(&entry, bytes.data + i * width, sizeof entry);
        uint64_t target = (absolute ? 0 : table) + (uint64_t)entry;
        if (target - walk->start >= walk->end - walk->start && !unwind_rule_at(elf, target).known)
            break;
        check_target(walk, target);
    }
}

static void check_tables(struct walk *walk)
{
    struct x86_instruction each;
    for (uint64_t at = walk->start; at < walk->end && !walk->candidate->refusal; at += each.size) {
        each = decode_at(walk->file->elf, at);
        uint64_t operand =
            (uint64_t)each.displacement + (each.base == X86_RIP ? at + each.size : 0);
        if (each.base == X86_NO_BASE && each.indexed)
            check_table(walk, operand, true);
        if (each.base != X86_RIP || each.opcode != LEA || operand == walk->start)
            continue;
        check_target(walk, operand);
        check_table(walk, operand, false);
    }
}

static void check_code(struct walk *walk, uint64_t start, uint64_t end, int depth);

/* Where the entry of a PLT ends, if `target` leads straight to an indirect jump as one does; or 0.
 * Linkers put an endbr64 before the jump, or load the entry's number. */
static uint64_t end_of_thunk(const struct elf *elf, uint64_t target)
{
    for (int i = 0; i < THUNK_INSTRUCTIONS_MAX; i++) {
        struct x86_instruction each = decode_at(elf, target);
        target += each.size;
        if (!each.size || each.flow != X86_GOES_ON)
            return each.flow == X86_JUMPS_INDIRECTLY ? target : 0;
    }
    return 0;
}

static void follow_tail_call(struct walk *walk, uint64_t target, int depth)
{
    const struct elf *elf = walk->file->elf;
    uint64_t thunk_end = end_of_thunk(elf, target);
    struct unwind_rule rule = unwind_rule_at(elf, target);
    if (thunk_end)
        check_code(walk, target, thunk_end, depth);
    else if (is_entry(&rule) && depth <= TAIL_CALLS_DEEP)
        check_code(walk, target, rule.code_end, depth);
}

/* `depth` is 0 for the function itself. */
static void check_code(struct walk *walk, uint64_t start, uint64_t end, int depth)
{
    struct candidate *candidate = walk->candidate;
    struct x86_instruction each;
    for (uint64_t at = start; at < end && !candidate->refusal; at += each.size) {
        each = decode_at(walk->file->elf, at);
        uint64_t target = at + each.size + (uint64_t)each.distance;
        if (!each.size)
            refuse(candidate, "holds an instruction that benchline does not know");
        if (walk->steps++ == STEPS_MAX)
            refuse(candidate, "is too large to check");
        if (uses_return_address(walk->file->elf, &each, at) ||
            passes_caller_on(walk->file, &each, at + each.size))
            refuse(candidate, READS_CALLER);
        candidate->jumps_indirectly |= !depth && each.flow == X86_JUMPS_INDIRECTLY;
        if (!x86_is_direct(&each) || each.flow == X86_CALLS)
            continue;
        if (!depth)
            check_target(walk, target);
        if (target - start >= end - start && target != walk->start)
            follow_tail_call(walk, target, depth + 1);
    }
}

/* Short jumps from its neighbours. The bytes of one are too common to search for. */
static void check_neighbours(struct walk *walk, uint64_t from, uint64_t to)
{
    for (uint64_t at = from; at < to;) {
        struct x86_instruction each = decode_at(walk->file->elf, at);
        at += each.size ? each.size : 1;
        if (x86_is_direct(&each) && at + (uint64_t)each.distance != walk->start)
            check_target(walk, at + (uint64_t)each.distance);
    }
}

static bool lies_in_code(const struct elf *elf, uint64_t address, uint64_t size, uint64_t *start)
{
    struct elf_segment segment;
    for (size_t cursor = 0; elf_next_segment(elf, &cursor, &segment);) {
        *start = segment.address;
        if (address - segment.address < segment.bytes.size)
            return segment.executable && !segment.writable &&
                   size <= elf_bytes_at(elf, address).size;
    }
    return false;
}

static const char *refusal_of_symbol(const struct elf_symbol *symbol,
                                     const struct unwind_rule *rule)
{
    for (size_t i = 0; i < COUNT_OF(BY_NAME); i++) {
        struct wanted unsafe = match_prepare(text_of(BY_NAME[i][0]));
        if (match_symbol(&unsafe, symbol->name))
            return BY_NAME[i][1];
    }
    if (symbol->is_chosen_at_load)
        return "is an IFUNC, and which code the loader picks for it cannot be told";
    if (match_piece(symbol->name) == PIECE_COLD)
        return "is a piece of a function, and is never called";
    if (!rule->known)
        return "has no unwind table, so how it is entered cannot be told";
    return is_entry(rule) ? NULL : "is not entered by an ordinary call";
}

static void examine(const struct file *file, struct candidate *candidate)
{
    const struct elf_symbol *symbol = &candidate->symbol;
    struct patch *patch = &candidate->patch;
    struct unwind_rule rule = unwind_rule_at(file->elf, symbol->address);
    uint64_t size = symbol->size ? symbol->size : rule.code_end - symbol->address;
    uint64_t segment = 0;
    patch->address = symbol->address;
    patch->size = size < PATCH_BYTES ? PATCH_BYTES : size;
    refuse(candidate, refusal_of_symbol(symbol, &rule));
    if (!lies_in_code(file->elf, patch->address, patch->size, &segment))
        refuse(candidate, "does not lie in read-only code");
    if (candidate->refusal)
        return;

    struct walk walk = {file, candidate, symbol->address, symbol->address + size, 0};
    check_code(&walk, walk.start, walk.end, 0);
    if (candidate->jumps_indirectly)
        check_tables(&walk);
    check_neighbours(&walk, walk.start - min_size(SHORT_JUMP_REACH + RUN_UP, walk.start - segment),
                     walk.start);
    check_neighbours(&walk, walk.end, walk.start + PATCH_BYTES + SHORT_JUMP_REACH);

    struct text code = elf_bytes_at(file->elf, walk.start);
    struct text stem = names_stem(symbol->name);
    refuse(candidate, moving_write(patch, code, size));
    patch->digest = plan_digest(code.data, patch->size);
    patch->family = plan_digest(stem.data, stem.size);
    patch->is_part = match_piece(symbol->name) == PIECE_PART;
}

/* Refuses the candidates whose patch has `target` in its middle. */
static void note_entry(const struct file *file, uint64_t target, bool from_data)
{
    struct candidate *all = file->candidates;
    if (target <= all[0].symbol.address ||
        target >= all[file->count - 1].symbol.address + PATCH_BYTES)
        return;
    size_t low = 0;
    for (size_t high = file->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].symbol.address < target)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- && target - all[low].symbol.address < PATCH_BYTES)
        if (!from_data || all[low].jumps_indirectly)
            refuse(&all[low], ENTERED_INSIDE);
}

/* Long jumps are found by their bytes, without decoding. A false one rarely has such a target. */
static void search_long_jumps(const struct file *file, const struct elf_segment *segment)
{
    const uint8_t *bytes = (const uint8_t *)segment->bytes.data;
    int32_t distance;
    for (size_t at = 0; at + sizeof distance < segment->bytes.size; at++) {
        if (bytes[at] != JMP && bytes[at] != CALL &&
            !(at && bytes[at - 1] == ESCAPE && (bytes[at] & 0xf0) == LONG_BRANCH))
            continue;
        memcpy(&distance, bytes + at + 1, sizeof distance);
        note_entry(file, segment->address + at + 1 + sizeof distance + (uint64_t)distance, false);
    }
}

/* The labels of a computed goto stand in the data, or in its relocations. */
static void search_labels(const struct file *file, const struct elf_segment *segment)
{
    uint64_t word;
    for (size_t at = -segment->address % sizeof word; at + sizeof word <= segment->bytes.size;
         at += sizeof word) {
        memcpy(&word, segment->bytes.data + at, sizeof word);
        note_entry(file, word, true);
    }
}

static void search_entries(const struct file *file)
{
    bool any_safe = false;
    bool any_indirect = false;
    for (const struct candidate *each = file->candidates; each < file->candidates + file->count;
         each++) {
        any_safe |= !each->refusal;
        any_indirect |= !each->refusal && each->jumps_indirectly;
    }
    struct elf_segment segment;
    for (size_t cursor = 0; any_safe && elf_next_segment(file->elf, &cursor, &segment);) {
        if (segment.executable)
            search_long_jumps(file, &segment);
        if (any_indirect)
            search_labels(file, &segment);
    }
    struct elf_symbol symbol;
    for (struct elf_cursor cursor = {0}; any_safe && elf_next_symbol(file->elf, &cursor, &symbol);)
        if (symbol.is_function)
            note_entry(file, symbol.address, false);
}

static const char *refusal_of_file(const struct elf *elf)
{
    if (elf_has_section(elf, ".go.buildinfo") || elf_has_section(elf, ".gopclntab"))
        return "is in a Go program, which finds its frames by their return addresses";
    if (elf_symbol(elf, "caml_frametable"))
        return "is in an OCaml program, which finds its frames by their return addresses";
    return NULL;
}

void patches_prepare(const struct elf *elf, struct candidate *candidates, size_t count)
{
    if (!count)
        return;
    struct file file = {elf, candidates, count, {0}};
    const char *refusal = refusal_of_file(elf);
    elf_import_slots(elf, NEED_CALLER, &file.caller_slots);
    for (size_t i = 0; i < count; i++) {
        refuse(&candidates[i], refusal);
        examine(&file, &candidates[i]);
    }
    search_entries(&file);
    buffer_free(&file.caller_slots);
}

/* gcc's and clang's resolvers call this, which only reads the CPU's features. */
static bool probes_cpu(const struct elf *elf, uint64_t target)
{
    return text_is(names_stem(elf_function_at(elf, target)), "__cpu_indicator_init");
}

/* A resolver that stays within itself can only return an address that it loads. */
void patches_find_variants(const struct elf *elf, uint64_t resolver, struct buffer *variants)
{
    struct unwind_rule rule = unwind_rule_at(elf, resolver);
    bool plain = rule.known && rule.code_end - resolver <= RESOLVER_BYTES_MAX;
    struct x86_instruction each;
    for (uint64_t at = resolver, segment; plain && at < rule.code_end; at += each.size) {
        each = decode_at(elf, at);
        uint64_t target = at + each.size + (uint64_t)each.distance;
        uint64_t operand = at + each.size + (uint64_t)each.displacement;
        plain = each.size && each.flow != X86_CALLS_INDIRECTLY && each.flow != X86_JUMPS_INDIRECTLY;
        if (x86_is_direct(&each))
            plain = target - resolver < rule.code_end - resolver || probes_cpu(elf, target);
        if (each.opcode == LEA && each.base == X86_RIP && lies_in_code(elf, operand, 1, &segment))
            buffer_append(variants, &operand, sizeof operand);
    }
    if (!plain)
        variants->size = 0;
}
