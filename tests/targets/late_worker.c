/* Leaves a child that starts its work once the launcher has fixed the run's totals: that is, at the
 * first turn of its loop after it has reaped the command. The child prints its pid and the CPU time
 * that it had used by then, and works until it is killed. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "wire.h"

#define WORK_BYTES (200 << 20)

int main(void)
{
    char path[WIRE_FOLDER_MAX + 16];
    snprintf(path, sizeof path, "%s/" WIRE_PAGE_NAME, getenv(WIRE_ENV_FOLDER));
    struct wire_page *page =
        mmap(NULL, sizeof *page, PROT_READ, MAP_SHARED, open(path, O_RDONLY), 0);
    pid_t command = getpid();
    if (fork())
        return 0;
    while (kill(command, 0) == 0)
        continue;
    for (uint64_t beat = page->heartbeat; page->heartbeat == beat && !page->closed;)
        continue;
    printf("%d %ld\n", getpid(), (long)clock() * (1000000000 / CLOCKS_PER_SEC));
    fclose(stdout);
    fclose(stderr);
    for (char *memory = mmap(NULL, WORK_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);;)
        memset(memory, 1, WORK_BYTES);
}
