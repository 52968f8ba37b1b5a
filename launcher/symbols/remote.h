/* The memory of another process: a copy of part of it, or the live process. */
#ifndef SYMBOLS_REMOTE_H
#define SYMBOLS_REMOTE_H

#include <sys/types.h>

#include "base/core.h"

#define REMOTE_BLOCK 4096

/* Set either `pid` and `block`, or `start` and `copy`. */
struct remote {
    pid_t pid;
    char *block;    /* REMOTE_BLOCK bytes, in which the last block that was read is kept */
    uint64_t start; /* the address of the copy's first byte */
    struct text copy;
};

/* Reads eight bytes. False, and 0, if they are not in the copy or not mapped. */
bool remote_word(struct remote *memory, uint64_t address, uint64_t *value);

#endif
