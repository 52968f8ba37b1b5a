/* Rewrites relocated pointers. Most lie in the part of an object that is read-only after loading.
 */
#include "preload/core/redirect.h"

#include <sys/auxv.h>

#include "common/sys.h"
#include "preload/core/objects.h"
#include "preload/core/shim.h"
#include "preload/core/symbols.h"

struct work {
    const struct redirection *list;
    size_t count;
};

static bool protect(const struct dl_phdr_info *info, int protection)
{
    uintptr_t page_mask = ~(getauxval(AT_PAGESZ) - 1);
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uintptr_t start = (info->dlpi_addr + part->p_vaddr) & page_mask;
        uintptr_t end = (info->dlpi_addr + part->p_vaddr + part->p_memsz) & page_mask;
        if (part->p_type == PT_GNU_RELRO && sys_call(SYS_mprotect, start, end - start, protection))
            return false;
    }
    return true;
}

static void rewrite_table(const struct object *object, long tag, long size_tag, struct work *work)
{
    const ElfW(Sym) *symbols = object_table(object, DT_SYMTAB);
    const char *strings = object_table(object, DT_STRTAB);
    const ElfW(Rela) *table = object_table(object, tag);
    size_t count = object_number(object, size_tag) / sizeof *table;
    for (size_t i = 0; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        if (symbol == symbols || symbol->st_shndx != SHN_UNDEF || table[i].r_addend)
            continue;
        for (const struct redirection *each = work->list; each < work->list + work->count; each++) {
            if (!string_equal(strings + symbol->st_name, each->name))
                continue;
            if (!*each->real)
                *each->real = symbols_next(each->name, NULL).address;
            if (*each->real)
                *(void **)(object->base + table[i].r_offset) = each->hook;
        }
    }
}

static int rewrite_imports(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct work *work = context;
    struct object object = object_from(info);
    bool has_code_relocations = object_number(&object, DT_FLAGS) & DF_TEXTREL;
    if (!object_is_shim(&object) && !has_code_relocations &&
        protect(info, PROT_READ | PROT_WRITE)) {
        rewrite_table(&object, DT_RELA, DT_RELASZ, work);
        rewrite_table(&object, DT_JMPREL, DT_PLTRELSZ, work);
        protect(info, PROT_READ);
    }
    return 0;
}

void redirect_imports(const struct redirection *list, size_t count)
{
    dl_iterate_phdr(rewrite_imports, &(struct work){list, count});
}
