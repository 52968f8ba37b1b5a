/* Everything that is asked of an executable. */
#include "base/elf.h"

#include "base/unwind.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct elf elf = {{data, size}};
    bool found = elf_is_static(&elf);
    found |= elf_has_symbol_table(&elf);
    found |= elf_symbol(&elf, "malloc_trim") != 0;
    found |= elf_find_data_word(&elf, elf_entry(&elf)) != 0;
    for (uint64_t at = elf_entry(&elf), step = 0; step < 8; step++, at += 61) {
        found |= elf_function_at(&elf, at).size != 0;
        struct unwind_rule rule = unwind_rule_at(&elf, at);
        found |= unwind_step(&(struct unwind_state){at, 4096, 4160, 4096, {data, size}}, &rule);
    }
    found |= elf_has_section(&elf, ".debug_line");
    CHECK(!found || (elf_has_magic(&elf) && elf_is_native(&elf)));
    return 0;
}
