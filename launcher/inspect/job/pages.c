/* The bits of an entry are described in the kernel's admin-guide/mm/pagemap.rst. */
#include "inspect/job/pages.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"

enum { BIT_EXCLUSIVE = 56, BIT_OF_FILE = 61, BIT_RESIDENT = 63 };

int pages_open(pid_t pid)
{
    return file_open(O_RDONLY, "/proc/%d/pagemap", pid);
}

bool pages_probe(int pagemap, uint64_t address, struct page_state *state)
{
    uint64_t entry;
    uint64_t offset = address / (uint64_t)getpagesize() * sizeof entry;
    if (pread(pagemap, &entry, sizeof entry, (off_t)offset) != sizeof entry)
        return false;
    *state = (struct page_state){.resident = entry >> BIT_RESIDENT & 1,
                                 .exclusive = entry >> BIT_EXCLUSIVE & 1,
                                 .of_file = entry >> BIT_OF_FILE & 1};
    return true;
}

uint64_t pages_pick(uint64_t first, uint64_t count)
{
    uint64_t mixed = (first + 1) * 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
    return first + (mixed >> 24) % count;
}
