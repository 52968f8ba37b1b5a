/* Things that a program does to its heap. Those that wait end with their stdin. */
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define BLOCK 32768

static void *volatile kept;

static void *touched(size_t size)
{
    kept = memset(malloc(size), 1, size);
    return kept;
}

/* With `release`, frees it all again, beneath a block that stays. */
static void fill(size_t mib, int release)
{
    void **last = NULL;
    for (size_t i = 0; i < mib * MIB / BLOCK; i++) {
        void **block = touched(BLOCK);
        *block = last;
        last = block;
    }
    touched(BLOCK);
    for (void **next; release && last; last = next) {
        next = *last;
        free(last);
    }
}

static void *churn(void *rounds)
{
    for (long i = 0; i < (long)rounds; i++)
        free(touched(40 * MIB));
    return NULL;
}

static void *allocate_for_ever(void *unused)
{
    for (size_t i = 0;; i++)
        free(kept = malloc(2000 + i % 5000));
    return unused;
}

static int fork_among_threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, allocate_for_ever, NULL);
    for (int i = 0, status; i < 300; i++) {
        if (fork() == 0)
            exit(!touched(BLOCK));
        if (wait(&status) < 0 || status)
            return 1;
    }
    return 0;
}

/* A thread that had the signal unblocked would take it, and end the process. */
static int wait_for_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGTERM);
    usleep(50000);
    return sigwaitinfo(&set, NULL) != SIGTERM;
}

static void leave(int signal_number)
{
    exit(signal_number != SIGALRM);
}

static ssize_t await_alarm(void *cookie, const char *bytes, size_t size)
{
    (void)cookie, (void)bytes, (void)size;
    ualarm(60000, 0);
    for (;;)
        pause();
}

/* malloc_stats prints while it has an arena locked, so the handler finds it so. */
static int exit_in_handler(void)
{
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = await_alarm});
    setvbuf(stderr, NULL, _IONBF, 0);
    touched(8 * MIB);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = leave}, NULL);
    malloc_stats();
    return 1;
}

static int fork_workers(void)
{
    fill(128, 0);
    for (int i = 0; i < 4; i++)
        if (fork() == 0)
            exit(!touched(8 * MIB) || getchar() != EOF);
    while (wait(NULL) > 0)
        continue;
    return 0;
}

/* So many free chunks make a reading costly. */
static void free_most(void)
{
    static void *blocks[1 << 20];
    for (size_t i = 0; i < 1 << 20; i++)
        blocks[i] = touched(136);
    for (size_t i = 0; i < 1 << 20; i++)
        if (i % 8)
            free(blocks[i]);
}

static void *allocate_once(void *unused)
{
    free(kept = malloc(40 * MIB));
    return unused;
}

/* Prints how much of its stack a thread takes to make and free a large block. */
static int measure_stack(void)
{
    static _Alignas(4096) char stack[1 << 18];
    pthread_attr_t attributes;
    pthread_t thread;
    size_t unused = 0;
    allocate_once(NULL);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memset(stack, 1, sizeof stack), sizeof stack);
    pthread_create(&thread, &attributes, allocate_once, NULL);
    pthread_join(thread, NULL);
    while (stack[unused] == 1)
        unused++;
    return printf("%zu\n", sizeof stack - unused) < 0;
}

int main(int argc, char **argv)
{
    const char *mode = argv[argc - 1];
    if (!strcmp(mode, "churn"))
        return churn((void *)20) != NULL;
    if (!strcmp(mode, "forks"))
        return fork_among_threads();
    if (!strcmp(mode, "stack"))
        return measure_stack();
    if (!strcmp(mode, "fragments")) {
        free_most();
        return getchar() != EOF;
    }
    if (!strcmp(mode, "workers"))
        return fork_workers();
    if (!strcmp(mode, "exit_in_handler"))
        return exit_in_handler();
    if (!strcmp(mode, "signal"))
        return wait_for_signal();
    if (!strcmp(mode, "unshare")) /* which a process with two threads may not do */
        return unshare(CLONE_THREAD) != 0;
    if (!strcmp(mode, "pthread_exit"))
        pthread_exit(NULL);
    if (!strcmp(mode, "child") && fork() > 0)
        return wait(NULL) < 0;
    fill(128, !strcmp(mode, "held") || !strcmp(mode, "fresh") || !strcmp(mode, "trimmed"));
    if (!strcmp(mode, "trimmed"))
        malloc_trim(0);
    if (!strcmp(mode, "fresh")) { /* RSS comes back, but in other pages */
        malloc_trim(0);
        kept = mmap(NULL, 128 * MIB, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        return malloc_trim(0) < 0;
    }
    return getchar() != EOF;
}
