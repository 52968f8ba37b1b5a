/* Hooks that only some programs get, so that the others do not pay for an export. They are set by
 * changing pointers in the program's data; no code is changed. For a program with one thread. */
#ifndef PRELOAD_CORE_REDIRECT_H
#define PRELOAD_CORE_REDIRECT_H

#include <stddef.h>

struct redirection {
    const char *name;
    void *hook;
    void **real; /* set before the hook can be called */
};

/* Points every loaded object's imports of these names at their hooks. */
void redirect_imports(const struct redirection *list, size_t count);

#endif
