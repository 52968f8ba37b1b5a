/* Ways to hold memory, for --heap. A function named `holds_N...` holds N MiB at the peak, and the
 * others hold none. Each argument names a workload; "wait" reads stdin to its end. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define SITE static __attribute__((noinline)) void *
#define MAP(size, flags) \
    mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (flags), -1, 0)
#define CHAIN(bytes, size)                            \
    void **last = NULL;                               \
    for (size_t i = 0; i < (bytes) / (size); i++) {   \
        void **block = memset(malloc(size), 1, size); \
        *block = last;                                \
        last = block;                                 \
    }                                                 \
    return last

static void free_chain(void **block)
{
    for (void **next; block; block = next) {
        next = *block;
        free(block);
    }
}

SITE holds_64_tiny(void)
{
    CHAIN(48 * MIB, 24); /* glibc takes 32 bytes for each */
}

SITE holds_64_small(void)
{
    CHAIN(64 * MIB, 1000);
}

SITE frees(void)
{
    CHAIN(56 * MIB, 1000);
}

SITE holds_32_of_calloc(void)
{
    return memset(calloc(1024, MIB), 1, 32 * MIB);
}

SITE only_reads(void)
{
    volatile char *block = MAP(256 * MIB, 0);
    for (size_t at = 0; at < 256 * MIB; at += 4096)
        (void)block[at];
    return (void *)block;
}

SITE holds_32_read(void)
{
    char *block = malloc(32 * MIB);
    return read(open("/dev/zero", O_RDONLY), block, 32 * MIB) < 0 ? NULL : block;
}

SITE holds_32_populated(void)
{
    return MAP(32 * MIB, MAP_POPULATE);
}

SITE holds_32_huge(void)
{
    void *block;
    if (posix_memalign(&block, 2 * MIB, 32 * MIB))
        return NULL;
    madvise(block, 32 * MIB, MADV_HUGEPAGE);
    return memset(block, 1, 32 * MIB);
}

SITE holds_32_around_a_hole(void)
{
    char *block = MAP(48 * MIB, MAP_POPULATE);
    munmap(block + 16 * MIB, 16 * MIB);
    return block;
}

SITE holds_16_in_the_hole(char *at)
{
    return memset(mmap(at, 16 * MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 16 * MIB);
}

SITE maps(void)
{
    return MAP(16 * MIB, 0);
}

SITE holds_32_remapped(void *old)
{
    return memset(mremap(old, 16 * MIB, 32 * MIB, MREMAP_MAYMOVE), 1, 32 * MIB);
}

SITE grows_a_file(void)
{
    int fd = open("mapped", O_RDWR | O_CREAT, 0600);
    if (ftruncate(fd, 32 * MIB) != 0)
        abort();
    void *old = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return memset(mremap(old, MIB, 32 * MIB, MREMAP_MAYMOVE), 1, 32 * MIB);
}

SITE holds_32_grown(void)
{
    char *block = NULL;
    for (size_t size = 0; size < 32 * MIB; size += 4096) {
        block = realloc(block, size + 4096);
        block[size] = 1;
    }
    return block;
}

SITE holds_64_briefly(void)
{
    return memset(malloc(64 * MIB), 1, 64 * MIB);
}

SITE churns(void)
{
    for (int i = 0; i < 200000; i++)
        free(malloc(65536));
    return NULL;
}

SITE holds_32_in_threads(void *unused)
{
    (void)unused;
    CHAIN(8 * MIB, 1000);
}

static void run_threads(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, holds_32_in_threads, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

/* The parent goes on to the next workload only after its child has done all the rest. */
static void go_on_in_child(void)
{
    if (fork() > 0)
        _exit(wait(NULL) < 0);
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc): it is meant to hold what it allocates
int main(int argc, char **argv)
{
    void **kept = NULL;
    for (int i = 1; i < argc; i++) {
#define ON(name) if (!strcmp(argv[i], name))
        ON("tiny") holds_64_tiny();
        ON("small") kept = holds_64_small();
        ON("release") free_chain(kept);
        ON("freed") free_chain(frees());
        ON("calloc") holds_32_of_calloc();
        ON("zeros") only_reads();
        ON("read") holds_32_read();
        ON("populate") holds_32_populated();
        ON("huge") holds_32_huge();
        ON("hole") holds_16_in_the_hole((char *)holds_32_around_a_hole() + 16 * MIB);
        ON("mremap") holds_32_remapped(maps());
        ON("file") grows_a_file();
        ON("realloc") holds_32_grown();
        ON("brief") free(holds_64_briefly());
        ON("churn") churns();
        ON("threads") run_threads();
        ON("fork") go_on_in_child();
        ON("wait") while (read(0, &(char){0}, 1) > 0) continue;
        ON("kill") raise(SIGKILL);
    }
    return 0;
}
// NOLINTEND(clang-analyzer-unix.Malloc)
