/* Finds functions in the loaded objects by reading their symbol tables. Unlike dlsym it leaves
 * dlerror alone, allocates nothing and sees RTLD_LOCAL libraries. Callers keep what they find. */
#ifndef PRELOAD_CORE_SYMBOLS_H
#define PRELOAD_CORE_SYMBOLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct definition {
    void *address; /* of the first definition, or NULL */
    size_t size;
    const char *object; /* its path; empty for the executable */
    bool permanent;     /* loaded with the program, so global and never unloaded */
    int count;          /* how many objects define it */
};

/* Searches the objects loaded after the shim, like RTLD_NEXT. With a `version`, definitions
 * that carry another one are passed over. */
struct definition symbols_next(const char *name, const char *version);

/* Searches every object but the shim, the executable included. */
struct definition symbols_anywhere(const char *name);

/* Searches only those that came with the program, which needs no lock. */
struct definition symbols_at_start(const char *name);

/* A function of the kernel's vDSO, or NULL. */
void *symbols_in_vdso(const char *name);

#endif
