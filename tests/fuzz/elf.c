/* Everything that is asked of an executable. */
#include "symbols/elf.h"

#include "sources/timing/patches.h"
#include "symbols/unwind.h"
#include "tests/fuzz/fuzz.h"

#define CANDIDATES_MAX 8

/* As for --time, on the first few functions that come in rising order. */
static void prepare_patches(const struct elf *elf)
{
    struct candidate candidates[CANDIDATES_MAX] = {0};
    size_t count = 0;
    struct elf_symbol symbol;
    for (struct elf_cursor cursor = {0};
         count < CANDIDATES_MAX && elf_next_symbol(elf, &cursor, &symbol);)
        if (symbol.is_function && (!count || symbol.address > candidates[count - 1].symbol.address))
            candidates[count++].symbol = symbol;
    patches_prepare(elf, candidates, count);
    struct buffer variants = {0};
    patches_find_variants(elf, candidates[0].symbol.address, &variants);
    buffer_free(&variants);
    struct unwind_gap gap = unwind_widest_gap(elf);
    CHECK(gap.start <= gap.end);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct elf elf = {{data, size}};
    bool found = elf_is_static(&elf);
    found |= elf_has_symbol_table(&elf);
    found |= elf_symbol(&elf, "malloc_trim") != 0;
    found |= elf_find_data_word(&elf, elf_entry(&elf)) != 0;
    struct buffer functions = {0};
    elf_sort_functions(&elf, &functions);
    for (uint64_t at = elf_entry(&elf), step = 0; step < 8; step++, at += 61) {
        found |= elf_function_at(&elf, at).size != 0;
        struct unwind_rule rule = unwind_rule_at(&elf, at);
        found |= elf_sorted_function_at(&functions, at).size != 0;
        found |= unwind_step(&(struct registers){.pc = at, .sp = 4096, .fp = 4160},
                             &(struct remote){.start = 4096, .copy = {data, size}}, &rule);
    }
    buffer_free(&functions);
    found |= elf_has_section(&elf, ".debug_line");
    prepare_patches(&elf);
    CHECK(!found || (elf_has_magic(&elf) && elf_is_native(&elf)));
    return 0;
}
