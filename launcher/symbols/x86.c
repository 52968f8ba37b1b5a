/* An instruction is: prefixes, an opcode, perhaps a ModRM byte with a SIB byte and a displacement,
 * and perhaps an immediate. Two tables give what follows each opcode, as a letter:
 *
 *   .  nothing           m  ModRM                  r  a distance of 1 byte
 *   b  1 byte            B  ModRM and 1 byte       R  a distance of 4 bytes
 *   w  2 bytes           Z  ModRM and as z         a  an address
 *   e  3 bytes           D  ModRM and 4 bytes      p  it is a prefix
 *   z  2 or 4 bytes      t  ModRM; as B or Z for a test
 *   v  2, 4 or 8 bytes   x  unknown, or an escape that is dealt with first */
#include "symbols/x86.h"

// clang-format off
static const char ONE_BYTE[] =
    "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp" "................" "xxxmppppzZbB...." "rrrrrrrrrrrrrrrr"
    "BZxBmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "rrrrbbbbRRxr...." "p.pp..tt......mm";
static const char AFTER_0F[] =
    "mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.xmxxmmmm"
    "RRRRRRRRRRRRRRRR" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";

enum { OPERAND_SIZE = 0x66, ADDRESS_SIZE = 0x67, REX = 0x40, REX_W = 8, REX_X = 2, REX_B = 1 };
enum { ESCAPE = 0x0f, ESCAPE_38 = 0x38, ESCAPE_3A = 0x3a, EVEX = 0x62, XOP = 0x8f, VEX3 = 0xc4,
       VEX2 = 0xc5 };
enum { RET_POPPING = 0xc2, RET = 0xc3, MOVE_CONSTANT = 0xc7, RET_FAR_POPPING = 0xca, RET_FAR = 0xcb,
       INT3 = 0xcc, IRET = 0xcf, LOOPNE = 0xe0, JRCXZ = 0xe3, CALL = 0xe8, JMP = 0xe9,
       JMP_SHORT = 0xeb, HLT = 0xf4, TEST_BYTE = 0xf6, INDIRECT = 0xff, UD2 = X86_AFTER_0F + 0x0b };
enum { EXTENSION_CALL = 2, EXTENSION_JUMP = 4, EXTENSION_XBEGIN = 7 };
enum { MODE_PLAIN, MODE_DISPLACED_1, MODE_DISPLACED_4, MODE_REGISTER };
// clang-format on

_Static_assert(sizeof ONE_BYTE == 256 + 1 && sizeof AFTER_0F == 256 + 1, "a letter for each byte");

#define FIRST_XOP_MAP 8
#define VZEROUPPER 0x77

struct decoder {
    struct text code;
    size_t at; /* may pass the end, where all bytes read 0 */
    unsigned rex;
    bool short_operands;
    struct x86_instruction result;
};

static uint8_t peek(const struct decoder *decoder)
{
    return decoder->at < decoder->code.size ? (uint8_t)decoder->code.data[decoder->at] : 0;
}

static uint8_t take(struct decoder *decoder)
{
    uint8_t byte = peek(decoder);
    decoder->at++;
    return byte;
}

static int64_t take_signed(struct decoder *decoder, size_t size)
{
    uint32_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint32_t)take(decoder) << 8 * i;
    return size == 1 ? (int8_t)value : (int32_t)value;
}

/* REX counts only if it is the last. */
static void take_prefixes(struct decoder *decoder)
{
    while (ONE_BYTE[peek(decoder)] == 'p') {
        unsigned prefix = take(decoder);
        decoder->rex = (prefix & 0xf0) == REX ? prefix : 0;
        decoder->short_operands |= prefix == OPERAND_SIZE;
        decoder->result.short_addresses |= prefix == ADDRESS_SIZE;
    }
    decoder->short_operands &= !(decoder->rex & REX_W);
}

/* VEX, EVEX and XOP name a map of opcodes, and hold REX's bits inverted. */
static char take_vector_opcode(struct decoder *decoder, unsigned escape)
{
    static const char BY_MAP[] = "xmmBxmmxBmD";
    unsigned first = take(decoder);
    unsigned map = escape == VEX2 ? 1 : first & (escape == EVEX ? 0x07 : 0x1f);
    decoder->rex = escape == VEX2 ? 0 : ~first >> 5 & (REX_X | REX_B);
    decoder->at += escape == VEX2 ? 0 : escape == EVEX ? 2 : 1;
    unsigned opcode = take(decoder);
    decoder->result.opcode = X86_AFTER_OTHER + opcode;
    if (map >= strlen(BY_MAP) || (map >= FIRST_XOP_MAP) != (escape == XOP))
        return 'x';
    if (map == 1 && (opcode == VZEROUPPER || AFTER_0F[opcode] == 'B'))
        return AFTER_0F[opcode];
    return BY_MAP[map];
}

/* Returns the letter for what follows. */
static char take_opcode(struct decoder *decoder)
{
    unsigned byte = take(decoder);
    if (byte == VEX2 || byte == VEX3 || byte == EVEX ||
        (byte == XOP && (peek(decoder) & 0x1f) >= FIRST_XOP_MAP))
        return take_vector_opcode(decoder, byte);
    decoder->result.opcode = byte;
    if (byte != ESCAPE)
        return ONE_BYTE[byte]; // NOLINT(clang-analyzer-core.uninitialized.UndefReturn): 256 long
    byte = take(decoder);
    decoder->result.opcode = X86_AFTER_0F + byte;
    if (byte != ESCAPE_38 && byte != ESCAPE_3A)
        return AFTER_0F[byte];
    decoder->result.opcode = X86_AFTER_OTHER + take(decoder);
    return byte == ESCAPE_38 ? 'm' : 'B';
}

/* In the place of a base, rsp's number asks for a SIB byte, and rbp's with no displacement stands
 * for a displacement alone. */
static void take_modrm(struct decoder *decoder)
{
    struct x86_instruction *result = &decoder->result;
    result->modrm_at = decoder->at;
    unsigned modrm = take(decoder);
    unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    result->extension = modrm >> 3 & 7;
    if (mode == MODE_REGISTER)
        return;
    bool has_sib = base == X86_RSP;
    if (has_sib) {
        unsigned sib = take(decoder);
        base = sib & 7;
        result->indexed = (sib >> 3 & 7) != X86_RSP || decoder->rex & REX_X;
    }
    result->base = (int)(base | (decoder->rex & REX_B) << 3);
    if (mode == MODE_PLAIN && base == X86_RBP)
        result->base = has_sib ? X86_NO_BASE : X86_RIP;
    if (mode != MODE_PLAIN || base == X86_RBP)
        result->displacement = take_signed(decoder, mode == MODE_DISPLACED_1 ? 1 : 4);
}

static size_t immediate_size(const struct decoder *decoder, char form)
{
    const struct x86_instruction *result = &decoder->result;
    size_t usual = decoder->short_operands ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
    case 'r':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'D':
    case 'R':
        return 4;
    case 'z':
    case 'Z':
        return usual;
    case 'v':
        return decoder->rex & REX_W ? 8 : usual;
    case 'a':
        return result->short_addresses ? 4 : 8;
    case 't':
        return result->extension > 1 ? 0 : result->opcode == TEST_BYTE ? 1 : usual;
    default:
        return 0;
    }
}

static enum x86_flow flow_of(const struct x86_instruction *instruction, char form)
{
    static const unsigned ENDS[] = {RET,  RET_POPPING, RET_FAR, RET_FAR_POPPING,
                                    IRET, INT3,        HLT,     UD2};
    unsigned opcode = instruction->opcode;
    unsigned near_or_far = instruction->extension & ~1U;
    if (opcode == CALL)
        return X86_CALLS;
    if (opcode == JMP || opcode == JMP_SHORT)
        return X86_JUMPS;
    if ((opcode >= LOOPNE && opcode <= JRCXZ) ||
        (opcode == MOVE_CONSTANT && instruction->extension == EXTENSION_XBEGIN))
        return X86_BRANCHES_OTHER;
    if (form == 'r' || form == 'R')
        return X86_BRANCHES;
    if (opcode == INDIRECT && (near_or_far == EXTENSION_CALL || near_or_far == EXTENSION_JUMP))
        return near_or_far == EXTENSION_CALL ? X86_CALLS_INDIRECTLY : X86_JUMPS_INDIRECTLY;
    for (size_t i = 0; i < COUNT_OF(ENDS); i++)
        if (opcode == ENDS[i])
            return X86_ENDS;
    return X86_GOES_ON;
}

struct x86_instruction x86_decode(struct text code)
{
    struct decoder decoder = {{code.data, min_size(code.size, X86_SIZE_MAX)},
                              .result.base = X86_NO_MEMORY};
    struct x86_instruction *result = &decoder.result;
    take_prefixes(&decoder);
    char form = take_opcode(&decoder);
    if (strchr("mBZDt", form))
        take_modrm(&decoder);
    result->flow = flow_of(result, form);
    size_t size = immediate_size(&decoder, form);
    if (x86_is_direct(result))
        result->distance = take_signed(&decoder, size);
    else
        decoder.at += size;
    result->size = decoder.at;
    /* Intel and AMD disagree on a jump with an operand of 16 bits. */
    if (form == 'x' || decoder.at > decoder.code.size ||
        (x86_is_direct(result) && decoder.short_operands))
        return (struct x86_instruction){.base = X86_NO_MEMORY};
    return *result;
}
