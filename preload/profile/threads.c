/* Starts and stops sampling with each thread, and gives it a signal stack: the thread may be
 * running a coroutine whose own stack has no room for a signal. A signal stack that the program
 * installs takes its place. */
#include <errno.h>
#include <pthread.h>

#include "common/sys.h"
#include "preload/core/libc.h"
#include "preload/profile/sampling.h"

/* The program's own SA_ONSTACK handlers run there too. Only the pages in use take memory. */
#define STACK_BYTES (256 << 10)
#define LEAST_STACK_BYTES 8192 /* for the kernel's frame and the handler */

/* Travels to a new thread at the far end of its signal stack. */
struct start {
    void *(*function)(void *);
    void *argument;
    bool seems_blocked;
};

static PER_THREAD void *own_stack;

static void *map_stack(void)
{
    return sys_map(STACK_BYTES, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);
}

/* To be called whenever the thread's signal stack may have changed. */
static void check_stack(void)
{
    stack_t current;
    if (!own_stack || sys_call(SYS_sigaltstack, NULL, &current) != 0)
        return;
    if (current.ss_flags & SS_DISABLE)
        sys_call(SYS_sigaltstack, (&(stack_t){.ss_sp = own_stack, .ss_size = STACK_BYTES}), NULL);
    else if (current.ss_size < LEAST_STACK_BYTES)
        profile_stop("its signal stack is too small");
}

EXPORT int sigaltstack(const stack_t *stack, stack_t *before)
{
    int result = NEXT(sigaltstack)(stack, before);
    if (result == 0 && before && own_stack && before->ss_sp == own_stack)
        *before = (stack_t){.ss_flags = SS_DISABLE};
    if (result == 0 && stack && sampling_is_on())
        check_stack();
    return result;
}

bool threads_start(void)
{
    own_stack = map_stack();
    check_stack();
    return own_stack;
}

static void end_thread(void *stack)
{
    sampling_stop_thread();
    own_stack = NULL;
    stack_t current;
    if (sys_call(SYS_sigaltstack, NULL, &current) == 0 &&
        (current.ss_sp != stack ||
         sys_call(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0))
        sys_call(SYS_munmap, stack, STACK_BYTES);
}

/* A key whose destructor is end_thread, plus 1; or 0 if there is none to be had. */
static pthread_key_t ending_key(void)
{
    static _Atomic pthread_key_t known;
    pthread_key_t key;
    if (!known && NEXT(pthread_key_create)(&key, end_thread) == 0)
        atomic_compare_exchange_strong(&known, &(pthread_key_t){0}, key + 1);
    return known;
}

static void *begin_thread(void *stack)
{
    struct start start = *(struct start *)stack;
    NEXT(pthread_setspecific)(ending_key() - 1, stack);
    own_stack = stack;
    signals_seems_blocked = start.seems_blocked;
    check_stack();
    sampling_start_thread();
    errno = 0;
    return start.function(start.argument);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument)
{
    profile_start(); /* another library's constructor may start threads before the shim's has run */
    int saved_errno = errno;
    struct start *start = sampling_is_on() && ending_key() ? map_stack() : NULL;
    errno = saved_errno;
    if (!start)
        return NEXT(pthread_create)(thread, attributes, function, argument);
    *start = (struct start){function, argument, signals_seems_blocked};
    int error = NEXT(pthread_create)(thread, attributes, begin_thread, start);
    if (error)
        sys_call(SYS_munmap, start, STACK_BYTES);
    return error;
}
