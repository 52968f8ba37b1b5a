/* ELF parsing. Structures are copied out, since a file need not align them. */
#include "symbols/elf.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/fd.h"

#if defined(__x86_64__)
#define NATIVE_MACHINE EM_X86_64
#else
#define NATIVE_MACHINE EM_AARCH64
#endif

bool elf_open(struct elf *elf, const char *path)
{
    *elf = (struct elf){0};
    struct stat status;
    /* Looked at before it is opened, because opening a device can act on it. */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    void *data = MAP_FAILED;
    if (fd >= 0 && fstat(fd, &status) == 0)
        data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    fd_close(&fd);
    if (data != MAP_FAILED)
        elf->image = (struct text){data, (size_t)status.st_size};
    return data != MAP_FAILED;
}

void elf_close(struct elf *elf)
{
    if (elf->image.data)
        munmap((void *)elf->image.data, elf->image.size);
    *elf = (struct elf){0};
}

static struct text slice(struct text whole, uint64_t offset, uint64_t size)
{
    if (!whole.data || offset > whole.size || size > whole.size - offset)
        return (struct text){0};
    return (struct text){whole.data + offset, size};
}

static bool read_item(struct text table, size_t index, void *item, size_t size)
{
    if (index >= table.size / size)
        return false;
    memcpy(item, table.data + index * size, size);
    return true;
}

bool elf_has_magic(const struct elf *elf)
{
    return elf->image.size >= SELFMAG && memcmp(elf->image.data, ELFMAG, SELFMAG) == 0;
}

/* All zeros for a file that is not native. */
static Elf64_Ehdr header_of(const struct elf *elf)
{
    Elf64_Ehdr header;
    if (elf_has_magic(elf) && read_item(elf->image, 0, &header, sizeof header) &&
        header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == NATIVE_MACHINE)
        return header;
    return (Elf64_Ehdr){0};
}

static bool read_segment(const struct elf *elf, size_t index, Elf64_Phdr *segment)
{
    Elf64_Ehdr header = header_of(elf);
    struct text table = slice(elf->image, header.e_phoff, header.e_phnum * sizeof *segment);
    return read_item(table, index, segment, sizeof *segment);
}

static bool read_section(const struct elf *elf, size_t index, Elf64_Shdr *section)
{
    Elf64_Ehdr header = header_of(elf);
    struct text table = slice(elf->image, header.e_shoff, header.e_shnum * sizeof *section);
    return read_item(table, index, section, sizeof *section);
}

static bool find_segment(const struct elf *elf, uint32_t type, Elf64_Phdr *segment)
{
    for (size_t i = 0; read_segment(elf, i, segment); i++)
        if (segment->p_type == type)
            return true;
    return false;
}

static bool find_section(const struct elf *elf, uint32_t type, Elf64_Shdr *section)
{
    for (size_t i = 0; read_section(elf, i, section); i++)
        if (section->sh_type == type)
            return true;
    return false;
}

bool elf_is_native(const struct elf *elf)
{
    return header_of(elf).e_machine == NATIVE_MACHINE;
}

bool elf_is_static(const struct elf *elf)
{
    Elf64_Phdr segment;
    if (!elf_is_native(elf) || find_segment(elf, PT_INTERP, &segment))
        return false;
    if (!find_segment(elf, PT_DYNAMIC, &segment))
        return true;
    /* A static PIE and the loader differ in that the loader has a name. */
    struct text entries = slice(elf->image, segment.p_offset, segment.p_filesz);
    Elf64_Dyn entry;
    for (size_t i = 0; read_item(entries, i, &entry, sizeof entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == DT_SONAME)
            return false;
    return true;
}

uint64_t elf_entry(const struct elf *elf)
{
    return header_of(elf).e_entry;
}

bool elf_has_symbol_table(const struct elf *elf)
{
    Elf64_Shdr section;
    return find_section(elf, SHT_SYMTAB, &section);
}

/* A string of a table, without its NUL; the empty string if it has none. */
static struct text string_at(struct text strings, uint64_t offset)
{
    struct text rest = slice(strings, offset, strings.size - offset);
    const char *end = rest.size ? memchr(rest.data, '\0', rest.size) : NULL;
    return end ? (struct text){rest.data, (size_t)(end - rest.data)} : text_of("");
}

static struct text section_bytes(const struct elf *elf, size_t index)
{
    Elf64_Shdr section;
    return read_section(elf, index, &section)
               ? slice(elf->image, section.sh_offset, section.sh_size)
               : (struct text){0};
}

static bool open_next_table(const struct elf *elf, struct elf_cursor *cursor)
{
    static const uint32_t TABLES[] = {SHT_DYNSYM, SHT_SYMTAB};
    Elf64_Shdr table;
    while (cursor->tables_opened < COUNT_OF(TABLES)) {
        if (find_section(elf, TABLES[cursor->tables_opened++], &table)) {
            cursor->symbols = slice(elf->image, table.sh_offset, table.sh_size);
            cursor->strings = section_bytes(elf, table.sh_link);
            return true;
        }
    }
    return false;
}

/* The next defined symbol. Its name is not read, which spares a search most of its time. */
static bool next_entry(const struct elf *elf, struct elf_cursor *cursor, Elf64_Sym *entry)
{
    do {
        while (read_item(cursor->symbols, 0, entry, sizeof *entry)) {
            cursor->symbols.data += sizeof *entry;
            cursor->symbols.size -= sizeof *entry;
            if (entry->st_shndx != SHN_UNDEF)
                return true;
        }
    } while (open_next_table(elf, cursor));
    return false;
}

bool elf_next_symbol(const struct elf *elf, struct elf_cursor *cursor, struct elf_symbol *symbol)
{
    Elf64_Sym entry;
    if (!next_entry(elf, cursor, &entry))
        return false;
    unsigned type = ELF64_ST_TYPE(entry.st_info);
    *symbol = (struct elf_symbol){string_at(cursor->strings, entry.st_name), entry.st_value,
                                  entry.st_size, type == STT_FUNC || type == STT_GNU_IFUNC,
                                  type == STT_GNU_IFUNC};
    return true;
}

uint64_t elf_symbol(const struct elf *elf, const char *name)
{
    struct text wanted = {name, strlen(name) + 1};
    Elf64_Sym entry;
    for (struct elf_cursor cursor = {0}; next_entry(elf, &cursor, &entry);)
        if (text_equal(slice(cursor.strings, entry.st_name, wanted.size), wanted))
            return entry.st_value;
    return 0;
}

/* Of several names for one function, the public one has the fewest. */
static size_t leading_underscores(struct text name)
{
    size_t count = 0;
    while (count < name.size && name.data[count] == '_')
        count++;
    return count;
}

struct text elf_function_at(const struct elf *elf, uint64_t address)
{
    struct text best = {0};
    Elf64_Sym entry;
    for (struct elf_cursor cursor = {0}; next_entry(elf, &cursor, &entry);) {
        if (address - entry.st_value >= entry.st_size || ELF64_ST_TYPE(entry.st_info) != STT_FUNC)
            continue;
        struct text name = string_at(cursor.strings, entry.st_name);
        if (!best.size || leading_underscores(name) < leading_underscores(best))
            best = name;
    }
    return best;
}

struct function_row {
    uint64_t address;
    uint64_t size;
    size_t order;     /* in the file */
    struct text name; /* with all that follows it in the string table, which is not yet read */
};

/* Of several names for one address, the best comes last, where the search ends. */
static int by_address(const void *a, const void *b)
{
    const struct function_row *x = a;
    const struct function_row *y = b;
    if (x->address != y->address)
        return ORDER_OF(x->address, y->address);
    int order = ORDER_OF(leading_underscores(y->name), leading_underscores(x->name));
    return order ? order : ORDER_OF(y->order, x->order);
}

void elf_sort_functions(const struct elf *elf, struct buffer *table)
{
    Elf64_Sym entry;
    for (struct elf_cursor cursor = {0}; next_entry(elf, &cursor, &entry);) {
        struct function_row row = {
            entry.st_value, entry.st_size, table->size,
            slice(cursor.strings, entry.st_name, cursor.strings.size - entry.st_name)};
        if (entry.st_size && ELF64_ST_TYPE(entry.st_info) == STT_FUNC)
            buffer_append(table, &row, sizeof row);
    }
    if (table->size)
        qsort(table->data, BUFFER_COUNT(table, struct function_row), sizeof(struct function_row),
              by_address);
}

struct text elf_sorted_function_at(const struct buffer *table, uint64_t address)
{
    const struct function_row *rows = BUFFER_ITEMS(table, struct function_row);
    size_t low = 0;
    for (size_t high = BUFFER_COUNT(table, struct function_row); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (rows[middle].address > address)
            high = middle;
        else
            low = middle + 1;
    }
    bool inside = low && address - rows[low - 1].address < rows[low - 1].size;
    return inside ? string_at(rows[low - 1].name, 0) : (struct text){0};
}

static void add_slots_of(const struct elf *elf, size_t symbol_index, struct buffer *slots)
{
    Elf64_Shdr section;
    Elf64_Rela entry;
    for (size_t i = 0; read_section(elf, i, &section); i++) {
        if (section.sh_type != SHT_RELA || !(section.sh_flags & SHF_ALLOC))
            continue;
        struct text entries = slice(elf->image, section.sh_offset, section.sh_size);
        for (size_t at = 0; read_item(entries, at, &entry, sizeof entry); at++)
            if (ELF64_R_SYM(entry.r_info) == symbol_index)
                buffer_append(slots, &entry.r_offset, sizeof entry.r_offset);
    }
}

void elf_import_slots(const struct elf *elf, const char *const *names, struct buffer *slots)
{
    struct elf_cursor table = {0};
    Elf64_Sym entry;
    open_next_table(elf, &table);
    for (size_t i = 1; read_item(table.symbols, i, &entry, sizeof entry); i++) {
        struct text name = string_at(table.strings, entry.st_name);
        for (const char *const *wanted = names; *wanted; wanted++)
            if (text_is(name, *wanted))
                add_slots_of(elf, i, slots);
    }
}

uint64_t elf_address_of(const struct elf *elf, uint64_t file_offset)
{
    Elf64_Phdr segment;
    for (size_t i = 0; read_segment(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && file_offset - segment.p_offset < segment.p_filesz)
            return file_offset - segment.p_offset + segment.p_vaddr;
    return 0;
}

uint64_t elf_code_address_of(const struct elf *elf, uint64_t file_offset)
{
    Elf64_Phdr segment;
    for (size_t i = 0; read_segment(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            file_offset < segment.p_offset + segment.p_filesz)
            return file_offset - segment.p_offset + segment.p_vaddr;
    return 0;
}

struct text elf_bytes_at(const struct elf *elf, uint64_t address)
{
    Elf64_Phdr segment;
    for (size_t i = 0; read_segment(elf, i, &segment); i++) {
        uint64_t skipped = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && skipped < segment.p_filesz)
            return slice(elf->image, segment.p_offset + skipped, segment.p_filesz - skipped);
    }
    return (struct text){0};
}

uint64_t elf_segment_address(const struct elf *elf, uint32_t type)
{
    Elf64_Phdr segment;
    return find_segment(elf, type, &segment) ? segment.p_vaddr : 0;
}

bool elf_next_segment(const struct elf *elf, size_t *cursor, struct elf_segment *segment)
{
    Elf64_Phdr entry;
    do {
        if (!read_segment(elf, (*cursor)++, &entry))
            return false;
    } while (entry.p_type != PT_LOAD);
    *segment =
        (struct elf_segment){entry.p_vaddr, slice(elf->image, entry.p_offset, entry.p_filesz),
                             entry.p_flags & PF_X, entry.p_flags & PF_W};
    return true;
}

static bool find_named_section(const struct elf *elf, const char *name, Elf64_Shdr *section)
{
    struct text names = section_bytes(elf, header_of(elf).e_shstrndx);
    for (size_t i = 0; read_section(elf, i, section); i++)
        if (text_is(string_at(names, section->sh_name), name))
            return true;
    return false;
}

bool elf_has_section(const struct elf *elf, const char *name)
{
    return find_named_section(elf, name, &(Elf64_Shdr){0});
}

uint64_t elf_section_address(const struct elf *elf, const char *name)
{
    Elf64_Shdr section;
    return find_named_section(elf, name, &section) ? section.sh_addr : 0;
}

uint64_t elf_find_data_word(const struct elf *elf, uint64_t value)
{
    uint64_t found = 0;
    Elf64_Phdr segment;
    for (size_t i = 0; read_segment(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W))
            continue;
        uint64_t skipped = -segment.p_vaddr % sizeof value;
        struct text data =
            slice(elf->image, segment.p_offset + skipped, segment.p_filesz - skipped);
        uint64_t word;
        for (size_t at = 0; read_item(data, at, &word, sizeof word); at++) {
            if (word != value)
                continue;
            if (found)
                return 0;
            found = segment.p_vaddr + skipped + at * sizeof word;
        }
    }
    return found;
}
