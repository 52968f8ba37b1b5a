/* From a process's mappings to files. A file is opened when an address in it is first asked for. */
#include "symbols/modules.h"

#include <dlfcn.h>
#include <elf.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "base/fd.h"
#include "base/proc.h"

#define PROCESSES_MAX 512
#define FILES_MAX 1024
#define PLACES_MAX 50000
#define VDSO "[vdso]"
/* Sorting the symbols costs about as much as this many searches through them. */
#define LOOKUPS_BEFORE_SORTING 32

struct code_mapping {
    struct proc_mapping mapping;
    struct module *module;
};

struct mappings {
    int64_t read_at;
    struct buffer paths;
    struct buffer code; /* struct code_mapping, in rising order */
};

static void free_mappings(struct mappings *mappings)
{
    buffer_free(&mappings->paths);
    buffer_free(&mappings->code);
}

static struct code_mapping *mapping_of(const struct mappings *mappings, uint64_t pc)
{
    struct code_mapping *code = BUFFER_ITEMS(&mappings->code, struct code_mapping);
    for (size_t low = 0, high = BUFFER_COUNT(&mappings->code, struct code_mapping); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (pc < code[middle].mapping.start)
            high = middle;
        else if (pc >= code[middle].mapping.end)
            low = middle + 1;
        else
            return &code[middle];
    }
    return NULL;
}

/* Keeps the mappings of code. Returns whether both addresses lie where they should. */
static bool parse(struct mappings *mappings, const struct buffer *text, uint64_t pc, uint64_t sp)
{
    bool has_sp = !sp;
    bool has_pc = !pc;
    struct proc_mapping mapping;
    buffer_reserve(&mappings->paths, text->size); /* so that they do not move */
    for (const char *cursor = text->data; proc_next_mapping(&cursor, &mapping);) {
        has_sp |= mapping.writable && sp >= mapping.start && sp < mapping.end;
        has_pc |= mapping.executable && pc >= mapping.start && pc < mapping.end;
        bool is_file = mapping.path.size && mapping.path.data[0] == '/';
        if (!mapping.executable || !(is_file || text_is(mapping.path, VDSO)))
            continue;
        buffer_put(&mappings->paths, mapping.path);
        mapping.path.data = mappings->paths.data + mappings->paths.size - mapping.path.size;
        buffer_append(&mappings->code, &(struct code_mapping){mapping, NULL},
                      sizeof(struct code_mapping));
    }
    return has_sp && has_pc && mappings->code.size;
}

void modules_read(struct modules *modules, pid_t pid, uint64_t pc, uint64_t sp, int64_t now)
{
    if (modules->processes.count >= PROCESSES_MAX && !map_find(&modules->processes, KEY_OF(pid))) {
        free_mappings(map_first(&modules->processes));
        map_remove(&modules->processes, map_first(&modules->processes));
    }
    struct mappings *known = map_obtain(&modules->processes, KEY_OF(pid), sizeof *known, SIZE_MAX);
    struct mappings fresh = {0};
    struct buffer text = {0};
    if (proc_read_whole(pid, "maps", &text) && parse(&fresh, &text, pc, sp)) {
        free_mappings(known);
        *known = fresh;
    } else {
        free_mappings(&fresh);
    }
    known->read_at = now;
    buffer_free(&text);
}

int64_t modules_read_at(const struct modules *modules, pid_t pid)
{
    const struct mappings *known = map_find(&modules->processes, KEY_OF(pid));
    return known ? known->read_at : ABSENT;
}

/* As the process sees it, or as the launcher does once that has gone. */
static bool locate(struct path *path, pid_t pid, const struct proc_mapping *mapping,
                   struct stat *status)
{
    *path = mapping->deleted ? proc_deleted_file(pid, mapping)
                             : path_of("/proc/%d/root%.*s", pid, TEXT_ARGS(mapping->path));
    if (!mapping->deleted && stat(path->s, status) != 0)
        *path = path_of("%.*s", TEXT_ARGS(mapping->path));
    return stat(path->s, status) == 0;
}

/* The kernel gives every process the same vDSO, so ours stands for theirs. */
static struct elf own_vdso(void)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    size_t size = header ? header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) : 0;
    return (struct elf){{(const char *)header, size}};
}

static struct module *open_module(struct modules *modules, pid_t pid,
                                  const struct proc_mapping *mapping)
{
    struct path path;
    struct stat status = {0};
    bool is_vdso = text_is(mapping->path, VDSO);
    bool found = !is_vdso && locate(&path, pid, mapping, &status);
    struct buffer key = {0};
    buffer_printf(&key, "%ju %jd.%ld %.*s", (uintmax_t)status.st_ino,
                  (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                  TEXT_ARGS(mapping->path));
    struct module *module =
        map_obtain(&modules->files, buffer_text(&key), sizeof *module, FILES_MAX);
    buffer_free(&key);
    if (module && !module->path) {
        *module = (struct module){text_copy(mapping->path), .status = status};
        if (is_vdso)
            module->elf = own_vdso();
        /* The process may end at any moment, and take its view of the file with it. */
        if (found && !elf_open(&module->elf, path.s) && locate(&path, pid, mapping, &status))
            elf_open(&module->elf, path.s);
        module->opened_as = found ? text_copy(text_of(path.s)) : NULL;
    }
    return module;
}

bool modules_place(struct modules *modules, pid_t pid, uint64_t pc, struct place *place)
{
    const struct mappings *known = map_find(&modules->processes, KEY_OF(pid));
    struct code_mapping *code = known ? mapping_of(known, pc - 1) : NULL;
    if (code && !code->module)
        code->module = open_module(modules, pid, &code->mapping);
    if (!code || !code->module)
        return false;
    if (modules->places.count >= PLACES_MAX)
        map_free(&modules->places);
    uint64_t key[] = {(uintptr_t)code->module, pc - code->mapping.start + code->mapping.offset};
    struct place *cached = map_obtain(&modules->places, KEY_OF(key), sizeof *cached, SIZE_MAX);
    if (!cached->module) {
        /* The call is the instruction before, and may be the function's last. */
        uint64_t call = elf_address_of(&code->module->elf, key[1] - 1);
        *cached = (struct place){code->module, call ? call + 1 : key[1],
                                 unwind_rule_at(&code->module->elf, call)};
    }
    *place = *cached;
    return true;
}

/* Of several names for one function, memcpy is better than memmove, and strchr than index. */
static size_t obscurity(struct text name)
{
    bool is_usual = starts_with(name.data, "mem") || starts_with(name.data, "str");
    return name.size + (is_usual ? 0 : 100) + (name.data[0] == '_' ? 100 : 0);
}

/* Only glibc's debug files have symbols for the functions that it chooses at load time, such as its
 * memcpy for this CPU. If the job has the launcher's own glibc, dlsym makes the same choice here as
 * it did there, which gives the exported name that leads to the function at `start`. */
static struct text chosen_symbol(const struct module *module, uint64_t start)
{
    const char *name = basename(module->path);
    const char *own = starts_with(name, "libc.so") || starts_with(name, "libc-2")   ? "libc.so.6"
                      : starts_with(name, "libm.so") || starts_with(name, "libm-2") ? "libm.so.6"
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

struct text module_symbol(struct module *module, uint64_t address, uint64_t function)
{
    if (++module->lookups == LOOKUPS_BEFORE_SORTING)
        elf_sort_functions(&module->elf, &module->functions);
    struct text symbol = module->lookups < LOOKUPS_BEFORE_SORTING
                             ? elf_function_at(&module->elf, address - 1)
                             : elf_sorted_function_at(&module->functions, address - 1);
    return symbol.size ? symbol : chosen_symbol(module, function);
}

uint64_t modules_symbol(struct modules *modules, pid_t pid, const char *library, const char *name,
                        const struct module **module)
{
    const struct mappings *known = map_find(&modules->processes, KEY_OF(pid));
    char executable[PATH_MAX];
    if (!known || !proc_read_link(pid, "exe", executable, sizeof executable))
        return 0;
    /* The executable comes first, as for the loader. It may hold the copy of a variable in use. */
    uint64_t found = 0;
    buffer_each (struct code_mapping, code, &known->code) {
        struct text path = code->mapping.path;
        const char *slash = memrchr(path.data, '/', path.size);
        bool is_executable = !strncmp(executable, path.data, path.size);
        bool is_library = slash && (size_t)(path.data + path.size - slash) > strlen(library) &&
                          starts_with(slash + 1, library);
        if (!is_executable && (!is_library || found))
            continue;
        if (!code->module)
            code->module = open_module(modules, pid, &code->mapping);
        uint64_t address = code->module ? elf_symbol(&code->module->elf, name) : 0;
        if (!address)
            continue;
        if (module)
            *module = code->module;
        found = address + code->mapping.start -
                elf_code_address_of(&code->module->elf, code->mapping.offset);
        if (is_executable)
            break;
    }
    return found;
}

static bool leads_to(const char *path, const struct module *module)
{
    struct stat now;
    return path && stat(path, &now) == 0 && same_file(&now, &module->status) &&
           now.st_size == module->status.st_size &&
           !memcmp(&now.st_mtim, &module->status.st_mtim, sizeof now.st_mtim);
}

const char *module_path_now(const struct module *module)
{
    return leads_to(module->path, module)        ? module->path
           : leads_to(module->opened_as, module) ? module->opened_as
                                                 : NULL;
}

void modules_free(struct modules *modules)
{
    map_each (struct mappings, mappings, &modules->processes)
        free_mappings(mappings);
    map_each (struct module, module, &modules->files) {
        if (strcmp(module->path, VDSO) != 0)
            elf_close(&module->elf);
        buffer_free(&module->functions);
        free(module->path);
        free(module->opened_as);
    }
    map_free(&modules->processes);
    map_free(&modules->files);
    map_free(&modules->places);
}
