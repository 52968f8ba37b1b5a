/* The state alone, which every system call of the shim reads. channel.c sets it for a new program,
 * and process/sandbox.c when the program installs a filter. */
#include "preload/core/confinement.h"

atomic_int confined;
