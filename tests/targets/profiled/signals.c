/* Does, while it uses the CPU, what a profiler's signal could spoil. The argument chooses what. It
 * prints what it has seen, which must be the same with and without --profile. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

static volatile unsigned long sink;
static volatile sig_atomic_t handled;
static char *stack_end;

static long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static __attribute__((noinline)) void burn(void)
{
    for (long end = cpu_ms() + 100; cpu_ms() < end;)
        for (int i = 0; i < 100000; i++)
            sink += 1;
}

static void count(int number)
{
    handled += number != 0;
}

static void *show_mask(void *unused)
{
    sigset_t mask;
    sigset_t none;
    burn();
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    sigemptyset(&none);
    int waited = sigtimedwait(&mask, NULL, &(struct timespec){0});
    int polled = ppoll(NULL, 0, &(struct timespec){0, 1000}, &none);
    printf("blocked %d, sigtimedwait %d, ppoll %d\n", sigismember(&mask, SIGURG), waited, polled);
    return unused;
}

static void block_all(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
}

static void masks(void)
{
    pthread_t thread;
    block_all();
    show_mask(NULL);
    pthread_create(&thread, NULL, show_mask, NULL);
    pthread_join(thread, NULL);
}

static void awaited(void)
{
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    block_all();
    burn();
    kill(getpid(), SIGURG);
    printf("got %d\n", sigtimedwait(&urgent, NULL, &(struct timespec){5, 0}));
}

static void reset(void)
{
    struct sigaction action;
    stack_t stack;
    sigaction(SIGURG, NULL, &action);
    sigaltstack(NULL, &stack);
    printf("default %d, stack %d\n", action.sa_handler == SIG_DFL, stack.ss_flags);
    for (int number = 1; number < 32; number++)
        signal(number, SIG_DFL);
    signal(SIGURG, SIG_IGN);
    burn();
    printf("ignored %d\n", signal(SIGURG, SIG_DFL) == SIG_IGN);
}

static void handler(void)
{
    burn();
    signal(SIGURG, count);
    burn();
    raise(SIGURG);
    printf("handled %d\n", handled);
}

static void sigprof(void)
{
    signal(SIGPROF, count);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    burn();
    printf("its own profiler works: %d\n", handled > 0);
}

static void *drain(void *fd)
{
    static char block[1 << 16];
    while (read(*(int *)fd, block, sizeof block) > 0)
        continue;
    return NULL;
}

static void calls(void)
{
    static char block[4 << 20];
    int ends[2];
    int failures = pipe(ends);
    pthread_t reader;
    pthread_create(&reader, NULL, drain, &ends[0]);
    for (long end = cpu_ms() + 100; cpu_ms() < end;) {
        failures += write(ends[1], block, sizeof block) != sizeof block;
        failures += nanosleep(&(struct timespec){0, 1000}, NULL) != 0;
    }
    burn();
    close(ends[1]);
    pthread_join(reader, NULL);
    printf("failures %d\n", failures);
}

static void coroutine(void)
{
    enum { PAGE = 4096, USABLE = 1024 };
    static ucontext_t inner;
    static ucontext_t outer;
    char *pages = mmap(NULL, 2 * (size_t)PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE);
    cpu_ms(); /* binding it takes more stack */
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = pages + PAGE, .ss_size = USABLE};
    inner.uc_link = &outer;
    makecontext(&inner, burn, 0);
    swapcontext(&outer, &inner);
    puts("returned");
}

static void small_stack(void)
{
    static char stack[2048];
    burn();
    printf("%d\n", sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL));
    burn();
}

/* Leaves no room for a second signal. */
static void fill_stack(int number)
{
    volatile char *rest = __builtin_alloca((char *)__builtin_frame_address(0) - stack_end - 1024);
    *rest = (char)number;
    burn();
}

static void busy_handler(void)
{
    enum { PAGE = 4096, SIZE = 4 * PAGE };
    stack_end =
        (char *)mmap(NULL, PAGE + SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
    mprotect(stack_end, SIZE, PROT_READ | PROT_WRITE);
    burn();
    stack_t earlier;
    sigaltstack(&(stack_t){.ss_sp = stack_end, .ss_size = SIZE}, &earlier);
    struct sigaction action = {.sa_handler = fill_stack, .sa_flags = SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    sigaltstack(&earlier, NULL);
    sigaction(SIGUSR1, NULL, &action);
    printf("in its mask %d\n", sigismember(&action.sa_mask, SIGURG));
}

static void children(void)
{
    if (!fork()) {
        burn();
        execlp("echo", "echo", "from the child", NULL);
    }
    int status;
    printf("%d\n", wait(&status) > 0 ? status : -errno);
}

static void *leave(void *unused)
{
    pthread_exit(unused);
}

static void many_threads(void)
{
    for (int i = 0; i < 5000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, leave, NULL);
        pthread_join(thread, NULL);
    }
    FILE *maps = fopen("/proc/self/maps", "r");
    int mappings = 0;
    for (int c; (c = getc(maps)) != EOF;)
        mappings += c == '\n';
    printf("few mappings: %d\n", mappings < 200);
    pthread_t last;
    pthread_create(&last, NULL, show_mask, NULL);
    pthread_join(last, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } CASES[] = {{"masks", masks},
                 {"awaited", awaited},
                 {"reset", reset},
                 {"handler", handler},
                 {"sigprof", sigprof},
                 {"calls", calls},
                 {"coroutine", coroutine},
                 {"small_stack", small_stack},
                 {"children", children},
                 {"many_threads", many_threads},
                 {"busy_handler", busy_handler}};
    for (size_t i = 0; argc > 1 && i < sizeof CASES / sizeof *CASES; i++)
        if (!strcmp(argv[1], CASES[i].name))
            CASES[i].run();
    return 0;
}
