/* The loaded objects: the executable and its libraries. */
#ifndef PRELOAD_CORE_OBJECTS_H
#define PRELOAD_CORE_OBJECTS_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct object {
    uintptr_t base;
    const char *name; /* its path; empty for the executable */
    const ElfW(Dyn) * dynamic;
    bool permanent; /* loaded with the program, so global and never unloaded */
    bool last_permanent;
};

/* Visits them in the order of loading, until `visit` returns true. */
void objects_each(bool (*visit)(const struct object *object, void *context), void *context);

/* Changes whenever an object is loaded or unloaded. */
uint64_t objects_generation(void);

/* Notes which objects came with the program. Called by the constructor. */
void objects_start(void);

struct object object_from(const struct dl_phdr_info *info);

/* What an entry of the dynamic section holds, as a number or as an address; 0 if there is none. */
uintptr_t object_number(const struct object *object, long tag);
const void *object_table(const struct object *object, long tag);

bool object_is_shim(const struct object *object);
bool address_in_shim(const void *address);

/* Empty before objects_start. */
const char *shim_path(void);

#endif
