/* Reads 64-bit ELF files of this machine's kind. Every offset in a file is checked. */
#ifndef SYMBOLS_ELF_H
#define SYMBOLS_ELF_H

#include <elf.h>

#include "base/buffer.h"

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

struct elf_symbol {
    struct text name;
    uint64_t address;
    uint64_t size;
    bool is_function;
    bool is_chosen_at_load; /* an IFUNC: the address is that of the code that chooses */
};

/* For a walk through the defined symbols, the exported ones first. Starts zeroed. */
struct elf_cursor {
    size_t tables_opened;
    struct text symbols;
    struct text strings;
};

bool elf_next_symbol(const struct elf *elf, struct elf_cursor *cursor, struct elf_symbol *symbol);

/* Appends the address, as a uint64_t, of each word that the loader sets to one of these symbols.
 * The list ends with NULL. */
void elf_import_slots(const struct elf *elf, const char *const *names, struct buffer *slots);

/* The name of the function that holds an address, or a text left out. */
struct text elf_function_at(const struct elf *elf, uint64_t address);

/* The same for many addresses: fill a table once, and search that. */
void elf_sort_functions(const struct elf *elf, struct buffer *table);
struct text elf_sorted_function_at(const struct buffer *table, uint64_t address);

/* The address at which a position in the file is loaded. */
uint64_t elf_address_of(const struct elf *elf, uint64_t file_offset);

/* The same for the start of a mapping of code, which may lie before that of its segment. */
uint64_t elf_code_address_of(const struct elf *elf, uint64_t file_offset);

/* The bytes from an address to the end of its segment. */
struct text elf_bytes_at(const struct elf *elf, uint64_t address);

/* Of the first segment of a type such as PT_DYNAMIC. */
uint64_t elf_segment_address(const struct elf *elf, uint32_t type);
bool elf_has_section(const struct elf *elf, const char *name);
uint64_t elf_section_address(const struct elf *elf, const char *name);

struct elf_segment {
    uint64_t address;
    struct text bytes;
    bool executable;
    bool writable;
};

/* The next segment that is loaded. `cursor` starts at 0. */
bool elf_next_segment(const struct elf *elf, size_t *cursor, struct elf_segment *segment);

/* The address of an aligned word in writable data, if the value stands there exactly once. */
uint64_t elf_find_data_word(const struct elf *elf, uint64_t value);

#endif
