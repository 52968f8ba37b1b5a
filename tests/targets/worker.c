/* Uses memory, CPU, threads and signals in known ways. The first argument picks one; several say
 * "ready" and then wait for the end of stdin. */
#include <linux/mempolicy.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long number;

static void say_ready(void)
{
    dprintf(STDOUT_FILENO, "ready %d\n", getpid());
}

static int wait_for_stdin(void)
{
    char byte;
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
    return 0;
}

static int hold(void)
{
    say_ready();
    return wait_for_stdin();
}

static void *touch(long mib)
{
    return mmap(NULL, (size_t)mib << 20, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

/* Uses `number` milliseconds of this thread's CPU time. */
static int burn(void)
{
    struct timespec used;
    do {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < number);
    return 0;
}

static int spike(void)
{
    return munmap(touch(number), (size_t)number << 20);
}

static int resident(void)
{
    touch(number);
    return hold();
}

/* Holds `number` MiB for two seconds, in which at least one sample is written. */
static int hugetlb(void)
{
    return mmap(NULL, (size_t)number << 20, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE | MAP_HUGETLB, -1, 0) == MAP_FAILED ||
           sleep(2);
}

/* Writes to every page of `number` MiB, over and over. */
static int churn(void)
{
    size_t size = (size_t)number << 20;
    volatile char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    while (memory != MAP_FAILED)
        for (size_t at = 0; at < size; at += 4096)
            memory[at]++;
    return 1;
}

static int churn_on_one_node(void)
{
    unsigned long second_node = 1 << 1;
    return syscall(SYS_set_mempolicy, MPOL_BIND, &second_node, 8 * sizeof second_node) || churn();
}

static int oddly_named(void)
{
    prctl(PR_SET_NAME, "a) R 1 (b");
    touch(50);
    burn();
    return hold();
}

static int forked_sleepers(void)
{
    touch(number);
    for (int i = 0; i < 8; i++)
        if (fork() == 0)
            _exit(wait_for_stdin());
    hold();
    while (wait(NULL) > 0)
        continue;
    return 0;
}

static int in_vfork(void)
{
    touch(number);
    say_ready();
    if (vfork() == 0)            // NOLINT: it is what is being tested
        _exit(wait_for_stdin()); // NOLINT
    return 0;
}

static void *start_workers(void *unused)
{
    for (int i = 0; i < 4; i++)
        if (fork() == 0)
            _exit(burn() + wait_for_stdin());
    while (wait(NULL) > 0)
        continue;
    return unused;
}

static int run_thread(void *(*body)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, body, NULL);
    return pthread_join(thread, NULL);
}

static int workers_from_thread(void)
{
    return run_thread(start_workers);
}

static int workers_not_waited_for(void)
{
    signal(SIGCHLD, SIG_IGN);
    return start_workers(NULL) != NULL;
}

static void *outlive_main(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    exit(resident());
}

static int main_thread_exits(void)
{
    static pthread_t self;
    pthread_t thread;
    self = pthread_self();
    pthread_create(&thread, NULL, outlive_main, &self);
    pthread_exit(NULL);
}

static void *spin(void *unused)
{
    say_ready();
    number = 600000;
    burn();
    return unused;
}

static int busy(void)
{
    return spin(NULL) != NULL;
}

static int join_busy(void)
{
    return run_thread(spin);
}

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_locked;

static void *lock_both(void *second_first)
{
    pthread_mutex_lock(&locks[second_first != NULL]);
    pthread_barrier_wait(&both_locked);
    if (second_first)
        say_ready();
    pthread_mutex_lock(&locks[second_first == NULL]);
    return NULL;
}

static int deadlock(void)
{
    pthread_t thread;
    pthread_barrier_init(&both_locked, NULL, 2);
    pthread_create(&thread, NULL, lock_both, locks);
    return lock_both(NULL) != NULL;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static int many_threads(void)
{
    pthread_t thread;
    for (long i = 0; i < number; i++)
        pthread_create(&thread, NULL, idle, NULL);
    return burn();
}

/* Fails if the end of a child, whose signal is ignored, cuts a wait short. */
static int wait_through_sigchld(void)
{
    struct epoll_event event;
    if (fork() == 0)
        _exit(usleep(50000));
    return epoll_wait(epoll_create1(0), &event, 1, 300) != 0;
}

static volatile sig_atomic_t deliveries;
static volatile sig_atomic_t finished;

static void on_signal(int signal_number)
{
    finished = signal_number == SIGRTMIN + 5;
    deliveries += !finished;
    if (!finished)
        (void)!write(STDOUT_FILENO, "got\n", 4);
}

/* Counts deliveries of signal `number` until a real-time signal says to stop. */
static int count_signals(void)
{
    sigset_t all;
    sigset_t none;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &none);
    struct sigaction action = {.sa_handler = on_signal, .sa_mask = all};
    sigaction((int)number, &action, NULL);
    sigaction(SIGRTMIN + 5, &action, NULL);
    say_ready();
    while (!finished)
        sigsuspend(&none);
    printf("count %d\n", (int)deliveries);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } MODES[] = {
        {"burn", burn},
        {"spike", spike},
        {"resident", resident},
        {"churn", churn},
        {"one-node", churn_on_one_node},
        {"hugetlb", hugetlb},
        {"named", oddly_named},
        {"sleepers", forked_sleepers},
        {"vfork", in_vfork},
        {"workers", workers_from_thread},
        {"unwaited", workers_not_waited_for},
        {"headless", main_thread_exits},
        {"busy", busy},
        {"join", join_busy},
        {"deadlock", deadlock},
        {"threads", many_threads},
        {"signals", count_signals},
        {"epoll", wait_through_sigchld},
    };
    number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof MODES / sizeof *MODES; i++)
        if (!strcmp(argv[1], MODES[i].name))
            return MODES[i].run();
    return 2;
}
