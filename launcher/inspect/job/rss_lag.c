/* Linux 6.2 to 6.15 count pages for each CPU, and pass them on to /proc in batches; earlier ones do
 * so for each thread. Vendors port both that and its repair, so the kernel is tried, not asked. */
#include "inspect/job/rss_lag.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/proc.h"

#define LEAST_BATCH_PAGES 32
#define BATCH_PAGES_PER_CPU 2
#define TRIES 3 /* the first also faults in the code */

static int64_t resident_pages(void)
{
    char text[256];
    file_read(text, sizeof text, "/proc/self/statm");
    return proc_column(text, STATM_RESIDENT);
}

int64_t rss_lag_measure(void)
{
    size_t page = (size_t)getpagesize();
    volatile char *memory =
        mmap(NULL, TRIES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return ABSENT;
    bool exact = false;
    int64_t before = ABSENT;
    for (size_t i = 0; i < TRIES && !exact && (before = resident_pages()) != ABSENT; i++) {
        memory[i * page] = 1;
        exact = resident_pages() == before + 1;
    }
    munmap((void *)memory, TRIES * page);
    if (exact || before == ABSENT)
        return exact ? 0 : ABSENT;
    /* What is not passed on ranges from a batch below zero to one above. */
    int64_t batch = max64(LEAST_BATCH_PAGES, BATCH_PAGES_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN));
    return 2 * batch * (int64_t)page;
}
