/* For `make bench`: calls a small function in as many threads as the argument says, and prints the
 * CPU time that a call took, in picoseconds. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CALLS 2000000L
#define THREADS_MAX 8

__attribute__((noinline, weak)) long hot(long value)
{
    volatile long kept = value; /* uftrace skips a function with no frame */
    return kept * 3 + kept;
}

static void *call(void *unused)
{
    for (long i = 0; i < CALLS; i++)
        hot(i);
    return unused;
}

int main(int count, char **words)
{
    pthread_t threads[THREADS_MAX];
    long wanted = count > 1 ? strtol(words[1], NULL, 10) : 0;
    if (wanted < 1 || wanted > THREADS_MAX)
        return 2;
    clock_t start = clock();
    for (long i = 0; i < wanted; i++)
        pthread_create(&threads[i], NULL, call, NULL);
    for (long i = 0; i < wanted; i++)
        pthread_join(threads[i], NULL);
    printf("%.0f\n", (double)(clock() - start) * 1e12 / CLOCKS_PER_SEC / (double)(wanted * CALLS));
    return 0;
}
