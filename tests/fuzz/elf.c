/* Everything that is asked of an executable. */
#include "base/elf.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct elf elf = {{data, size}};
    bool found = elf_is_static(&elf);
    found |= elf_has_symbol_table(&elf);
    found |= elf_symbol(&elf, "malloc_trim") != 0;
    found |= elf_find_data_word(&elf, elf_entry(&elf)) != 0;
    CHECK(!found || (elf_has_magic(&elf) && elf_is_native(&elf)));
    return 0;
}
