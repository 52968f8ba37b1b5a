/* Any bytes as the start of a function: decoded, moved, and the moved code decoded again. Also as a
 * symbol, for the names of --time. */
#include "symbols/x86.h"

#include "sources/timing/match.h"
#include "sources/timing/moving.h"
#include "tests/fuzz/fuzz.h"

static bool goes_on(const struct x86_instruction *instruction)
{
    return instruction->flow == X86_GOES_ON || instruction->flow == X86_BRANCHES;
}

/* Moved code ends by leaving, calls nothing, and has exactly its relative operands marked. */
static void check_moved(const struct patch *patch)
{
    uint64_t distances = 0;
    struct x86_instruction each;
    size_t at = 0;
    do {
        each = x86_decode((struct text){(const char *)patch->code + at, PATCH_CODE_MAX - at});
        CHECK(each.size && each.flow != X86_CALLS && each.flow != X86_CALLS_INDIRECTLY);
        if (each.base == X86_RIP)
            distances |= 1ULL << (at + each.modrm_at + 1);
        at += each.size;
        if (x86_is_direct(&each))
            distances |= 1ULL << (at - sizeof(int32_t));
    } while (goes_on(&each));
    CHECK(distances == patch->distances);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct x86_instruction first = x86_decode((struct text){data, size});
    CHECK(first.size <= min_size(size, X86_SIZE_MAX));
    if (first.size) {
        CHECK_EQUAL(x86_decode((struct text){data, first.size}).size, first.size);
        CHECK_EQUAL(x86_decode((struct text){data, first.size - 1}).size, 0);
    }
    struct patch patch = {0};
    if (size >= PATCH_BYTES &&
        !moving_write(&patch, (struct text){data, size}, 1 + (uint8_t)data[size - 1] % size))
        check_moved(&patch);

    /* C++ names are left out, as libstdc++ reads those. */
    char *symbol = text_copy((struct text){data, size});
    struct wanted any = match_prepare(text_of("*a*::*"));
    if (strncmp(symbol, "_Z", 2) != 0)
        match_symbol(&any, text_of(symbol));
    free(symbol);
    return 0;
}
