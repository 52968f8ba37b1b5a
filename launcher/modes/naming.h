/* File names for a recording. */
#ifndef MODES_NAMING_H
#define MODES_NAMING_H

#include "base/output.h"

/* The MPI, Slurm or torchrun rank in the environment, or 0. */
int64_t naming_rank(void);

/* Expands %p, %h, %r and %%. Complains and returns NULL at any other %. Free the result. */
char *naming_expand(const char *pattern);

/* The pattern that expands to this path. Free it. */
char *naming_escape(const char *path);

/* Opens a new file named after the command, in the current folder or else a temporary one. Warns
 * and leaves `output` without a file if there is no such place. */
void naming_open_default(struct output *output, const char *command);

/* Makes a new folder likewise. Complains and returns NULL if it cannot. Free the result. */
char *naming_make_folder(const char *command);

#endif
