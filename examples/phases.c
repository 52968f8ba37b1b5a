/* A benchmark in three phases that allocates, frees and trims. Freeing many small blocks does not
 * lower RSS; malloc_trim does, and benchline shows what that cost:
 *
 *     benchline --phase '^== (\w+)' build/examples/phases */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BLOCK_BYTES 4080 /* with malloc's header, one page */
#define BLOCKS (300 * 256)

static unsigned char *blocks[BLOCKS + 1];

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static unsigned long work(size_t first, size_t count, double for_seconds)
{
    unsigned long rounds = 0;
    for (double end = seconds() + for_seconds; seconds() < end; rounds++) {
        unsigned char *block = blocks[first + rounds % count];
        for (size_t i = 1; i < BLOCK_BYTES; i++)
            block[i] = (unsigned char)(block[i] * 31 + block[i - 1]);
    }
    return rounds;
}

int main(void)
{
    puts("== load");
    for (size_t i = 0; i <= BLOCKS; i++) {
        blocks[i] = malloc(BLOCK_BYTES);
        if (!blocks[i])
            return 1;
        memset(blocks[i], (int)(i % 251), BLOCK_BYTES);
    }

    puts("== solve");
    printf("solved rounds=%lu\n", work(0, BLOCKS, 0.8));

    puts("== verify");
    for (size_t i = 0; i < BLOCKS;
         i++) /* the last block stays, and keeps the heap from shrinking */
        free(blocks[i]);
    work(BLOCKS, 1, 0.2);
    puts("freed the input");
    malloc_trim(0);
    puts("trimmed");
    work(BLOCKS, 1, 0.4);
    return 0;
}
