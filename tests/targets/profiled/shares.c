/* Spends known amounts of CPU time. Each argument is KIND=MILLISECONDS, or `==NAME` to print that
 * line, `+NAME` to begin a marked phase, or `-` to end it. With a leading `&`, a kind runs in a
 * thread of its own. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "benchline.h"

#define KIND static __attribute__((noinline)) void
#define BLOCK (4 << 20)

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void mix(void)
{
    for (int i = 0; i < 400000; i++)
        sink = sink * 31 + 7;
}

KIND compute(void)
{
    for (int i = 0; i < 400000; i++)
        sink += 3;
}

KIND other(void)
{
    for (int i = 0; i < 400000; i++)
        sink ^= 5;
}

KIND inlining(void)
{
    mix();
}

KIND faults(void)
{
    volatile char *block =
        mmap(NULL, BLOCK / 4, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int at = 0; at < BLOCK / 4; at += 4096)
        block[at] = 1;
    munmap((void *)block, BLOCK / 4);
}

KIND reading(void)
{
    static __thread char *block;
    static __thread int fd;
    fd = fd ? fd : open("/dev/urandom", O_RDONLY);
    block = block ? block : malloc(BLOCK);
    sink += (unsigned long)read(fd, block, BLOCK / 16);
}

KIND copying(void)
{
    static char from[BLOCK];
    static char to[BLOCK];
    static volatile size_t size = BLOCK;
    memcpy(to, from, size);
    from[sink++ % BLOCK] = to[1];
}

static long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static __attribute__((noinline)) void *spend(void *argument)
{
    static const struct {
        const char *name;
        void (*step)(void);
    } KINDS[] = {{"compute=", compute}, {"other=", other},     {"inlining=", inlining},
                 {"faults=", faults},   {"reading=", reading}, {"copying=", copying}};
    const char *word = argument;
    long end = cpu_ms() + strtol(strchr(word, '=') + 1, NULL, 10);
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++)
        while (!strncmp(word, KINDS[i].name, strlen(KINDS[i].name)) && cpu_ms() < end)
            KINDS[i].step();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[argc];
    int started = 0;
    for (int i = 1; i < argc; i++) {
        if (argv[i][0] == '=')
            puts(argv[i]);
        else if (argv[i][0] == '+')
            benchline_begin(argv[i] + 1);
        else if (argv[i][0] == '-')
            benchline_end();
        else if (argv[i][0] == '&')
            pthread_create(&threads[started++], NULL, spend, argv[i] + 1);
        else
            spend(argv[i]);
    }
    while (started)
        pthread_join(threads[--started], NULL);
    return 0;
}
