/* Two threads take the same two locks in opposite orders, beside a pool that has nothing to do. */
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define POOL_THREADS 8

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t device = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;

static void *upload(void *unused)
{
    prctl(PR_SET_NAME, "uploader");
    for (;;) {
        pthread_mutex_lock(&cache);
        usleep(1000);
        pthread_mutex_lock(&device);
        pthread_mutex_unlock(&device);
        pthread_mutex_unlock(&cache);
    }
    return unused;
}

static void *evict(void *unused)
{
    prctl(PR_SET_NAME, "evictor");
    for (;;) {
        pthread_mutex_lock(&device);
        usleep(1000);
        pthread_mutex_lock(&cache);
        pthread_mutex_unlock(&cache);
        pthread_mutex_unlock(&device);
    }
    return unused;
}

static void *take_work(void *unused)
{
    prctl(PR_SET_NAME, "pool");
    pthread_mutex_lock(&queue);
    for (;;)
        pthread_cond_wait(&has_work, &queue);
    return unused;
}

int main(void)
{
    pthread_t thread;
    for (int i = 0; i < POOL_THREADS; i++)
        pthread_create(&thread, NULL, take_work, NULL);
    pthread_create(&thread, NULL, upload, NULL);
    pthread_create(&thread, NULL, evict, NULL);
    puts("started");
    pthread_join(thread, NULL);
    return 0;
}
