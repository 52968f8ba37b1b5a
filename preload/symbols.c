/* Symbol lookup in the dynamic sections of loaded objects. */
#include "preload/symbols.h"

#include <link.h>

#include "preload/shim.h"

#define VERSION_HIDDEN 0x8000

/* Set by the linker: the bounds of the shim's code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden"))); // NOLINT
extern const char __etext[] __attribute__((visibility("hidden")));      // NOLINT

static int startup_objects;

struct tables {
    const ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash;
    const uint32_t *sysv_hash;
    const uint16_t *version_of;
    const ElfW(Verdef) * versions;
};

struct search {
    const char *name;
    const char *version;
    bool started; /* false until the walk has passed the shim, for a search that starts there */
    int index;
    struct definition found;
};

bool symbols_in_shim(const void *address)
{
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)__etext;
}

static bool is_loaded(const struct dl_phdr_info *object, uintptr_t link_address)
{
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD && link_address - part->p_vaddr < part->p_memsz)
            return true;
    return false;
}

/* glibc relocates some dynamic entries in place. musl and the vDSO leave the addresses that the
 * linker chose, which need not be low: gVisor's vDSO is linked near the top of memory. */
static const void *locate(const struct dl_phdr_info *object, uintptr_t value)
{
    if (is_loaded(object, value - object->dlpi_addr))
        return (const void *)value;
    return is_loaded(object, value) ? (const void *)(value + object->dlpi_addr) : NULL;
}

static struct tables read_tables(const struct dl_phdr_info *object)
{
    const ElfW(Dyn) *entry = NULL;
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);

    struct tables tables = {0};
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        uintptr_t value = entry->d_un.d_ptr;
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = locate(object, value);
        else if (entry->d_tag == DT_STRTAB)
            tables.strings = locate(object, value);
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = locate(object, value);
        else if (entry->d_tag == DT_HASH)
            tables.sysv_hash = locate(object, value);
        else if (entry->d_tag == DT_VERSYM)
            tables.version_of = locate(object, value);
        else if (entry->d_tag == DT_VERDEF)
            tables.versions = locate(object, value);
    }
    return tables;
}

static bool version_fits(const struct tables *tables, uint32_t index, const char *wanted)
{
    if (!tables->version_of || tables->version_of[index] <= VER_NDX_GLOBAL)
        return true;
    if (!wanted)
        return !(tables->version_of[index] & VERSION_HIDDEN);
    for (const ElfW(Verdef) *version = tables->versions; version;) {
        const ElfW(Verdaux) *name = (const void *)((const char *)version + version->vd_aux);
        if (version->vd_ndx == (tables->version_of[index] & ~VERSION_HIDDEN))
            return string_equal(tables->strings + name->vda_name, wanted);
        version =
            version->vd_next ? (const void *)((const char *)version + version->vd_next) : NULL;
    }
    return false;
}

static bool matches(const struct tables *tables, uint32_t index, const struct search *search)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF &&
           string_equal(tables->strings + symbol->st_name, search->name) &&
           version_fits(tables, index, search->version);
}

static uint32_t find_by_gnu_hash(const struct tables *tables, const struct search *search)
{
    uint32_t hash = 5381;
    for (const char *c = search->name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    const uint32_t *header = tables->gnu_hash;
    const uint32_t *buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof *header);
    const uint32_t *chain = buckets + header[0];
    for (uint32_t index = header[0] ? buckets[hash % header[0]] : 0; index; index++) {
        uint32_t link = chain[index - header[1]];
        if ((link | 1) == (hash | 1) && matches(tables, index, search))
            return index;
        if (link & 1)
            break;
    }
    return 0;
}

static uint32_t find_index(const struct tables *tables, const struct search *search)
{
    if (tables->gnu_hash)
        return find_by_gnu_hash(tables, search);
    /* The old hash table is rare enough to be used only for its count of symbols. */
    for (uint32_t index = 1; tables->sysv_hash && index < tables->sysv_hash[1]; index++)
        if (matches(tables, index, search))
            return index;
    return 0;
}

static int search_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    search->index++;
    if (object->dlpi_addr == (uintptr_t)__ehdr_start) {
        search->started = true;
        return 0;
    }
    if (!search->started)
        return 0;
    struct tables tables = read_tables(object);
    uint32_t index = tables.symbols && tables.strings ? find_index(&tables, search) : 0;
    if (!index || search->found.count++)
        return 0;

    const ElfW(Sym) *symbol = &tables.symbols[index];
    uintptr_t address = object->dlpi_addr + symbol->st_value;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        address = ((uintptr_t(*)(void))address)();
    search->found.address = (void *)address;
    search->found.object = object->dlpi_name;
    search->found.size = symbol->st_size;
    search->found.permanent = search->index <= startup_objects;
    return search->found.permanent; /* nothing later can win over it */
}

struct definition symbols_next(const char *name, const char *version)
{
    struct search search = {.name = name, .version = version};
    dl_iterate_phdr(search_object, &search);
    return search.found;
}

struct definition symbols_anywhere(const char *name)
{
    struct search search = {.name = name, .started = true};
    dl_iterate_phdr(search_object, &search);
    return search.found;
}

static int read_generation(struct dl_phdr_info *object, size_t size, void *generation)
{
    (void)size;
    *(uint64_t *)generation = object->dlpi_adds + object->dlpi_subs;
    return 1;
}

uint64_t symbols_generation(void)
{
    uint64_t generation = 0;
    dl_iterate_phdr(read_generation, &generation);
    return generation;
}

/* Objects up to the loader came with the program, and are never unloaded. Any after it may have
 * come from a constructor's dlopen, so they are checked before each use like a plug-in. */
static int count_to_loader(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)size;
    ++*(int *)count;
    for (const char *c = object->dlpi_name; c && *c; c++)
        if (string_after(c, "/ld-"))
            startup_objects = *(int *)count;
    return startup_objects;
}

void symbols_start(void)
{
    int count = 0;
    dl_iterate_phdr(count_to_loader, &count);
}
