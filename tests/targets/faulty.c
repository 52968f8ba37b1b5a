/* Trims, then commits a fault for a sanitizer to report: a race, or a use after free. */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int shared;

static void *race(void *written)
{
    shared = 1;
    __atomic_store_n((int *)written, 1, __ATOMIC_RELAXED);
    return NULL;
}

int main(void)
{
    static int written;
    puts("before the fault");
    fflush(stdout);
    malloc_trim(0);
    pthread_t thread;
    pthread_create(&thread, NULL, race, &written);
    while (!__atomic_load_n(&written, __ATOMIC_RELAXED))
        usleep(1000);
    shared = 2;
    pthread_join(thread, NULL);
#ifdef __SANITIZE_ADDRESS__
    char *volatile freed = malloc(1);
    free(freed);
    return *freed;
#endif
    return 0;
}
