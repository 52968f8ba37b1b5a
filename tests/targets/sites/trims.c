/* Trims from known places. A comment names each line that a test looks for. */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int done;

__attribute__((noinline)) static void after_batch(void)
{
    done += malloc_trim(0); /* after_batch */
}

__attribute__((always_inline)) static inline void inlined(void)
{
    done += malloc_trim(0); /* inlined */
}

__attribute__((noinline)) static void descend(int depth)
{
    volatile char large[4096] = {0};
    if (depth)
        descend(depth - 1);
    else
        done += malloc_trim(0); /* descend */
    done += large[0];
}

static void on_signal(int number)
{
    done += number + malloc_trim(0); /* NOLINT: raise makes it safe */
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "delete"))
        unlink(argv[0]);
    for (int i = 0; i < (strcmp(mode, "burst") ? 3 : 20000); i++)
        after_batch(); /* main */
    inlined();
    if (!strcmp(mode, "odd")) {
        descend(200);
        signal(SIGUSR1, on_signal);
        raise(SIGUSR1);
    }
    puts("done");
    return 0;
}
