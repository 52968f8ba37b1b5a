/* Reads 64-bit ELF files of this machine's kind. Every offset in a file is checked. */
#ifndef BASE_ELF_H
#define BASE_ELF_H

#include "base/core.h"

struct elf {
    struct text image;
};

/* Maps a regular file, whatever it holds. Close it even if this fails. */
bool elf_open(struct elf *elf, const char *path);
void elf_close(struct elf *elf);

bool elf_has_magic(const struct elf *elf);

/* The functions below find nothing in a file for which this is false. */
bool elf_is_native(const struct elf *elf);

/* Whether it runs with no dynamic loader, and is not that loader itself. */
bool elf_is_static(const struct elf *elf);

/* Addresses are the file's own, before any load offset. 0 means not found. */
uint64_t elf_entry(const struct elf *elf);
bool elf_has_symbol_table(const struct elf *elf);
uint64_t elf_symbol(const struct elf *elf, const char *name);

/* The name of the function that holds an address, or a text left out. */
struct text elf_function_at(const struct elf *elf, uint64_t address);

/* The address at which a position in the file is loaded. */
uint64_t elf_address_of(const struct elf *elf, uint64_t file_offset);

/* The bytes from an address to the end of its segment. */
struct text elf_bytes_at(const struct elf *elf, uint64_t address);

/* The address of the index of its unwind tables. */
uint64_t elf_unwind_index(const struct elf *elf);
bool elf_has_section(const struct elf *elf, const char *name);

/* The address of an aligned word in writable data, if the value stands there exactly once. */
uint64_t elf_find_data_word(const struct elf *elf, uint64_t value);

#endif
