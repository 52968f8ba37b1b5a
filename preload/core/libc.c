/* Finds and keeps the next definition of each libc function that the shim interposes. */
#include "preload/core/libc.h"

#include <errno.h>
#include <stdatomic.h>

#include "preload/core/shim.h"
#include "preload/core/symbols.h"

#define LIBC_NAME(name) #name,
static const char *const NAMES[] = {LIBC_FUNCTIONS(LIBC_NAME)};

static void *_Atomic found[LIBC_FUNCTION_COUNT];

/* musl has no checking longjmp, and gives a program that asks for NAME64 the plain NAME. With the
 * shim's export in front, it no longer does that itself. */
static void *find_twin(enum libc_function function)
{
    return function == LIBC___longjmp_chk ? libc_next(LIBC_longjmp)
           : function == LIBC_fopen64     ? libc_next(LIBC_fopen)
           : function == LIBC_freopen64   ? libc_next(LIBC_freopen)
                                          : NULL;
}

/* A miss is not kept, as the library may yet be loaded. */
static void *find(enum libc_function function)
{
    if (!found[function]) {
        void *address = symbols_next(NAMES[function], NULL).address;
        found[function] = address ? address : find_twin(function);
    }
    return found[function];
}

static long fail_with_minus_one(void)
{
    errno = ENOSYS;
    return -1;
}

static long fail_with_zero(void)
{
    errno = ENOSYS;
    return 0;
}

/* Of the functions that fail with NULL or 0, only libdl's can be absent: before glibc 2.34. */
static bool fails_with_zero(enum libc_function function)
{
    return string_after(NAMES[function], "dl");
}

void *libc_next(enum libc_function function)
{
    void *address = find(function);
    if (address)
        return address;
    return fails_with_zero(function) ? (void *)fail_with_zero : (void *)fail_with_minus_one;
}

bool libc_has(enum libc_function function)
{
    return find(function);
}
