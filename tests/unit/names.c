/* Symbols as people write them, and symbols that are none. */
#include "symbols/names.h"

#include "tests/unit/check.h"

// clang-format off
static const char *const NAMES[][2] = {
    {"main", "main"},
    {"solve.cold", "solve"},
    {"solve.constprop.0", "solve"},
    {"_ZN6prover6commitEv", "prover::commit"},
    {"_ZN6prover4PoolIlE7releaseERKl", "prover::Pool::release"},
    {"_Z5stageIiEvPT_m", "stage"},
    {"_ZN15linear_operator5applyIdEEvT_", "linear_operator::apply"},
    {"_Z14apply_operatorIdEvT_", "apply_operator"},
    {"_ZN9operators1fIiEEvv", "operators::f"},
    {"_ZN6MatrixmlERKS_", "Matrix::operator*"},
    {"_ZN6prover4PoolD2Ev", "prover::Pool::~Pool"},
    {"_ZN5trims6prover4Pool7release17h0123456789abcdefE", "trims::prover::Pool::release"},
};
// clang-format on

static void survives_damage(void)
{
    struct buffer symbol = {0};
    struct buffer name = {0};
    buffer_puts(&symbol, ONE_OF(NAMES)[0]);
    symbol.data[below((int64_t)symbol.size)] = "_ZNE19$.<(I"[below(11)];
    symbol.size = 1 + (size_t)below((int64_t)symbol.size);
    names_readable(&name, buffer_text(&symbol));
    CHECK(name.size < 200);
    buffer_free(&symbol);
    buffer_free(&name);
}

int main(void)
{
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        struct buffer name = {0};
        names_readable(&name, text_of(NAMES[i][0]));
        puts(buffer_string(&name));
        CHECK(text_is(buffer_text(&name), NAMES[i][1]));
        buffer_free(&name);
    }
    for_seeds(2000, survives_damage);
    return 0;
}
