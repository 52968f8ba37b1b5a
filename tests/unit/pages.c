/* Probes of this process's own pages. */
#include "inspect/job/pages.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/check.h"

#define PAGES 4096

int main(void)
{
    size_t page = (size_t)getpagesize();
    char *memory =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
    uint64_t start = (uintptr_t)memory;
    int own = pages_open(getpid());
    CHECK_EQUAL(pages_resident_bytes(own, start, PAGES * page, 64), 0);

    /* Probes at even steps would find all of this pattern, or none. */
    for (size_t i = 0; i < PAGES; i += 4)
        memory[i * page] = 1;
    CHECK_EQUAL(pages_resident_bytes(own, start, PAGES * page, PAGES), PAGES / 4 * page);
    double share = ratio(pages_resident_bytes(own, start, PAGES * page, 512), PAGES * (int)page);
    CHECK(share > 0.15 && share < 0.35);
    CHECK_EQUAL(pages_resident_bytes(own, start + page - 10, 100, 8), 10);
    CHECK_EQUAL(pages_resident_bytes(own, start + 1, 0, 8), 0);

    struct page_state state;
    CHECK(pages_probe(own, start, &state) && state.resident && state.exclusive && !state.of_file);
    pid_t child = fork();
    if (!child)
        _exit(pause());
    int childs = pages_open(child);
    bool shared = pages_probe(childs, start, &state) && state.resident && !state.exclusive;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    CHECK(shared);
    CHECK_EQUAL(pages_resident_bytes(childs, start, page, 8), ABSENT);
    return 0;
}
