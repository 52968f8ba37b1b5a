/* Processes that hold blocks of 48 MiB in the way that the argument names. Each prints a line when
 * it is ready, and then waits for the end of its input. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define BLOCK (48 << 20)

static char *map(int flags, int fd)
{
    char *block = mmap(NULL, BLOCK, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (block == MAP_FAILED)
        exit(1);
    return block;
}

static char *fill(char *block)
{
    return memset(block, 1, BLOCK);
}

/* True in each child. */
static bool fork_some(int count)
{
    while (count--)
        if (!fork())
            return true;
    return false;
}

int main(int argc, char **argv)
{
    const int own = MAP_PRIVATE | MAP_ANONYMOUS;
    const char *how = argv[argc - 1];
    if (!strcmp(how, "forks")) {
        fill(map(own, -1));
        fork_some(4);
    } else if (!strcmp(how, "rewritten")) {
        char *block = fill(map(own, -1));
        if (!fork_some(4))
            fill(block);
    } else if (!strcmp(how, "families")) { /* two blocks, at the same address */
        if (fork_some(2)) {
            fill(map(own, -1));
            fork_some(1);
        }
    } else if (!strcmp(how, "files")) { /* two of one name, each at two addresses */
        int files[] = {memfd_create("block", 0), memfd_create("block", 0)};
        if (ftruncate(files[0], BLOCK) || ftruncate(files[1], BLOCK))
            return 1;
        bool child = fork_some(4);
        fill(map(MAP_SHARED, files[child]));
        fill(map(MAP_SHARED, files[!child]));
    } else if (!strcmp(how, "private")) {
        fork_some(4);
        fill(map(own, -1));
    } else if (!strcmp(how, "lazy")) {
        madvise(fill(map(own, -1)), BLOCK, MADV_FREE);
    }
    char byte;
    if (write(1, "ready\n", 6) < 0 || read(0, &byte, 1) < 0)
        return 1;
    while (wait(NULL) > 0)
        continue;
    return 0;
}
