/* File names for a recording. */
#ifndef MODES_NAMING_H
#define MODES_NAMING_H

#include "base/output.h"

/* The MPI, Slurm or torchrun rank in the environment, or 0. */
int64_t naming_rank(void);
bool naming_has_other_ranks(void);

/* Expands %p, %h, %r and %%. Complains and returns NULL at any other %. Free the result. */
char *naming_expand(const char *pattern);

/* The pattern that expands to this path. Free it. */
char *naming_escape(const char *path);

/* A default timeline starts in a temporary folder, so that a command which walks or empties the
 * current one does not meet it. It moves after this long, since a scheduler may wipe that folder.
 */
#define MOVE_HERE_AFTER (30 * SECOND)

/* Opens a new file named after the command. Sets `moves_later` if it is in a temporary folder
 * and the current one is writable. Warns and leaves `output` without a file if no folder will do.
 */
void naming_open_default(struct output *output, const char *command, bool *moves_later);

/* Makes a new folder likewise. Complains and returns NULL if it cannot. Free the result. */
char *naming_make_folder(const char *command, bool *moves_later);

/* The current folder's default timeline or series that began last, even if it has not moved there.
 * NULL if there is none. Free the result. */
char *naming_find_latest(void);

#endif
