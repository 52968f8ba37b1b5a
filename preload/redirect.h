/* Hooks that only some programs get, so that the others do not pay for an export. They are set by
 * changing pointers in the program's data; no code is changed. For a program with one thread. */
#ifndef PRELOAD_REDIRECT_H
#define PRELOAD_REDIRECT_H

#include <stdbool.h>
#include <stddef.h>

struct redirection {
    const char *name;
    void *hook;
    void **real; /* set before the hook can be called */
};

/* Points the imports of these names at their hooks: the executable's, or those of all objects. */
bool redirect_imports(const struct redirection *list, size_t count, bool everywhere);

/* Replaces the pointers to a function in the data of the library that defines it. */
bool redirect_own_pointers(const struct redirection *redirection);

#endif
