/* What --compare shares with --report on a folder that has two sides. */
#ifndef MODES_COMPARE_H
#define MODES_COMPARE_H

#include "modes/folders.h"
#include "options.h"

/* The first `before_files` paths are one side, and the rest the other. `folder` is where they lie,
 * or NULL. Returns the exit status. */
int compare_paths(const struct options *options, const struct paths *paths, size_t before_files,
                  const char *folder);

#endif
