/* Calls malloc_trim in the ways that the tests need. The first argument picks one. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long number;
static long second_number;

static int repeat(void)
{
    for (long i = 0; i < number; i++)
        malloc_trim(0);
    return 0;
}

/* Prints the nanoseconds for one call. */
static int timed(void)
{
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    repeat();
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%ld\n",
           ((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) / number);
    return 0;
}

/* Frees `number` MiB below a block that stays, so that only the trim can release it. */
static int release(void)
{
    static char *blocks[1024 * 256 + 1];
    long count = number * 256;
    for (long i = 0; i <= count; i++)
        blocks[i] = memset(malloc(4080), 1, 4080);
    for (long i = 0; i < count; i++)
        free(blocks[i]);
    return malloc_trim(0) != 1;
}

/* Line, call, line: on stdout, or with a second number, on stdout and stderr by turns. */
static int alternate(void)
{
    for (long i = 0; i < number; i++) {
        fprintf(second_number && i % 2 ? stderr : stdout, "line %ld\n", i);
        malloc_trim(0);
    }
    return 0;
}

static void *thread_main(void *unused)
{
    printf("thread %ld\n", syscall(SYS_gettid));
    repeat();
    return unused;
}

static pid_t start_child(long round)
{
    pid_t child = -1;
    char *argv[] = {"true", NULL};
    if (round % 3 == 0 || getenv("FORKS_ONLY")) {
        child = fork();
        if (child == 0)
            _exit(malloc_trim(0) < 0);
    } else if (round % 3 == 1) {
        child = vfork(); // NOLINT: it is what is being tested
        if (child == 0)
            _exit(execvp("true", argv));
    } else {
        posix_spawnp(&child, "true", NULL, NULL, argv, environ);
    }
    return child;
}

/* Eight threads trim, while the main one starts children by fork (which trim), vfork and spawn. */
static int threads(void)
{
    pthread_t workers[8];
    for (int i = 0; i < 8; i++)
        pthread_create(&workers[i], NULL, thread_main, NULL);
    int status = 0;
    for (long round = 0; round < second_number && !status; round++)
        if (waitpid(start_child(round), &status, 0) < 0)
            return 1;
    for (int i = 0; i < 8; i++)
        pthread_join(workers[i], NULL);
    return status != 0;
}

/* Kills forks at various moments of their start. */
static int kill_forks(void)
{
    for (long i = 0; i < number; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(pause());
        usleep((useconds_t)(i % 30 * 10));
        if (child < 0 || kill(child, SIGKILL) || waitpid(child, NULL, 0) < 0)
            return 1;
    }
    return 0;
}

static int close_everything(void)
{
    malloc_trim(0);
    for (int fd = 3; fd < 1100; fd++)
        close(fd);
    for (long i = 0; i < number; i++) {
        char name[32];
        snprintf(name, sizeof name, "file%ld", i);
        if (open(name, O_WRONLY | O_CREAT, 0600) < 0)
            return 1;
    }
    return malloc_trim(0) < 0;
}

/* Says that it is ready, and trims once it is told to go. */
static int gated(void)
{
    printf("ready %d\n", getpid());
    fflush(stdout);
    getchar();
    repeat();
    puts("finished");
    fflush(stdout);
    getchar();
    return 0;
}

static int until_told(void)
{
    printf("ready %d\n", getpid());
    fflush(stdout);
    while (access("stop", F_OK) != 0)
        malloc_trim(0);
    puts("finished");
    return 0;
}

/* A pending cancellation and errno must both come through the call untouched. */
static void *cancelled_main(void *survived)
{
    pthread_cancel(pthread_self());
    errno = EDOM;
    malloc_trim(0);
    *(int *)survived = errno == EDOM;
    pthread_testcancel();
    return NULL;
}

static int cancelled(void)
{
    int survived = 0;
    pthread_t thread;
    pthread_create(&thread, NULL, cancelled_main, &survived);
    pthread_join(thread, NULL);
    return !survived;
}

static int drop_privileges(void)
{
    return (geteuid() == 0 && (chroot(".") || setuid(65534))) || malloc_trim(0) < 0;
}

static int leave_daemon(void)
{
    return fork() == 0 ? until_told() : 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } MODES[] = {
        {"repeat", repeat},        {"timed", timed},         {"release", release},
        {"alternate", alternate},  {"threads", threads},     {"close", close_everything},
        {"gated", gated},          {"until", until_told},    {"cancelled", cancelled},
        {"drop", drop_privileges}, {"daemon", leave_daemon}, {"kill", kill_forks},
    };
    number = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    second_number = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    for (size_t i = 0; i < sizeof MODES / sizeof *MODES; i++)
        if (!strcmp(argc > 1 ? argv[1] : "repeat", MODES[i].name))
            return MODES[i].run();
    return 2;
}
