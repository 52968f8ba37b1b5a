/* Small experiments in the launcher's own memory. */
#include "inspect/job/calibration.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/proc.h"

#define HUGE_PAGE (2 * MIB)
#define LEAST_BYTES (4 * MIB)
#define MOST_BYTES (32 * MIB)

static int64_t time_writing(char *memory, size_t size)
{
    int64_t before = clock_cpu_used();
    for (size_t at = 0; at < size; at += KIB) {
        memset(memory + at, 1, KIB);
        __asm__ volatile("" : : "r"(memory) : "memory");
    }
    return clock_cpu_used() - before;
}

static int64_t own_faults(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

/* Writes fresh pages, and subtracts what writing them costs once they are resident. */
int64_t fault_cost_per_mib(int64_t bytes, bool huge)
{
    size_t size = (size_t)(min64(max64(bytes, LEAST_BYTES), MOST_BYTES) / HUGE_PAGE * HUGE_PAGE);
    char *mapped =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return ABSENT;
    char *memory = mapped + -(uintptr_t)mapped % HUGE_PAGE;
    madvise(memory, size, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    /* The first round also makes page tables and, in a virtual machine, the host's pages. */
    int64_t faults = own_faults();
    time_writing(memory, size);
    bool as_asked = !huge || own_faults() - faults < (int64_t)size / getpagesize() / 2;
    madvise(memory, size, MADV_DONTNEED);
    int64_t fresh_ns = as_asked ? time_writing(memory, size) : ABSENT;
    int64_t extra_ns = as_asked ? max64(fresh_ns - time_writing(memory, size), 0) : ABSENT;
    munmap(mapped, size + HUGE_PAGE);
    return as_asked ? extra_ns * MIB / (int64_t)size : ABSENT;
}

#define LEAST_BATCH_PAGES 32
#define BATCH_PAGES_PER_CPU 2
#define TRIES 3 /* the first also faults in the code */

static int64_t resident_pages(void)
{
    char text[256];
    file_read(text, sizeof text, "/proc/self/statm");
    return proc_column(text, STATM_RESIDENT);
}

/* Linux 6.2 to 6.15 count pages for each CPU, and pass them on to /proc in batches; earlier ones do
 * so for each thread. Vendors port both that and its repair, so the kernel is tried, not asked. */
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
