/* The work that `make bench` measures. The first argument picks it, and numbers follow. */
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <benchline.h>

static long number;
static long second_number;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void spin_us(long microseconds)
{
    for (long end = now_ns() + microseconds * 1000; now_ns() < end;)
        continue;
}

static void lines(void)
{
    for (long i = 0; i < number; i++)
        printf("step %ld done in %.3f ms\n", i, (double)(i % 1000) * 0.37);
}

static char block[1 << 16];

static void zeros(void)
{
    for (long i = 0; i < number * 16; i++)
        if (write(STDOUT_FILENO, block, sizeof block) < 0)
            exit(1);
}

static void text(void)
{
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = (char)(i % 128 == 127 ? '\n' : 'a' + i % 26);
    zeros();
}

/* Calls too far apart to be a burst. Prints the mean nanoseconds inside one. */
static void spaced(void)
{
    long inside = 0;
    for (long i = 0; i < number; i++) {
        spin_us(150);
        long start = now_ns();
        malloc_trim(0);
        inside += now_ns() - start;
    }
    printf("%ld\n", inside / number);
}

static void stamps(void)
{
    char clock[32];
    snprintf(clock, sizeof clock, "%ld", now_ns());
    benchline_mark(clock);
    for (long i = 0; i < number; i++) {
        spin_us(second_number);
        printf("%ld\n", now_ns());
    }
}

static void compute(void)
{
    uint64_t state = 1;
    for (long i = 0; i < number * 1000000; i++)
        state = (state ^ state >> 7) * 0x9e3779b97f4a7c15;
    printf("%d\n", (int)(state & 1));
}

static void allocate(void)
{
    static void *held[4096];
    for (unsigned long i = 0; i < (unsigned long)number * 1000000; i++) {
        free(held[i * 2654435761U % 4096]);
        held[i * 2654435761U % 4096] = malloc(16 + i * 40503 % 1000);
    }
}

static void *wait_for_stdin(void *unused)
{
    char byte;
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
    _exit(0);
    return unused;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

/* Stays busy until stdin ends. */
static void work_on(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, wait_for_stdin, NULL);
    puts("ready");
    fflush(stdout);
    spin_us(3600L * 1000000);
}

static void rest(void)
{
    puts("ready");
    fflush(stdout);
    wait_for_stdin(NULL);
}

/* The floor for any sampler: wakes every 10 ms to do nothing, until stdin ends. */
static void wake(void)
{
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 10) == 0)
        continue;
}

static void hold(void)
{
    if (mmap(NULL, (size_t)number << 20, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED)
        work_on();
}

static void processes(void)
{
    for (long i = 1; i < number; i++)
        if (fork() == 0)
            wait_for_stdin(NULL);
    work_on();
}

static void threads(void)
{
    pthread_t thread;
    for (long i = 2; i < number; i++)
        pthread_create(&thread, NULL, idle, NULL);
    work_on();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } MODES[] = {
        {"lines", lines},   {"zeros", zeros},         {"text", text},         {"spaced", spaced},
        {"stamps", stamps}, {"compute", compute},     {"allocate", allocate}, {"sleep", rest},
        {"hold", hold},     {"processes", processes}, {"threads", threads},   {"wake", wake},
    };
    number = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    second_number = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof MODES / sizeof *MODES; i++)
        if (!strcmp(argv[1], MODES[i].name))
            MODES[i].run();
    return 0;
}
