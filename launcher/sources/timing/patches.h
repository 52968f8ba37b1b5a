/* Decides which functions of an x86-64 file are safe to patch, and writes their patches. The file
 * may hold anything. */
#ifndef SOURCES_TIMING_PATCHES_H
#define SOURCES_TIMING_PATCHES_H

#include "common/plan.h"
#include "symbols/elf.h"

struct candidate {
    struct elf_symbol symbol;
    struct patch patch;
    const char *refusal; /* completes "it ..."; NULL while it is taken to be safe */
    bool jumps_indirectly;
};

/* The candidates are in rising order of address, each with a symbol. Gives each a refusal, or all
 * of its patch but the names. */
void patches_prepare(const struct elf *elf, struct candidate *candidates, size_t count);

/* Appends, as a uint64_t, the address of each function that an IFUNC's resolver can pick. Appends
 * none unless its code shows them all. */
void patches_find_variants(const struct elf *elf, uint64_t resolver, struct buffer *variants);

#endif
