/* If the job has the launcher's own glibc, then dlsym makes the same choice here as it did there.
 */
#include "symbols/chosen.h"

#include <dlfcn.h>
#include <link.h>

#include "base/fd.h"

/* Of several names for one function, memcpy is better than memmove, and strchr than index. */
static size_t obscurity(struct text name)
{
    bool is_usual = !strncmp(name.data, "mem", 3) || !strncmp(name.data, "str", 3);
    return name.size + (is_usual ? 0 : 100) + (name.data[0] == '_' ? 100 : 0);
}

struct text chosen_symbol(const struct module *module, uint64_t start)
{
    const char *name = basename(module->path);
    const char *own = !strncmp(name, "libc.so", 7) || !strncmp(name, "libc-2", 6)   ? "libc.so.6"
                      : !strncmp(name, "libm.so", 7) || !strncmp(name, "libm-2", 6) ? "libm.so.6"
                                                                                    : NULL;
    void *library = own ? dlopen(own, RTLD_LAZY | RTLD_NODELETE) : NULL;
    struct link_map *loaded;
    struct stat status;
    struct text best = {0};
    if (library && dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0 &&
        stat(loaded->l_name, &status) == 0 && same_file(&status, &module->status)) {
        struct elf_symbol symbol;
        for (struct elf_cursor cursor = {0}; elf_next_symbol(&module->elf, &cursor, &symbol);)
            if (symbol.is_chosen_at_load &&
                (uintptr_t)dlsym(library, symbol.name.data) == loaded->l_addr + start &&
                (!best.size || obscurity(symbol.name) < obscurity(best)))
                best = symbol.name;
    }
    if (library)
        dlclose(library);
    return best;
}
