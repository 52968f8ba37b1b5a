/* Most instructions are copied. Branches take their long form, and they and RIP-relative operands
 * get new distances. A call becomes a push and a jump, so that it returns into the function itself,
 * which has the unwind tables. Positions and targets count from the function's start. */
#include "sources/timing/moving.h"

#include "symbols/x86.h"

#define TOO_SHORT "is too short to patch"
#define UNMOVABLE "starts with an instruction that cannot be moved"

enum { NOP = 0x90, INT3 = 0xcc, LONG_NOP = X86_AFTER_0F + 0x1f, SYSCALL = X86_AFTER_0F + 0x05 };
enum { LONG_BRANCH = 0x80, CONDITION = 0x0f, NEAR_CALL = 2, NEAR_JUMP = 4 };
enum { CALL_TO_JUMP = (NEAR_CALL ^ NEAR_JUMP) << 3 }; /* in the ModRM byte */

#define JUMP "\xe9"
#define BEFORE_RETURN_ADDRESS "\x50\x50\x48\x8d\x05"    /* push %rax, twice; lea ...(%rip), %rax */
#define AFTER_RETURN_ADDRESS "\x48\x89\x44\x24\x08\x58" /* mov %rax, 8(%rsp); pop %rax */

/* The longest code has two short branches, and then an indirect call of the greatest size. */
_Static_assert(2 * 6 + sizeof BEFORE_RETURN_ADDRESS + 4 + sizeof AFTER_RETURN_ADDRESS +
                       X86_SIZE_MAX <=
                   PATCH_CODE_MAX,
               "a patch's code may not fit");

struct writer {
    struct patch *patch;
    size_t size;
    bool too_far;
};

static void put(struct writer *writer, struct text bytes)
{
    memcpy(writer->patch->code + writer->size, bytes.data, bytes.size);
    writer->size += bytes.size;
}

/* A distance counts from the end of its instruction, which is the last that was put. */
static void set_distance(struct writer *writer, size_t position, int64_t target)
{
    int64_t distance = target - (int64_t)writer->size;
    int32_t narrow = (int32_t)distance;
    writer->too_far |= narrow != distance;
    memcpy(writer->patch->code + position, &narrow, sizeof narrow);
    writer->patch->distances |= 1ULL << position;
}

static void put_with_target(struct writer *writer, const char *opcode, int64_t target)
{
    put(writer, text_of(opcode));
    writer->size += sizeof(int32_t);
    set_distance(writer, writer->size - sizeof(int32_t), target);
}

static void put_copy(struct writer *writer, const struct x86_instruction *instruction,
                     const char *bytes, int64_t end)
{
    size_t modrm_at = writer->size + instruction->modrm_at;
    put(writer, (struct text){bytes, instruction->size});
    if (instruction->base == X86_RIP)
        set_distance(writer, modrm_at + 1, end + instruction->displacement);
    if (instruction->flow == X86_CALLS_INDIRECTLY)
        writer->patch->code[modrm_at] ^= CALL_TO_JUMP;
}

static bool is_movable(const struct x86_instruction *instruction, size_t end)
{
    if (instruction->flow == X86_CALLS_INDIRECTLY &&
        (end < PATCH_BYTES || instruction->base == X86_RSP || instruction->extension != NEAR_CALL))
        return false;
    return instruction->size && instruction->flow != X86_BRANCHES_OTHER &&
           instruction->opcode != SYSCALL && instruction->opcode != INT3 &&
           !(instruction->base == X86_RIP && instruction->short_addresses);
}

static void move(struct writer *writer, const struct x86_instruction *instruction,
                 const char *bytes, int64_t end)
{
    if (instruction->flow == X86_CALLS || instruction->flow == X86_CALLS_INDIRECTLY) {
        put_with_target(writer, BEFORE_RETURN_ADDRESS, end);
        put(writer, text_of(AFTER_RETURN_ADDRESS));
    }
    char branch[] = {0x0f, (char)(LONG_BRANCH | (instruction->opcode & CONDITION)), '\0'};
    if (x86_is_direct(instruction))
        put_with_target(writer, instruction->flow == X86_BRANCHES ? branch : JUMP,
                        end + instruction->distance);
    else
        put_copy(writer, instruction, bytes, end);
}

static struct x86_instruction decode_at(struct text code, size_t at)
{
    return x86_decode((struct text){code.data + at, code.size - at});
}

/* The jump may reach past a small function, into the filler that aligns the next. */
static bool is_padded(struct text code, size_t size, uint64_t address)
{
    enum { LEAST_ALIGNMENT = 8 };
    if (size < PATCH_BYTES && -(address + size) % LEAST_ALIGNMENT < PATCH_BYTES - size)
        return false;
    for (size_t at = size; at < PATCH_BYTES;) {
        struct x86_instruction filler = decode_at(code, at);
        if (filler.opcode != NOP && filler.opcode != LONG_NOP && filler.opcode != INT3)
            return false;
        at += filler.size;
    }
    return true;
}

const char *moving_write(struct patch *patch, struct text code, size_t size)
{
    struct writer writer = {.patch = patch};
    size_t at = 0;
    bool goes_on = true;
    while (goes_on && at < PATCH_BYTES) {
        struct x86_instruction instruction = decode_at(code, at);
        size_t end = at + instruction.size;
        if (end > size)
            return TOO_SHORT;
        if (!is_movable(&instruction, end))
            return UNMOVABLE;
        move(&writer, &instruction, code.data + at, (int64_t)end);
        goes_on = instruction.flow == X86_GOES_ON || instruction.flow == X86_BRANCHES;
        at = end;
    }
    if (goes_on)
        put_with_target(&writer, JUMP, (int64_t)at);
    return writer.too_far ? UNMOVABLE : is_padded(code, size, patch->address) ? NULL : TOO_SHORT;
}
