/* The table of timed functions, as data. */
#include "common/hooks.h"

#define HOOK_ROW(symbol, name, library, op, shape, since) {#symbol, #name, op, shape, since},
const struct hook HOOKS[HOOK_COUNT] = {HOOK_TABLE(HOOK_ROW)};

int64_t hook_size(const struct hook *hook, uint64_t second_argument)
{
    switch (hook->shape) {
    case SHAPE_OUT_SIZE32:
        return (uint32_t)second_argument;
    case SHAPE_ADDR_SIZE:
    case SHAPE_OUT_SIZE:
        return second_argument <= INT64_MAX / 2 ? (int64_t)second_argument : -1;
    default:
        return -1;
    }
}
