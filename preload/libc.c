/* Finds and keeps the next definition of each libc function that the shim interposes. */
#include "preload/libc.h"

#include <stdatomic.h>

#include "preload/symbols.h"

#define LIBC_NAME(name) #name,
static const char NAMES[][16] = {LIBC_FUNCTIONS(LIBC_NAME)};
#define CHECK_FIT(name) _Static_assert(sizeof #name <= sizeof *NAMES, #name " is too long");
LIBC_FUNCTIONS(CHECK_FIT)

static void *_Atomic found[LIBC_FUNCTION_COUNT];

void *libc_next(enum libc_function function)
{
    if (!found[function])
        found[function] = symbols_next(NAMES[function], NULL).address;
    return found[function];
}
