/* Leaves a pin that hangs, in the way that the first argument names, and then makes 100 calls from
 * a deeper frame: pins, or with a second argument allocations. With -DLIBRARY it is the driver. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define KEPT __attribute__((noinline))
enum { HANGS = 17 };

int cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags);
int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags);

#if defined(LIBRARY) || defined(WHOLE)
KEPT int cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags)
{
    return bytes == HANGS ? raise(SIGALRM) : !memory || flags;
}

KEPT int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    return !(*memory = malloc(bytes)) || flags;
}
#endif

#ifndef LIBRARY
static const char *how;
static sigjmp_buf point;
static ucontext_t context;
static volatile int left;
static char page[4096];

static void leave(int number)
{
    left = number;
    if (!strcmp(how, "siglongjmp"))
        siglongjmp(point, 1);
    else if (!strcmp(how, "longjmp"))
        longjmp(point, 1);
    else if (!strcmp(how, "_longjmp"))
        _longjmp(point, 1); // NOLINT: it is what is being tested
    else if (!strcmp(how, "setcontext"))
        setcontext(&context); // NOLINT
}

/* The unused arrays leave the abandoned frames as they were. */
static KEPT void hang(void)
{
    volatile char gap[8192];
    gap[0] = (char)cuMemHostRegister_v2(page, HANGS, 0);
}

static KEPT int work(int allocates)
{
    volatile char gap[65536];
    void *memory;
    gap[0] = (char)(allocates ? cuMemHostAlloc(&memory, 1, 0) : cuMemHostRegister_v2(page, 1, 0));
    return gap[0];
}

int main(int argc, char **argv)
{
    how = argv[1];
    signal(SIGALRM, leave);
    getcontext(&context);
    if (getenv("DIRECTLY")) { /* the jump then lands where the call would have returned */
        if (!sigsetjmp(point, 1))
            cuMemHostRegister_v2(page, HANGS, 0);
    } else if (!left) {
        if (!sigsetjmp(point, 1))
            hang();
    }
    for (int i = 0; i < 100; i++)
        if (work(argc > 2))
            return 1;
    return 0;
}
#endif
