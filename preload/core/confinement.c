/* A program may install a seccomp filter that kills it for a system call that it never makes
 * itself, but the shim does. The shim then makes no more, here or in the programs that follow.
 *
 * This is the state alone, which every system call of the shim reads. channel.c sets it for a new
 * program, and process/sandbox.c when the program installs a filter. */
#include "common/shim_syscall.h"

atomic_int confined;
