/* A program may install a seccomp filter that kills it for a system call that it never makes
 * itself, but the shim does. The shim then makes no more, here or in the programs that follow. */
#ifndef PRELOAD_CORE_CONFINEMENT_H
#define PRELOAD_CORE_CONFINEMENT_H

#include <stdbool.h>

#include "common/shim_syscall.h"

/* Finds out whether this program was started under such a filter. Must come before any other system
 * call of the shim's; later calls do nothing. */
void confinement_start(void);

static inline bool confinement_applies(void)
{
    return confined;
}

#endif
