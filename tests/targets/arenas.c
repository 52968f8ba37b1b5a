/* Six threads take turns to fill 8 MiB of heap and free all but its top. Each keeps its arena until
 * all are done. The program then waits for the end of its input. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define THREADS 6
#define BLOCKS 2048

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t all_done;
static char *volatile blocks[BLOCKS];

static void *serve(void *unused)
{
    pthread_mutex_lock(&turn);
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = memset(malloc(4096), 1, 4096);
    for (int i = 0; i < BLOCKS - 1; i++)
        free(blocks[i]);
    pthread_mutex_unlock(&turn);
    pthread_barrier_wait(&all_done);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&all_done, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, serve, NULL);
    pthread_barrier_wait(&all_done);
    char byte;
    return read(0, &byte, 1) < 0;
}
