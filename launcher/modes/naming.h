/* File names for a recording. */
#ifndef MODES_NAMING_H
#define MODES_NAMING_H

#include "base/output.h"

/* The MPI, Slurm or torchrun rank in the environment, or 0. */
int64_t naming_rank(void);

/* Expands %p, %h, %r and %%. Complains and returns NULL at any other %. Free the result. */
char *naming_expand(const char *pattern);

/* Opens a new file named after the command, in the current folder or else a temporary one. Warns
 * and leaves `output` without a file if there is no such place. */
void naming_open_default(struct output *output, const char *command);

#endif
