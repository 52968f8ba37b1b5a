/* Symbol lookup in the dynamic sections of loaded objects. */
#include "preload/core/symbols.h"

#include <errno.h>
#include <sys/auxv.h>

#include "preload/core/objects.h"
#include "preload/core/shim.h"

#define VERSION_HIDDEN 0x8000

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
    struct definition found;
};

static struct tables read_tables(const struct object *object)
{
    struct tables tables = {object_table(object, DT_SYMTAB), object_table(object, DT_STRTAB),
                            .gnu_hash = object_table(object, DT_GNU_HASH)};
    tables.sysv_hash = tables.gnu_hash ? NULL : object_table(object, DT_HASH);
    tables.version_of = object_table(object, DT_VERSYM);
    tables.versions = object_table(object, DT_VERDEF);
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

static bool search_object(const struct object *object, void *context)
{
    struct search *search = context;
    if (object_is_shim(object)) {
        search->started = true;
        return false;
    }
    if (!search->started)
        return false;
    struct tables tables = read_tables(object);
    uint32_t index = tables.symbols && tables.strings ? find_index(&tables, search) : 0;
    if (!index || search->found.count++)
        return false;

    const ElfW(Sym) *symbol = &tables.symbols[index];
    uintptr_t address = object->base + symbol->st_value;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        address = ((uintptr_t(*)(void))address)();
    search->found.address = (void *)address;
    search->found.object = object->name;
    search->found.size = symbol->st_size;
    search->found.permanent = object->permanent;
    return search->found.permanent; /* nothing later can win over it */
}

struct definition symbols_next(const char *name, const char *version)
{
    struct search search = {.name = name, .version = version};
    objects_each(search_object, &search);
    return search.found;
}

struct definition symbols_anywhere(const char *name)
{
    struct search search = {.name = name, .started = true};
    objects_each(search_object, &search);
    return search.found;
}

static bool search_permanent(const struct object *object, void *search)
{
    return search_object(object, search) || object->last_permanent;
}

struct definition symbols_at_start(const char *name)
{
    struct search search = {.name = name, .started = true};
    objects_each(search_permanent, &search);
    return search.found;
}

void *symbols_in_vdso(const char *name)
{
    int saved_errno = errno;
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    errno = saved_errno;
    if (!header)
        return NULL;
    struct dl_phdr_info info = {.dlpi_phnum = header->e_phnum};
    info.dlpi_phdr = (const void *)((const char *)header + header->e_phoff);
    for (const ElfW(Phdr) *part = info.dlpi_phdr; part < info.dlpi_phdr + info.dlpi_phnum; part++)
        if (part->p_type == PT_LOAD)
            info.dlpi_addr = (uintptr_t)header + part->p_offset - part->p_vaddr;
    struct object vdso = object_from(&info);
    struct search search = {.name = name, .started = true};
    search_object(&vdso, &search);
    return search.found.address;
}
