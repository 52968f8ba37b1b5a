/* The executables and libraries of the job's processes, kept open so that an address can be given a
 * name after its process has gone. A zeroed struct is ready. */
#ifndef SYMBOLS_MODULES_H
#define SYMBOLS_MODULES_H

#include <sys/stat.h>

#include "base/map.h"
#include "symbols/unwind.h"

struct module {
    char *path;
    char *opened_as;         /* a path under /proc, which may reach a file that `path` does not */
    struct stat status;      /* of the file as it was opened */
    struct elf elf;          /* empty if it could not be */
    size_t lookups;          /* of symbols */
    struct buffer functions; /* sorted by address, once there have been many lookups */
};

/* What is known of one return address. */
struct place {
    struct module *module;
    uint64_t address; /* the module's own; the position in the file if that could not be opened */
    struct unwind_rule rule;
};

struct modules {
    struct map processes; /* their mappings, by pid */
    struct map files;     /* struct module */
    struct map places;    /* a cache of struct place */
};

/* Reads a process's mappings anew. Keeps the old ones unless `pc` and `sp`, where not 0, lie
 * in them: the process may have gone, or the pid be one of another namespace. */
void modules_read(struct modules *modules, pid_t pid, uint64_t pc, uint64_t sp, int64_t now);

/* The clock at the last attempt, or ABSENT. */
int64_t modules_read_at(const struct modules *modules, pid_t pid);

/* False for an address in no file, such as a JIT's, and past the limit on files. */
bool modules_place(struct modules *modules, pid_t pid, uint64_t pc, struct place *place);

/* The symbol of the function that holds the byte before an address, or a text left out. `function`
 * is where the unwind tables say that it starts. */
struct text module_symbol(struct module *module, uint64_t address, uint64_t function);

/* The address in the process of a symbol that its executable defines, or else a library whose name
 * starts with `library`; or 0. `module` may be NULL. */
uint64_t modules_symbol(struct modules *modules, pid_t pid, const char *library, const char *name,
                        const struct module **module);

/* A path that still leads to the file that was loaded, or NULL. */
const char *module_path_now(const struct module *module);
void modules_free(struct modules *modules);

#endif
