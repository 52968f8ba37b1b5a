/* The tables of ops and of timed functions, as data. */
#include "common/hooks.h"

#define OP_ROW(id, name, cause, bytes, returns_error) {name, cause, bytes, returns_error},
const struct op OPS[OP_COUNT] = {OP_TABLE(OP_ROW)};

#define HOOK_ROW(symbol, name, library, op, shape, since) {#symbol, #name, op, shape, since},
const struct hook HOOKS[HOOK_COUNT] = {HOOK_TABLE(HOOK_ROW)};
