/* Looks up the hook table and stdout in a static executable. */
#include "sources/ptrace/image.h"

#include "symbols/elf.h"

/* The flags with which glibc's stdout starts, and which nothing else in a program's data has. */
#define GLIBC_STDOUT_FLAGS 0xfbad2084

void image_inspect(struct image *image, const char *path)
{
    struct elf elf;
    elf_open(&elf, path);
    *image = (struct image){.is_static = elf_is_static(&elf), .entry = elf_entry(&elf)};
    if (image->is_static) {
        image->glibc_stdout = elf_symbol(&elf, "_IO_2_1_stdout_");
        if (!image->glibc_stdout)
            image->glibc_stdout = elf_find_data_word(&elf, GLIBC_STDOUT_FLAGS);
        image->musl_stdout = elf_symbol(&elf, "__stdout_FILE");
        bool worthwhile = image->glibc_stdout || image->musl_stdout;
        for (int id = 0; id < HOOK_COUNT; id++) {
            image->hooks[id] =
                hook_is_plain((enum hook_id)id) ? elf_symbol(&elf, HOOKS[id].symbol) : 0;
            worthwhile |= image->hooks[id] != 0;
        }
        image->cover = !worthwhile                  ? COVER_RELEASED
                       : elf_has_symbol_table(&elf) ? COVER_PTRACE
                                                    : COVER_STRIPPED;
    }
    elf_close(&elf);
}
