/* Hooks called where there is little room: corners stack|spawn|threads|locked ARGUMENT */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNTOUCHED 0x5a

static char stack[1 << 16];
static char *program;
static sigset_t held;

static void exec_in_handler(int number)
{
    (void)number;
    execv(program, (char *[]){program, NULL});
}

/* Prints how much of a signal stack an exec that fails has used. */
static int measure_stack(void)
{
    memset(stack, UNTOUCHED, sizeof stack);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = exec_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
    size_t untouched = 0;
    while (stack[untouched] == UNTOUCHED)
        untouched++;
    printf("%zu\n", sizeof stack - untouched);
    return 0;
}

__typeof__(posix_spawn) old_spawn, old_spawnp;
__asm__(".symver old_spawn, posix_spawn@GLIBC_2.2.5\n.symver old_spawnp, posix_spawnp@GLIBC_2.2.5");

static int spawn_each_version(void)
{
    __typeof__(posix_spawn) *versions[] = {posix_spawn, posix_spawnp, old_spawn, old_spawnp};
    for (int i = 0; i < 4; i++) {
        pid_t pid;
        printf("%d\n", versions[i](&pid, program, NULL, NULL, (char *[]){program, NULL}, environ));
        wait(NULL);
    }
    return 0;
}

static void *spawn_once(void *unused)
{
    posix_spawn(NULL, program, NULL, NULL, (char *[]){program, NULL}, environ);
    wait(NULL);
    return unused;
}

/* Prints by how many pages the process grows over 200 threads, one after the other. */
static int spawn_from_threads(void)
{
    long pages[2];
    for (int i = 0; i <= 200; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, spawn_once, NULL);
        pthread_join(thread, NULL);
        FILE *statm = fopen("/proc/self/statm", "r");
        if (fscanf(statm, "%ld", &pages[i > 0]) != 1)
            return 1;
        fclose(statm);
    }
    printf("%ld\n", pages[1] - pages[0]);
    return 0;
}

static int hold_lock(struct dl_phdr_info *info, size_t size, void *main_thread)
{
    (void)info;
    (void)size;
    pthread_kill(*(pthread_t *)main_thread, SIGUSR1);
    return pause();
}

static void *holder(void *main_thread)
{
    dl_iterate_phdr(hold_lock, main_thread);
    return NULL;
}

/* The child calls a plug-in that pins, for the first time, while the loader's lock is held. */
static int fork_under_lock(void)
{
    int (*pin)(void) = dlsym(dlopen(program, RTLD_NOW), "pin");
    pthread_t self = pthread_self();
    pthread_t thread;
    sigaddset(&held, SIGUSR1);
    sigprocmask(SIG_BLOCK, &held, NULL);
    pthread_create(&thread, NULL, holder, &self);
    sigwaitinfo(&held, NULL);
    if (!fork()) {
        alarm(20);
        _exit(pin() || isatty(0) || pin());
    }
    int status;
    wait(&status);
    _exit(status != 0);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    program = argv[2];
    return !strcmp(argv[1], "stack")     ? measure_stack()
           : !strcmp(argv[1], "spawn")   ? spawn_each_version()
           : !strcmp(argv[1], "threads") ? spawn_from_threads()
                                         : fork_under_lock();
}
