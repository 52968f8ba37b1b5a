/* Hangs in the way that its argument names. A comment marks each line at which a thread stops. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both;
static volatile long counter;

static OWN_FRAME void take_both(pthread_mutex_t *held, pthread_mutex_t *wanted)
{
    pthread_mutex_lock(held);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(wanted); /* take_both */
    counter++;
}

static void *uploader(void *unused)
{
    pthread_setname_np(pthread_self(), "uploader");
    take_both(&first, &second); /* uploader */
    counter++;
    return unused;
}

static void *evictor(void *unused)
{
    pthread_setname_np(pthread_self(), "evictor");
    take_both(&second, &first); /* evictor */
    counter++;
    return unused;
}

static void *pooled(void *unused)
{
    pthread_mutex_lock(&queue);
    while (counter >= 0)
        pthread_cond_wait(&has_work, &queue); /* pooled */
    return unused;
}

/* Leaves return addresses below the stack pointer, for a later frame to cover. */
static OWN_FRAME void descend(int depth, void (*last)(size_t))
{
    if (depth)
        descend(depth - 1, last);
    else
        last(0);
    counter++;
}

static OWN_FRAME void with_alloca(size_t size)
{
    char *volatile room = alloca(size + 1);
    if (size)
        pause(); /* with_alloca */
    counter += room != NULL;
}

static void *odd_frames(void *unused)
{
    descend(20, with_alloca);
    with_alloca(4000 + (size_t)counter); /* odd_frames */
    counter++;
    return unused;
}

static void handler(int number)
{
    pause(); /* handler */
    counter += number;
}

static void *signalled(void *unused)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1); /* signalled */
    counter++;
    return unused;
}

static void *patient(void *unused)
{
    pthread_mutex_lock(&second);
    pthread_barrier_wait(&both);
    pthread_mutex_timedlock(&first, &(struct timespec){time(NULL) + 3600, 0});
    return unused;
}

static void *contend(void *unused)
{
    while (pthread_mutex_lock(&first) == 0)
        pthread_mutex_unlock(&first);
    return unused;
}

static void count_signal(int number)
{
    counter += write(STDOUT_FILENO, "x", number > 0);
}

static OWN_FRAME void spin(void)
{
    // clang-format off
    while (counter >= 0) {} /* spin */
    // clang-format on
}

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    if (pthread_create(&thread, &small, function, NULL) != 0)
        exit(1);
    return thread;
}

int main(int argc, char **argv)
{
    pthread_barrier_init(&both, NULL, 2);
    for (long i = argc > 2 ? strtol(argv[2], NULL, 10) : 0; i > 0; i--)
        start(pooled);
    if (!strcmp(argv[1], "deadlock")) {
        start(odd_frames);
        start(signalled);
        start(evictor);
        pthread_join(start(uploader), NULL); /* join */
    } else if (!strcmp(argv[1], "timed")) {
        start(patient);
        take_both(&first, &second);
    } else if (!strcmp(argv[1], "contend")) {
        for (int i = 0; i < 3; i++)
            start(contend);
        pause();
    } else if (!strcmp(argv[1], "spin")) {
        signal(SIGRTMIN, count_signal);
        puts("spinning");
        fflush(stdout);
        spin(); /* main_spin */
    } else {
        pthread_mutex_lock(&first);
        if (!strcmp(argv[1], "fork") && fork())
            wait(NULL);
        pthread_mutex_lock(&first);
    }
    return counter < 0;
}
