/* A coroutine that tail-calls malloc_trim, on a stack with a guard page above it. */
#include <malloc.h>
#include <sys/mman.h>
#include <ucontext.h>

#define STACK_BYTES (1 << 18)

static void trim(void)
{
    malloc_trim(0);
}

int main(void)
{
    static ucontext_t outer;
    static ucontext_t inner;
    void *stack =
        mmap(NULL, STACK_BYTES + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mprotect(stack, STACK_BYTES, PROT_READ | PROT_WRITE) != 0 || getcontext(&inner) != 0)
        return 1;
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    inner.uc_link = &outer;
    makecontext(&inner, trim, 0);
    return swapcontext(&outer, &inner);
}
