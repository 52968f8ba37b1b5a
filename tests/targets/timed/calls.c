/* Functions for --time, and the ways to call them and to leave them that a hook could break. The
 * argument picks one. Each prints what it computed. */
#include <complex.h>
#include <dlfcn.h>
#include <errno.h>
#include <immintrin.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* A weak function can be replaced, so the compiler keeps every call to it. */
#define KEPT __attribute__((noinline, weak))
#define ROUNDS 1000
#define THREADS 8
#define SLOW_US 2000 /* enough for a record, which takes the hook through its slow path */

static char **arguments;
static volatile long sink;

KEPT long step(long value)
{
    return value * 3 + 1;
}

static long steps(long count)
{
    long sum = 0;
    for (long i = 0; i < count; i++)
        sum += step(i);
    return sum;
}

static void plain(void)
{
    errno = EDOM;
    long sum = steps(ROUNDS);
    printf("%ld %d\n", sum, errno);
}

static jmp_buf landing;

KEPT long leap(long value)
{
    if (value % 2)
        longjmp(landing, 1);
    return value;
}

static void jumps(void)
{
    for (volatile long i = 0; i < ROUNDS; i++)
        if (!setjmp(landing))
            sink += leap(i);
    printf("%ld\n", sink);
}

KEPT void block(void)
{
    pause();
    sink++;
}

static void clean_up(void *text)
{
    puts(text);
}

static void *blocker(void *unused)
{
    pthread_cleanup_push(clean_up, "cleaned up");
    block();
    pthread_cleanup_pop(0);
    return unused;
}

static void cancellation(void)
{
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, NULL, blocker, NULL);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        printf("%d\n", result == PTHREAD_CANCELED);
    }
}

static ucontext_t contexts[2];

KEPT long take_turn(int side, long value)
{
    swapcontext(&contexts[side], &contexts[!side]);
    return value + side;
}

static void coroutine(void)
{
    for (long i = 0;; i++)
        sink += take_turn(1, i);
}

static void coroutines(void)
{
    static char stack[1 << 16];
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&contexts[1], coroutine, 0);
    long sum = 0;
    for (long i = 0; i < ROUNDS; i++)
        sum += take_turn(0, i);
    printf("%ld %ld\n", sum, sink);
}

KEPT long descend(long depth) // NOLINT(misc-no-recursion)
{
    if (!depth)
        return usleep(10 * SLOW_US);
    long below = descend(depth - 1);
    sink = below;
    return below + depth;
}

static void recursion(void)
{
    printf("%ld\n", descend(ROUNDS - 1));
}

long pong(long left, long sum);

KEPT long ping(long left, long sum) // NOLINT(misc-no-recursion)
{
    return left ? pong(left - 1, sum + left) : sum;
}

KEPT long pong(long left, long sum) // NOLINT(misc-no-recursion)
{
    return ping(left, sum ^ left);
}

/* Too deep for any stack, were they calls. */
static void tail_calls(void)
{
    printf("%ld\n", ping(1000L * ROUNDS, 0));
}

struct large {
    long words[2000];
};

KEPT struct large shift(struct large given, long a, long b, long c, long d, long e, long f, long g)
{
    for (size_t i = 0; i < sizeof given.words / sizeof *given.words; i++)
        given.words[i] += (long)i * a + b * c + d * e + f * g;
    return given;
}

static void stack_arguments(void)
{
    struct large value = {{0}};
    for (long i = 0; i < ROUNDS; i++)
        value = shift(value, i, 2, 3, 4, 5, 6, i);
    printf("%ld %ld\n", value.words[0], value.words[1999]);
}

static void dawdle(void)
{
    static int calls;
    if (calls++ % 97 == 0)
        usleep(SLOW_US);
}

KEPT complex double mix_doubles(double a, double b, double c, double d, double e, double f, float g,
                                double h)
{
    dawdle();
    return a + b * c - d / e + (f * g + h) * I;
}

KEPT complex long double mix_long(long double a, long double b)
{
    dawdle();
    return a / 3 + b / 7 * I;
}

/* As wide as the build's flags allow. */
typedef double vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));

KEPT vector mix_vectors(vector a, vector b)
{
    dawdle();
    return a * 0.5 + b;
}

static void floating_point(void)
{
    enum { LANES = sizeof(vector) / sizeof(double) };
    complex long double sum = 0;
    vector lanes = {0};
    vector added = {0};
    for (int i = 0; i < ROUNDS; i++) {
        sum += mix_doubles(i, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5F, i) + mix_long(i, i + 1);
        added[i % LANES] = i;
        lanes = mix_vectors(lanes, added);
    }
    printf("%La %La\n", creall(sum), cimagl(sum));
    for (int i = 0; i < LANES; i++)
        printf("%a\n", lanes[i]);
}

KEPT double add_pairs(int pairs, ...)
{
    va_list list;
    va_start(list, pairs);
    double sum = 0;
    while (pairs--) {
        int factor = va_arg(list, int);
        sum += factor * va_arg(list, double);
    }
    va_end(list);
    return sum;
}

static void variadic(void)
{
    double sum = 0;
    for (int i = 0; i < ROUNDS; i++)
        sum += add_pairs(10, i, .1, 2, .2, 3, .3, 4, .4, 5, .5, 6, .6, 7, .7, 8, .8, 9, .9, i, 1.1);
    printf("%a\n", sum);
}

static atomic_long signals_taken;

KEPT void on_signal(int number)
{
    if (signals_taken < ROUNDS)
        signals_taken += step(number) > 0;
}

/* The signals land anywhere, the hook included. How often step ran goes to a file. */
static void signals(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    long calls = 0;
    long wrong = 0;
    for (; signals_taken < ROUNDS; calls++)
        wrong += step(calls) != calls * 3 + 1;
    signal(SIGALRM, SIG_IGN);
    FILE *file = fopen("count", "w");
    fprintf(file, "%ld\n", calls + ROUNDS);
    fclose(file);
    printf("%ld\n", wrong);
}

KEPT pid_t split(void)
{
    pid_t pid = fork();
    sink++;
    return pid;
}

static void forks(void)
{
    steps(ROUNDS);
    for (int i = 0; i < 3; i++) {
        int status;
        if (!split())
            _exit((int)(steps(ROUNDS) % 100));
        wait(&status);
        printf("%d\n", status);
    }
}

/* Loads each of the other arguments, three times over. */
static void reloading(void)
{
    for (int round = 0; round < 3; round++) {
        for (char **path = arguments; *path; path++) {
            void *library = dlopen(*path, RTLD_NOW);
            long (*run)(long) = (long (*)(long))dlsym(library, "plugin_run");
            printf("%ld\n", run(ROUNDS));
            dlclose(library);
        }
    }
}

static pthread_barrier_t barrier;

KEPT void meet(void)
{
    pthread_barrier_wait(&barrier);
    usleep(25 * SLOW_US);
    sink = 0;
}

static void *worker(void *result)
{
    meet();
    *(long *)result = steps(100L * ROUNDS);
    return NULL;
}

static void threads(void)
{
    pthread_t all[THREADS];
    long results[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&all[i], NULL, worker, &results[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(all[i], NULL);
        printf("%ld\n", results[i]);
    }
}

static void *step_once(void *unused)
{
    sink = step(1);
    return unused;
}

static void short_threads(void)
{
    for (int i = 0; i < 5 * ROUNDS; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, step_once, NULL);
        pthread_join(thread, NULL);
    }
    printf("%ld\n", sink);
}

static void killed(void)
{
    steps(ROUNDS);
    raise(SIGKILL);
}

KEPT void grow(size_t bytes)
{
    sink = (long)mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    usleep(SLOW_US);
    sink = 0;
}

static void growth(void)
{
    puts("== small");
    steps(ROUNDS);
    puts("== large");
    grow(64 << 20);
    puts("== done");
}

int main(int count, char **words)
{
    // clang-format off
#define WAY(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } WAYS[] = {WAY(plain), WAY(jumps), WAY(cancellation), WAY(coroutines), WAY(recursion),
                WAY(tail_calls), WAY(stack_arguments), WAY(floating_point), WAY(variadic),
                WAY(signals), WAY(forks), WAY(reloading), WAY(threads), WAY(short_threads),
                WAY(killed), WAY(growth)};
    // clang-format on
    arguments = words + 2;
    for (size_t i = 0; count > 1 && i < sizeof WAYS / sizeof *WAYS; i++) {
        if (!strcmp(words[1], WAYS[i].name)) {
            WAYS[i].run();
            return 0;
        }
    }
    return 2;
}
