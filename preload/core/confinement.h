/* A program may install a seccomp filter that kills it for a system call that it never makes
 * itself, but the shim does. The shim then makes no more, here or in the programs that follow. */
#ifndef PRELOAD_CORE_CONFINEMENT_H
#define PRELOAD_CORE_CONFINEMENT_H

#include <stdbool.h>

#include "common/shim_syscall.h"

static inline bool confinement_applies(void)
{
    return confined;
}

#endif
