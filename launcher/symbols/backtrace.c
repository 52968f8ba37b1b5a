/* Follows the unwind tables from frame to frame. Most of this file recovers the frame pointer of a
 * sleeping thread, for which /proc gives only sp and pc.
 *
 * The frame pointer lies above the stack pointer by the size of the frame, which the function's
 * first instructions give. If it moves the stack pointer later too, as for alloca, that size is
 * only a minimum. The stack is then searched from there for a return address, which may be a stale
 * one in an uninitialised variable, so each candidate is checked against the calls that lead to it.
 *
 * That works only on x86-64. */
#include "symbols/backtrace.h"

#include "symbols/x86.h"

#define WORD sizeof(uint64_t)
#define FUNCTION_BYTES_MAX ((uint64_t)(256 * KIB))
#define SEARCHED_BYTES ((uint64_t)(256 * KIB))
#define STEPS_MAX 512
#define PROBE_BYTES 4096 /* a larger frame may be made a page at a time */
#define CALL_SIZE 5

enum stack_effect { NO_EFFECT, SETS_FP, SAVES, PUSHES, RESERVES, MOVES };

static int64_t immediate(const uint8_t *bytes, size_t size)
{
    int32_t wide = 0;
    memcpy(&wide, bytes, min_size(size, sizeof wide));
    return size == 1 ? (int8_t)wide : wide;
}

/* What an instruction does that can lower the stack pointer, and by how much. */
static enum stack_effect effect_of(const struct x86_instruction *each, const uint8_t *bytes,
                                   int64_t *amount)
{
    enum { REX_W = 0x48, REX_R = 4, REX_B = 1, ON_RSP = 0xc4, REGISTER_FIELD = 0x38 };
    enum { PUSH = 0x50, PUSH_32 = 0x68, PUSH_8 = 0x6a, GROUP_5 = 0xff, GROUP_5_PUSH = 6 };
    enum {
        SUB = 0x29,
        WITH_32 = 0x81,
        WITH_8 = 0x83,
        MOV = 0x89,
        LEA = 0x8d,
        ADDS = 0,
        SUBTRACTS = 5,
        COMPARES = 7
    };
    enum { RAX = 0, RBX = 3, R12 = 4 };
    *amount = WORD;
    if (each->size == 3 && !memcmp(bytes, "\x48\x89\xe5", 3))
        return SETS_FP;
    if (each->opcode - PUSH < 8) { /* clang pushes rax to align the stack */
        unsigned number = each->opcode - PUSH;
        bool is_high = each->size == 2 && bytes[0] & REX_B;
        return (is_high ? number >= R12 : number == RBX || number == RAX) ? SAVES : PUSHES;
    }
    if (each->opcode == PUSH_32 || each->opcode == PUSH_8 ||
        (each->opcode == GROUP_5 && each->extension == GROUP_5_PUSH))
        return PUSHES;
    if (each->opcode == LEA && each->extension == X86_RSP && each->base == X86_RSP &&
        !(bytes[0] & REX_R))
        return each->displacement < 0 ? MOVES : NO_EFFECT;
    if (each->modrm_at != 2 || (bytes[0] & ~REX_R) != REX_W ||
        (bytes[2] & ~REGISTER_FIELD) != ON_RSP)
        return NO_EFFECT;
    if (each->opcode != WITH_32 && each->opcode != WITH_8)
        return each->opcode == SUB || (each->opcode == MOV && memcmp(bytes, "\x48\x89\xec", 3) != 0)
                   ? MOVES
                   : NO_EFFECT;
    if (each->extension != ADDS && each->extension != SUBTRACTS)
        return each->extension == COMPARES ? NO_EFFECT : MOVES;
    *amount = immediate(bytes + 3, each->size - 3) * (each->extension == ADDS ? -1 : 1);
    return *amount > 0 ? RESERVES : NO_EFFECT;
}

struct frame_size {
    uint64_t bytes;
    bool is_exact;
};

static struct frame_size measure_frame(const struct place *place)
{
    enum { BEFORE, SAVING, PROBING, AFTER } stage = BEFORE;
    struct text code = elf_bytes_at(&place->module->elf, place->rule.code_start);
    uint64_t length = place->rule.code_end - place->rule.code_start;
    struct frame_size size = {0, length <= min_size(code.size, FUNCTION_BYTES_MAX)};
    struct x86_instruction each;
    for (size_t at = 0; size.is_exact && at < length; at += each.size) {
        each = x86_decode((struct text){code.data + at, length - at});
        int64_t amount = 0;
        enum stack_effect effect =
            each.size ? effect_of(&each, (const uint8_t *)code.data + at, &amount) : MOVES;
        if (stage == BEFORE) {
            stage = effect == SETS_FP ? SAVING : BEFORE;
            size.is_exact = effect != MOVES;
        } else if (each.flow != X86_GOES_ON ||
                   place->rule.code_start + at + each.size >= place->address) {
            stage = AFTER;
        }
        if (stage == BEFORE || effect == SETS_FP || effect == NO_EFFECT)
            continue;
        size.is_exact =
            (effect == SAVES && stage == SAVING) || (effect == RESERVES && stage != AFTER);
        size.bytes += size.is_exact ? (uint64_t)amount : 0;
        if (effect == RESERVES)
            stage = amount == PROBE_BYTES ? PROBING : AFTER;
    }
    size.is_exact &= stage != BEFORE;
    return size;
}

enum call { NO_CALL, CALLS_ANOTHER, CALLS_UNKNOWN, CALLS_IT };

/* What the instruction before a return address calls. An entry of the PLT may lead anywhere. */
static enum call call_before(const struct place *caller, const struct place *callee)
{
    const struct elf *elf = &caller->module->elf;
    struct x86_instruction call = x86_decode(elf_bytes_at(elf, caller->address - CALL_SIZE));
    uint64_t target = caller->address + (uint64_t)call.distance;
    if (call.flow == X86_CALLS && call.size == CALL_SIZE && elf_bytes_at(elf, target).size) {
        if (caller->module != callee->module)
            return CALLS_UNKNOWN;
        return target == callee->rule.code_start ? CALLS_IT : CALLS_ANOTHER;
    }
    for (size_t size = 2; size <= 8; size++) {
        call = x86_decode(elf_bytes_at(elf, caller->address - size));
        if (call.flow == X86_CALLS_INDIRECTLY && call.size == size)
            return CALLS_UNKNOWN;
    }
    return callee->rule.is_signal_frame || caller->rule.is_signal_frame ? CALLS_UNKNOWN : NO_CALL;
}

struct trial {
    enum call first;
    enum call worst; /* of all steps */
    bool reaches_root;
};

static struct trial try_unwinding(struct registers registers, struct place place,
                                  struct modules *modules, pid_t pid, struct remote *memory,
                                  int steps)
{
    struct trial trial = {NO_CALL, CALLS_IT, false};
    struct place caller;
    for (int step = 0;
         step < steps && trial.worst != NO_CALL && unwind_step(&registers, memory, &place.rule) &&
         modules_place(modules, pid, registers.pc + registers.interrupted, &caller);
         step++) {
        enum call call = call_before(&caller, &place);
        trial.first = step ? trial.first : call;
        trial.worst = call < trial.worst ? call : trial.worst;
        trial.reaches_root = trial.worst != NO_CALL && caller.rule.pc_saved == SAVED_NEVER;
        place = caller;
    }
    return trial;
}

enum recovery { RECOVERY_FAILED, RECOVERY_SURE, RECOVERY_GUESSED };

/* Sets `registers->fp`. `place` is that of their pc, in a function that keeps a frame pointer. */
static enum recovery frame_pointer_recover(struct registers *registers, const struct place *place,
                                           struct modules *modules, pid_t pid,
                                           struct remote *memory)
{
#if !defined(__x86_64__)
    return RECOVERY_FAILED;
#endif
    struct frame_size size = measure_frame(place);
    struct registers tried = *registers;
    tried.fp = tried.sp + size.bytes;
    if (size.is_exact && try_unwinding(tried, *place, modules, pid, memory, 1).first != NO_CALL) {
        *registers = tried;
        return RECOVERY_SURE;
    }
    /* The last two words of that size may have been arguments of the function's first call. */
    uint64_t lowest = tried.fp - min_size(size.bytes, 2 * WORD);
    uint64_t guess = 0;
    uint64_t word;
    for (tried.fp = lowest;
         tried.fp - lowest < SEARCHED_BYTES && remote_word(memory, tried.fp, &word);
         tried.fp += WORD) {
        struct trial trial = try_unwinding(tried, *place, modules, pid, memory, STEPS_MAX);
        if (trial.reaches_root && trial.first == CALLS_IT) {
            *registers = tried;
            return trial.worst >= CALLS_UNKNOWN ? RECOVERY_SURE : RECOVERY_GUESSED;
        }
        if (!guess && trial.reaches_root && trial.first == CALLS_UNKNOWN)
            guess = tried.fp;
    }
    registers->fp = guess;
    return guess ? RECOVERY_GUESSED : RECOVERY_FAILED;
}

void backtrace_take(struct backtrace *trace, struct modules *modules, pid_t pid,
                    struct registers registers, struct remote *memory)
{
    trace->count = 0;
    trace->certain = SIZE_MAX;
    trace->end = STACK_CUT;
    trace->left_modules = false;
    for (size_t step = 0; step < BACKTRACE_DEPTH_MAX; step++) {
        struct place place;
        if (!modules_place(modules, pid, registers.pc + registers.interrupted, &place)) {
            trace->left_modules = true;
            break;
        }
        if (!place.rule.is_signal_frame)
            trace->frames[trace->count++] =
                (struct native_frame){place.module, place.address, place.rule.code_start};
        if (place.rule.known && place.rule.pc_saved == SAVED_NEVER)
            trace->end = STACK_WHOLE;
        if (place.rule.known && place.rule.cfa_from_fp && !registers.fp && memory->pid &&
            frame_pointer_recover(&registers, &place, modules, pid, memory) == RECOVERY_GUESSED)
            trace->certain = min_size(trace->certain, trace->count);
        if (!unwind_step(&registers, memory, &place.rule))
            break;
    }
    trace->certain = min_size(trace->certain, trace->count);
    if (trace->certain < trace->count)
        trace->end = STACK_UNCERTAIN;
}
