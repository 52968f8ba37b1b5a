/* Probes single pages of a process in /proc/PID/pagemap. A probe takes about 2 us however large
 * the process is, and needs no more privilege than reading its maps. */
#ifndef INSPECT_JOB_PAGES_H
#define INSPECT_JOB_PAGES_H

#include <sys/types.h>

#include "base/core.h"

/* The kernel's page of zeros, which stands in for memory that was read but never written, looks
 * like a shared page. */
struct page_state {
    bool resident;
    bool exclusive; /* no other process maps it */
    bool of_file;   /* or of shared memory */
};

/* A descriptor for the functions below, or -1. It is of no use after the process calls exec. */
int pages_open(pid_t pid);

/* False if the process has gone. A page that is not mapped is not resident. */
bool pages_probe(int pagemap, uint64_t address, struct page_state *state);

/* One of the `count` pages from number `first` on. It is as good as random, but the same for the
 * same arguments, so that repeated readings differ only where the memory does. */
uint64_t pages_pick(uint64_t first, uint64_t count);

#endif
