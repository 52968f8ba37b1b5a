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
    struct page_state state;
    CHECK(pages_probe(own, start, &state) && !state.resident);

    /* Probes at even steps would find all of this pattern, or none. */
    for (size_t i = 0; i < PAGES; i += 4)
        memory[i * page] = 1;
    int found = 0;
    for (size_t i = 0; i < PAGES; i += 8)
        found += pages_probe(own, pages_pick(start / page + i, 8) * page, &state) && state.resident;
    CHECK(ratio(found, PAGES / 8) > 0.15 && ratio(found, PAGES / 8) < 0.35);

    CHECK(pages_probe(own, start, &state) && state.resident && state.exclusive && !state.of_file);
    pid_t child = fork();
    if (!child)
        _exit(pause());
    int childs = pages_open(child);
    bool shared = pages_probe(childs, start, &state) && state.resident && !state.exclusive;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    CHECK(shared);
    CHECK(!pages_probe(childs, start, &state));
    return 0;
}
